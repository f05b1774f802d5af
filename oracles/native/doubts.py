"""Inputs on which the CPU may differ from the IR's meaning through no fault of the passes."""

from __future__ import annotations

from mxfuzz.compiler.ir.formats import BF16
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import element_of
from mxfuzz.oracles.execute import Inputs, execute
from mxfuzz.oracles.floats.codec import is_nan
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Lanes, Runtime, Unsupported, of_kind
from mxfuzz.oracles.native.lowering import NotNative


def doubt(program: Program, source: Program, inputs: Inputs) -> NotNative | None:
    """Why a native run may differ from a right simulation.

    It is found by simulating, so there is none where the evaluator cannot run the program.
    """
    reasons = []

    def watch(m: Machine, op: Op, operands: list[Runtime], results: list[Runtime]) -> list[Runtime]:
        from_bf16 = op.name.endswith(".bitcast") and element_of(op.form.operands[0]) is BF16
        if from_bf16 and m.running(is_nan(of_kind(Lanes, operands[0]).bits, BF16)).any():
            reasons.append("LLVM's back end does not keep the bits of a bf16 NaN")
        return results

    try:
        outputs = execute(program, inputs, Setup(latitude=False, observer=watch), source).outputs
    except Unsupported:
        outputs = []
    for output in outputs:
        packed = output.element.width < 8 and output.value.bits.ndim > 1 and not output.in_memory
        if packed and output.value.has(POISON):
            reasons.append("a poison lane of a sub-byte vector may spoil the lanes that it is packed with")
    return NotNative(reasons[0]) if reasons else None
