import numpy as np
import pytest

from mxfuzz.compiler.ir.attributes import IntArray
from mxfuzz.compiler.ir.builder import Builder, make_function, make_module
from mxfuzz.compiler.ir.formats import BF16
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I8, I16, VectorType
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.fuzz.judging.verdicts import Exit
from mxfuzz.oracles.execute import affordable_inputs, execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.native.doubts import doubt
from mxfuzz.oracles.readings import Semantics


def unverified(name, arguments, result, **attrs):
    b = Builder()
    b.op("func.return", [b.value(name, list(map(b.argument, arguments)), result, **attrs)])
    return Program(make_module([make_function("f", [b.block], [result])]))


def test_an_exception_in_a_kernel_is_our_bug():
    pair = VectorType((2,), I8)
    program = unverified("llvm.shufflevector", [pair, pair], pair, mask=IntArray((0, 9), 32))
    result, _ = Lowered(program, unverified("llvm.mlir.undef", [pair, pair], pair), Semantics()).judge(0)
    assert result.verdict == "error" and result.message.startswith("a bug in mxfuzz, in its llvm.shufflevector")
    assert Exit.of([result.verdict]) == 3


def test_a_vector_past_the_limit_is_refused():
    program = unverified("llvm.mlir.undef", [], VectorType((1 << 40,), I8))
    with pytest.raises(Unsupported, match="limit of 65536"):
        execute(program, [], Setup())
    with pytest.raises(Unsupported, match="limit of 65536"):
        affordable_inputs(program, program)


def test_the_cpu_is_no_judge_of_the_bits_of_a_bf16_nan():
    program = unverified("arith.bitcast", [BF16], I16)
    assert "bf16 NaN" in doubt(program, program, [np.array([0x7F81], np.uint16)]).reason
    assert doubt(program, program, [np.array([0x7F80], np.uint16)]) is None
