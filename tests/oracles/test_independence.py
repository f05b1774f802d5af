import random

import numpy as np
import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import IntType, VectorType
from mxfuzz.fuzz.inputs import enumerate_inputs, enumerate_lanes, input_bits, lane_bits
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.independence import lanes_are_independent
from mxfuzz.oracles.readings import Semantics

V = "vector<2xi8>"


def parse(body, arguments=f"%a: {V}, %b: {V}, %s: i8", result=V, compiler="builtin"):
    text = f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}".replace("$", V)
    return Program(find_compiler(compiler).read(text.encode(), "test"))


PLAIN = "%r = arith.addi %a, %b : $"
SWAP = "%w = vector.shuffle %a, %a [1, 0] : $, $\n"
UNEVEN_DIVISOR = "%c = arith.constant dense<[0, 1]> : $\n%d = arith.addi %b, %c : $\n%r = arith.divui %a, %d : $"


@pytest.mark.parametrize(
    "body",
    [
        PLAIN,
        "%t = vector.broadcast %s : i8 to $\n%d = arith.ori %t, %b : $\n%r = arith.divsi %a, %d : $",
        "%c = arith.constant dense<[3, 4]> : $\n%r = arith.shli %a, %c : $",
        SWAP + "%x = arith.muli %w, %w : $\n%r = vector.shuffle %x, %b [1, 3] : $, $",
        "%x = vector.extract %a[1] : i8 from $\n%y = arith.addi %x, %s : i8\n%r = vector.insert %y, %b[1] : i8 into $",
    ],
)
def test_lanes_that_end_where_they_began_are_independent(body):
    program = parse(body)
    assert lanes_are_independent(program, program)


@pytest.mark.parametrize(
    "body",
    [
        SWAP + "%r = arith.addi %w, %b : $",
        "%x = vector.extract %a[0] : i8 from $\n%r = vector.broadcast %x : i8 to $",
        "%x = vector.reduction <add>, %a : $ into i8\n%r = vector.broadcast %x : i8 to $",
        "%i = arith.index_cast %s : i8 to index\n%x = vector.extract %a[%i] : i8 from $\n"
        "%r = vector.insert %x, %b[0] : i8 into $",
        # Poison in either lane would take both.
        "%x = vector.bitcast %a : $ to vector<1xi16>\n%r = vector.bitcast %x : vector<1xi16> to $",
        # The result is lane by lane, but the undefined behaviour is not.
        SWAP + "%d = arith.subi %w, %a : $\n%dead = arith.divui %a, %d : $\n" + PLAIN,
    ],
)
def test_lanes_that_meet_are_not_independent_in_either_program(body):
    assert not lanes_are_independent(parse(body), parse(PLAIN))
    assert not lanes_are_independent(parse(PLAIN), parse(body))


def test_only_a_target_may_be_undefined_on_other_values_in_each_lane():
    assert lanes_are_independent(parse(UNEVEN_DIVISOR), parse(PLAIN))
    assert not lanes_are_independent(parse(PLAIN), parse(UNEVEN_DIVISOR))


@pytest.mark.parametrize("other", ["vector<3xi8>", "memref<2xi8>"])
def test_every_argument_is_a_scalar_or_has_the_shape_of_the_results(other):
    program = parse("%r = arith.addi %a, %a : $", f"%a: $, %b: {other}")
    assert not lanes_are_independent(program, program)


def test_lanes_are_followed_through_llvm_arrays(tool):
    name, matrix = tool("mlir-opt-22"), "vector<2x2xi8>"
    flags = ("--convert-vector-to-llvm", "--convert-to-llvm", "--reconcile-unrealized-casts")
    bodies = f"%r = arith.muli %a, %a : {matrix}", f"%r = vector.transpose %a, [1, 0] : {matrix} to {matrix}"
    sources = [parse(body, f"%a: {matrix}", matrix, name) for body in bodies]
    targets = find_compiler(name).compile(sources, flags)
    assert [lanes_are_independent(target, sources[0]) for target in targets] == [True, False]


def random_program(steps):
    b, type_ = Builder(), VectorType((2,), IntType(2))
    values = [b.argument(type_), b.argument(type_)]
    for name, first, second, numbers in steps:
        operands = [values[-1], values[first % len(values)]][:: 1 if second else -1]
        if name == "constant":
            values.append(b.constant(numbers, type_))
        elif name == "shuffle":
            values.append(b.value("vector.shuffle", operands, type_, mask=IntArray(numbers)))
        else:
            values.append(b.value(f"arith.{name}", operands))
    return b.finish(values[-1:])


def test_where_lanes_are_independent_enumerating_them_finds_what_all_inputs_find():
    rng, verdicts = random.Random(0), []

    def step():
        name = rng.choice(["constant", "shuffle", "addi", "andi", "ori", "shli", "divui", "remsi"])
        return name, rng.randrange(9), rng.randrange(2), (rng.randrange(4), rng.randrange(4))

    def differs(inputs):
        return bool(np.any(Comparison(source, target, inputs, Semantics()).differs))

    for _ in range(1500):
        steps = [step() for _ in range(4)]
        source = random_program(steps)
        steps[rng.randrange(len(steps))] = step()
        target = random_program(steps)
        if lanes_are_independent(target, source):
            verdicts.append(differs(enumerate_lanes(source, 0, 1 << lane_bits(source))))
            assert verdicts[-1] == differs(enumerate_inputs(source, 0, 1 << input_bits(source)))
    assert verdicts.count(True) > 100 and verdicts.count(False) > 100
