"""The JIT must equal numpy, in bits, marks and ranges, on everything that is traced."""

import math
import random
from collections import defaultdict

import pytest
from tests.oracles.compiled.running import assert_jit_equals_numpy

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import shape_of
from mxfuzz.fuzz.generators import PROFILES, generate, single_ops, singles
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.dialects import transcendental
from mxfuzz.oracles.machine.setup import Scenario, Setup
from mxfuzz.oracles.machine.values import Untraceable
from mxfuzz.oracles.readings import Semantics

COMPILER = BuiltinCompiler()
LOOSE = ("subnormals=flush", "scale=exponent", "scale-math=stepwise", "fp8-overflow=saturate", "index-bits=32")
SETUPS = [
    Setup(),
    Setup(latitude=False),
    Setup(Semantics(readings=LOOSE)),
    Setup(latitude=False, scenario=Scenario(second_choice=True)),
]


def cases_by_form():
    """For each op and each choice of its attributes, its case on each of its types."""
    found = defaultdict(list)
    for profile in PROFILES.values():
        for family in getattr(single_ops(profile, COMPILER.features, "arguments"), "families", ()):
            for attributes in family.attributes if family.layouts else ():
                case = family.case(0)._replace(attrs=attributes)
                found[case.spec.name, str(attributes)].append(case)
    return found


def test_the_jit_equals_numpy_on_every_op_with_each_of_its_attributes():
    rng, traced, refused = random.Random(0), set(), set()
    for turn, ((name, _), choices) in enumerate(cases_by_form().items()):
        program = singles._build(rng.choice(choices), COMPILER.features)
        inputs = make_inputs(program, turn, 256)
        try:
            assert_jit_equals_numpy(program, inputs, SETUPS[turn % 2 + 2 * (rng.random() < 0.3)])
            traced.add(name)
        except Untraceable:
            refused.add(name)
    approximated = {f"math.{name}" for name in (*transcendental._FUNCTIONS, "fpowi", "sincos")}
    assert len(traced) > 90 and refused - traced <= approximated


@pytest.mark.parametrize(
    "profile", ["integers", "conversions", "float-arith", "vectors", "reductions", "masks", "memory", "control"]
)
def test_the_jit_equals_numpy_on_programs_and_their_lowerings(profile):
    rng, compared = random.Random(profile), 0
    while compared < 3:
        source = generate(PROFILES[profile], rng, COMPILER.features)
        if len(list(source.function.walk())) > 12 or not source.body.args or is_costly(source):
            continue
        (target,), inputs = COMPILER.compile([source], ("--convert-to-llvm",)), make_inputs(source, 0, 128)
        for program, setup in (source, SETUPS[0]), (target, SETUPS[1]):
            try:
                if isinstance(program, Program):
                    assert_jit_equals_numpy(program, inputs, setup, source)
                    compared += 1
            except Untraceable:
                break


def is_costly(program):
    wide = any(math.prod(shape_of(type_)) > 4 for form in program.forms for type_ in form.results)
    return wide or any(form.name in ("scf.for", "scf.while", "affine.for", "cf.br") for form in program.forms)
