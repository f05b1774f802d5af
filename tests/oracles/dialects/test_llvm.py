"""What native execution cannot show: poison, undefined behaviour, rounding modes and refusals."""

import numpy as np
import pytest
from tests.oracles.dialects import evaluating

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.attributes import UNIT, DialectAttr, IntArray, Symbol, integer
from mxfuzz.compiler.ir.builder import Builder, make_op
from mxfuzz.compiler.ir.formats import F16, F32
from mxfuzz.compiler.ir.types import I8, I32, I64, IntType, PointerType, VectorType
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, UNSPECIFIED, Unsupported

POINTER = PointerType()
NIBBLES = VectorType((4,), IntType(4))


def run(b, result, *inputs, latitude=False, others=()):
    arrays = [np.array(column, np.int64).view(np.uint64) for column in inputs]
    return execute(b.finish([result], others), arrays, Setup(latitude=latitude))


def alloca(b, count, type_):
    return b.value("llvm.alloca", [b.constant(count, I64)], POINTER, elem_type=type_)


def offset(b, pointer, index, **flags):
    dynamic = IntArray((-(1 << 31),), 32)
    return b.value("llvm.getelementptr", [pointer, index], POINTER, elem_type=I8, rawConstantIndices=dynamic, **flags)


@pytest.mark.parametrize(
    ("flags", "poison"),
    [
        ({}, []),
        ({"inbounds": UNIT}, [-3, 3]),
        ({"noWrapFlags": integer(3, I32)}, [-3, 3]),
        ({"noWrapFlags": integer(7, I32)}, [-3, -2, 3]),
    ],
)
def test_getelementptr_is_poison_where_its_flags_are_broken(flags, poison):
    b, steps = Builder(), [-3, -2, 0, 2, 3]
    middle = offset(b, alloca(b, 4, I8), b.constant(2, I64))
    outcome = run(b, b.value("llvm.ptrtoint", [offset(b, middle, b.argument(I64), **flags)], I64), steps)
    assert [step for step, bad in zip(steps, outcome.outputs[0].value.marked(POISON), strict=False) if bad] == poison


def test_a_load_is_undefined_out_of_bounds_or_below_its_alignment():
    b = Builder()
    pointer = offset(b, alloca(b, 8, I8), b.argument(I64))
    outcome = run(b, b.value("llvm.load", [pointer], I32, alignment=integer(4)), [0, 4, 2, 8, -4])
    assert outcome.undefined.tolist() == [False, False, True, True, True]


@pytest.mark.parametrize(("latitude", "mark"), [(True, UNSPECIFIED), (False, 0)])
def test_undef_is_open_in_a_source_and_plain_bits_in_a_target(latitude, mark):
    b = Builder()
    (output,) = run(b, b.value("llvm.mlir.undef", [], I32), latitude=latitude).outputs
    assert output.value.all_marks().tolist() == [mark]


def test_a_poison_lane_poisons_the_word_that_it_is_cast_into():
    b = Builder()
    lanes = b.value("llvm.mlir.poison", [], VectorType((4,), I8))
    for index in range(3):
        lanes = b.value("llvm.insertelement", [lanes, b.constant(1, I8), b.constant(index, I32)], lanes.type)
    (output,) = run(b, b.value("llvm.bitcast", [lanes], VectorType((2,), IntType(16)))).outputs
    assert output.value.marked(POISON).ravel().tolist() == [False, True]


# 1 + 2^-11 is a tie, and -(1 + 3 * 2^-12) is nearer to the value further from zero.
@pytest.mark.parametrize(
    ("mode", "expected"),
    [(0, [0x3C00, 0xBC00]), (1, [0x3C00, 0xBC01]), (2, [0x3C01, 0xBC00]), (3, [0x3C00, 0xBC01]), (4, [0x3C01, 0xBC01])],
)
def test_constrained_fptrunc_numbers_its_modes_as_llvm_does(mode, expected):
    b = Builder()
    values = b.constant([0x3F801000, 0xBF801800], VectorType((2,), F32))
    name = "llvm.intr.experimental.constrained.fptrunc"
    result = b.value(name, [values], VectorType((2,), F16), roundingmode=integer(mode), fpExceptionBehavior=integer(0))
    assert run(b, result).outputs[0].value.bits.ravel().tolist() == expected


def nibbles_through(b, pointer):
    b.op("llvm.store", [b.constant([1, 2, 3, 4], NIBBLES), pointer])
    return b.value("llvm.load", [pointer], IntType(16))


def test_a_sub_byte_vector_is_packed_in_its_own_buffer():
    b = Builder()
    assert run(b, nibbles_through(b, alloca(b, 1, NIBBLES))).outputs[0].value.bits.tolist() == [0x4321]


def test_a_sub_byte_vector_in_a_buffer_of_scalars_is_refused():
    b = Builder()
    with pytest.raises(Unsupported, match="LLVM packs its lanes"):
        run(b, nibbles_through(b, alloca(b, 4, IntType(4))))


def call_of(b, name, value):
    declaration = make_op("llvm.func", attrs={"sym_name": name}, regions=[[]])
    result = b.value("llvm.call", [value], callee=Symbol((name,)), CConv=DialectAttr("llvm.cconv", "ccc"))
    return run(b, result, others=[declaration])


@pytest.mark.parametrize("name", ["floorf", "__ocml_floor_f32"])
def test_a_math_library_call_means_its_math_op(name):
    b = Builder()
    assert call_of(b, name, b.constant(0xBFC00000, F32)).outputs[0].value.bits.tolist() == [0xC0000000]


def test_a_call_of_an_unknown_function_is_refused():
    b = Builder()
    with pytest.raises(Unsupported, match="@mystery"):
        call_of(b, "mystery", b.constant(0, F32))


def test_results_that_were_packed_in_a_function_whose_type_was_not_lowered_are_unpacked(tool):
    source = evaluating.program("func.func @f(%t: tf32, %a: i8, %b: i16) -> (i16, i8) { return %b, %a : i16, i8 }")
    (target,) = find_compiler(tool("mlir-opt-22")).compile([source], ("--convert-func-to-llvm",))
    assert (target.function.name, target.body.ops[-1].name) == ("func.func", "llvm.return")
    outcome = execute(target, evaluating.to_inputs(source, [[1.0, 2, 3]]), Setup(latitude=False), source)
    assert [output.value.bits.tolist() for output in outcome.outputs] == [[3], [2]]
