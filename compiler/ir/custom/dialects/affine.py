"""The ops of the `affine` dialect that compute an index."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import AffineMap
from mxfuzz.compiler.ir.custom.attribute_kinds import MAP
from mxfuzz.compiler.ir.custom.declaration import Decl, OpSlots, need
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Piece, Shown

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter


def _read_inputs(p: Parser, parts: ParsedParts) -> None:
    start, dims, map_ = p.pos, p.enclosed("(", p.use), parts.attrs["map"]
    if isinstance(map_, AffineMap) and len(dims) != map_.dims:
        raise p.error(f"the map has {map_.dims} dimensions, not {len(dims)}", start)
    parts.uses["inputs"] = dims + (p.enclosed("[", p.use) if p.peek("[") else [])


def _write_inputs(w: CustomPrinter, shown: Shown) -> str:
    dims, inputs = shown.view.attrs["map"].dims, shown.values["inputs"]
    return f"({w.values(inputs[:dims])})" + (f"[{w.values(inputs[dims:])}]" if inputs[dims:] else "")


def _check(view: OpSlots) -> None:
    map_ = view.attrs["map"]
    need(len(view.types["inputs"]) == map_.dims + map_.symbols, "needs one operand for each input of the map")
    need(map_.results, "the map has no result")


def _check_apply(view: OpSlots) -> None:
    _check(view)
    need(len(view.attrs["map"].results) == 1, "the map must have one result")


_PIECES = {"inputs": Piece(_read_inputs, _write_inputs)}
_BOUND = Decl("inputs*=index", "result=index", " $map$inputs$attrs", {"map": MAP}, _check, pieces=_PIECES)
OPS = {"affine.apply": replace(_BOUND, check=_check_apply), "affine.min": _BOUND, "affine.max": _BOUND}
