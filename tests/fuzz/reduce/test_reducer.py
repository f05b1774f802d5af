import random

import numpy as np
import pytest

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.verifier import verify
from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32, STOCK_FORMATS
from mxfuzz.compiler.ir.literals import float_bits
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I32, VectorType
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.fuzz.reduce.bits import simplify
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram
from mxfuzz.fuzz.reduce.proposals import results_to_arguments
from mxfuzz.fuzz.reduce.reducer import reduce, size
from mxfuzz.fuzz.reduce.retyping import use_usual_types, with_carried_input
from mxfuzz.fuzz.triage.sites import op_names
from mxfuzz.oracles.execute import subset
from mxfuzz.oracles.floats.codec import decode
from mxfuzz.oracles.machine.values import dtype
from mxfuzz.oracles.readings import Semantics


@pytest.mark.parametrize("profile", [name for name in PROFILES if PROFILES[name].available(BuiltinCompiler().features)])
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

    best = reduce(FailingProgram(program, subset(make_inputs(program, 0, 16), slice(1)), Semantics()), holds_the_op)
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


def test_an_infinity_stays_only_where_ordinary_numbers_do_not_fail():
    start = [np.zeros((2, 1), np.uint32), np.array([[0x7F800000], [0x40000000]], np.uint32)]

    def simplified(fails):
        with np.errstate(all="ignore"):
            inputs = simplify(start, [VectorType((2,), F32)] * 2, lambda batch: fails(*(b.view("f4") for b in batch)))
        return np.concatenate(inputs).view("f4")

    assert np.isfinite(simplified(lambda x, scale: x[1] * scale[0] != x[1] * scale[1])).all()
    assert np.isinf(simplified(lambda x, scale: np.isinf(scale[0]))).any()


def negating(fmt, bits):
    builder = Builder()
    operands = builder.argument(fmt), builder.constant(bits, fmt)
    return builder.finish([builder.value("arith.negf", [operand]) for operand in operands])


@pytest.mark.parametrize("old", STOCK_FORMATS, ids=str)
def test_every_kind_of_value_follows_a_program_into_every_format(old):
    magnitudes = {0, 1, old.max_code, old.inf_code or 0, old.nan_code or 0}
    for bits in magnitudes | {code | old.sign_mask for code in magnitudes}:
        failing = FailingProgram(negating(old, bits), [np.array([bits], dtype(old.width))], Semantics())
        for new in STOCK_FORMATS:
            [carried] = with_carried_input(failing, negating(new, 0), [np.zeros(0, dtype(new.width))])
            assert int(carried[0]) >> new.width == 0
        assert old is F32 or any(draft.finish() for draft in use_usual_types(failing))


def test_a_format_with_no_sign_takes_the_magnitude():
    failing = FailingProgram(negating(F32, 0), [np.array([float_bits(-4.0, F32)], np.uint32)], Semantics())
    [carried] = with_carried_input(failing, negating(F8E8M0FNU, 0), [np.zeros(0, np.uint8)])
    assert carried.tolist() == [129]


def test_an_unused_realloc_is_not_dead_but_an_unused_alloc_is():
    text = """func.func @f(%m: memref<8xi8>) {
      %grown = "memref.realloc"(%m) : (memref<8xi8>) -> memref<16xi8>
      %fresh = memref.alloc() : memref<4xi8>
      return
    }"""
    swept = Edit(FailingProgram(Program(parse(text)), None, Semantics())).finish()
    assert [op.name for op in swept.program.body.ops] == ["memref.realloc", "func.return"]


def test_a_value_that_no_case_can_hold_does_not_become_an_input():
    text = """func.func @f(%x: i64) -> i64 {
      %p = "llvm.inttoptr"(%x) : (i64) -> !llvm.ptr
      %r = "llvm.ptrtoint"(%p) : (!llvm.ptr) -> i64
      return %r : i64
    }"""
    failing = FailingProgram(Program(parse(text)), [np.array([8], np.uint64)], Semantics())
    candidates = [edit.finish(verifies=False) for edit in results_to_arguments(failing)]
    with_inputs = {str(c.program.body.args[0].type): c.inputs is not None for c in candidates}
    assert with_inputs == {"!llvm.ptr": False, "i64": True}
