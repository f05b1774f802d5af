import random

import numpy as np
import pytest

from compiler.builtin import BuiltinCompiler
from compiler.ir.formats import F32, STOCK_FORMATS
from compiler.ir.types import I32, VectorType
from compiler.ir.verifier import verify
from fuzz.generators import PROFILES, generate
from fuzz.inputs import make_inputs
from fuzz.reduce.bits import simplify
from fuzz.reduce.draft import Specimen
from fuzz.reduce.reducer import reduce, size
from fuzz.triage.signatures import op_names
from oracles.execute import subset
from oracles.floats.codec import decode
from oracles.readings import Semantics
from oracles.values import dtype


@pytest.mark.parametrize("profile", PROFILES)
def test_every_candidate_is_valid_and_smaller_and_one_op_is_cut_out(profile):
    rng = random.Random(profile)
    program = generate(PROFILES[profile], rng, BuiltinCompiler().features, 6)
    wanted = rng.choice(sorted(op_names(program)))

    def holds_the_op(best, candidates):
        for candidate in candidates:
            verify(candidate.program.module)
            assert size(candidate.program) < size(best.program)
            assert candidate.inputs is None or len(candidate.inputs) == len(candidate.program.body.args)
        return next((candidate for candidate in candidates if wanted in op_names(candidate.program)), None)

    best = reduce(Specimen(program, subset(make_inputs(program, 0, 16), slice(1)), Semantics()), holds_the_op)
    assert wanted in op_names(best.program) and len(op_names(best.program)) <= 3


def test_input_bits_get_as_simple_as_the_failure_allows():
    start = [np.array([[0x12345678], [0xDEADBEEF], [77]], np.uint32), np.array([0x4649_0FDB], np.uint32)]
    vector, number = simplify(start, [VectorType((3,), I32), F32], lambda b: (b[0][1] != 0) & (b[1].view("f4") > 1.5))
    assert (vector.ravel().tolist(), number.view("f4").tolist()) == ([0, 1, 0], [2.0])


@pytest.mark.parametrize("fmt", STOCK_FORMATS, ids=str)
def test_the_bits_of_every_format_can_be_simplified(fmt):
    start = [np.array([fmt.max_code], dtype(fmt.width))]
    [bits] = simplify(start, [fmt], lambda batch: decode(batch[0], fmt) > 1)
    assert decode(bits, fmt).tolist() == [2.0]
