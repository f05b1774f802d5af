"""What a source may give where `index` is lowered to fewer than 64 bits. It still runs on 64."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.ops import Op, Program, per_program
from mxfuzz.compiler.ir.types import INDEX, MemRefType, Type, element_of
from mxfuzz.oracles.machine.values import UNSPECIFIED, Array, DynamicTensor, Lanes, Runtime, Unsupported, signed
from mxfuzz.oracles.readings import Semantics

_IN_DATA_LAYOUT = re.compile(r"\bindex\s*[=,]\s*(\d+)")
# On a negative operand, these give other low bits at another width.
_UNSIGNED = re.compile(r"arith\.(\w*(div|rem|shr|cast)ui|\w+ui_extended)|index\.\w*(div|rem|shr|cast)u")
_SHIFT = re.compile(r"arith\.sh\w+|index\.sh\w+")
# These give another result at another width on most operands.
_OF_THE_WIDTH = ("index.sizeof", "arith.mulsi_extended", "math.ctlz", "math.cttz", "math.ctpop")


@per_program
def _stated_width(program: Program) -> int:
    layout = program.module.attrs.get("dlti.dl_spec")
    found = _IN_DATA_LAYOUT.search(layout.body or "") if isinstance(layout, DialectAttr) else None
    return int(found[1]) if found else 64


def index_width(program: Program, semantics: Semantics) -> int:
    """The fewest bits that a permission or the module's data layout gives `index`."""
    width = min([64, _stated_width(program), *map(int, semantics.permitted["index-bitwidth"])])
    if width not in (8, 16, 32, 64):
        raise Unsupported(f"an index of {width} bits")
    return width


def safe_magnitude(width: int) -> int:
    """Below this, the sum of two indices does not wrap: a loop's counter and its step, say."""
    return 1 << (width - 2)


def within_width(value: Runtime, type_: Type, width: int, unless: Array | bool = False) -> Runtime:
    """A value, with each index that comes near the width unspecified, and each lane `unless` too."""
    if isinstance(value, DynamicTensor):
        elements = within_width(value.elements, type_, width, unless)
        return value._replace(elements=elements) if isinstance(elements, Lanes) else value
    if not isinstance(value, Lanes) or isinstance(type_, MemRefType):
        return value
    if element_of(type_) is INDEX:
        numbers, limit = signed(value.bits, 64), safe_magnitude(width)
        unless = (numbers >= limit) | (numbers <= -limit) | unless
    return value.mark(np.atleast_1d(unless), UNSPECIFIED)


def _fit(value: Runtime, width: int) -> bool:
    numbers = signed(value.bits, 8 * value.bits.itemsize) if isinstance(value, Lanes) else np.zeros(1, int)
    return all(-(1 << (width - 1)) <= int(number) < 1 << (width - 1) for number in numbers.flat)


def results_within_width(op: Op, operands: Sequence[Runtime], results: Sequence[Runtime], width: int) -> list[Runtime]:
    """The results of an op, unspecified wherever they could be others at this width."""
    if op.name.endswith(".constant") and all(_fit(result, width) for result in results):
        return list(results)
    differs: Array | bool = False
    for position, (operand, type_) in enumerate(zip(operands, op.form.operands, strict=True)):
        lanes = operand.elements if isinstance(operand, DynamicTensor) else operand
        if isinstance(lanes, Lanes) and element_of(type_) is INDEX:
            if _UNSIGNED.fullmatch(op.name):
                differs = differs | (signed(lanes.bits, 64) < 0)
            if position and _SHIFT.fullmatch(op.name):
                differs = differs | (lanes.bits >= width)
    if op.name in _OF_THE_WIDTH and INDEX in map(element_of, op.form.results):
        differs = True
    return [within_width(*pair, width, differs) for pair in zip(results, op.form.results, strict=True)]
