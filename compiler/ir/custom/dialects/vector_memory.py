"""The ops of the `vector` dialect that touch memory, and `vector.mask`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import FALSE, AffineMap, AffineVar, Attribute
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Body, Decl, OpSlots, need, need_types, rule, shaped, table
from mxfuzz.compiler.ir.custom.dialects import vector as registers
from mxfuzz.compiler.ir.custom.dialects.memref import ACCESS_ATTRS
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Piece, Shown
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import I1, OpaqueType, Type, VectorType, element_of, shape_of

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter


def _check_elements(view: OpSlots) -> None:
    base, vector = view["base"], view["vector"]
    need(base.element in (vector, vector.element), f"{base} does not hold the elements of {vector}")


def _check_contiguous(view: OpSlots) -> None:
    _check_elements(view)
    base, vector = view["base"], view["vector"]
    need(
        base.element is vector or len(vector.shape) <= max(1, len(base.shape)),
        f"{vector} has more dimensions than {base}",
    )
    need(vector.size == 1 or base.strided.strides[-1:] in ((), (1,)), f"the last stride of {base} must be 1")


def _check_masked(view: OpSlots) -> None:
    need(
        view["base"].element is view["vector"].element, f"{view['base']} does not hold the elements of {view['vector']}"
    )
    for offsets in view.types.get("offsets", ()):
        need(shape_of(offsets) == view["vector"].shape, "needs one offset for each lane")


def _rank(type_: Type) -> int:
    """The rank of a shaped type, or of one that is kept as text, such as a scalable vector."""
    if isinstance(type_, OpaqueType):
        return len(_OPAQUE_DIMENSION.findall(type_.text.partition(",")[0]))
    return len(shaped(type_).shape)


def _transfer_defaults(view: OpSlots) -> Mapping[str, Attribute]:
    base, map_ = view["base"], view.attrs.get("permutation_map")
    rank = _rank(view["vector"]) - len(shape_of(element_of(base)))
    defaults: dict[str, Attribute] = {
        "in_bounds": (FALSE,) * (len(map_.results) if isinstance(map_, AffineMap) else rank)
    }
    if 0 <= rank <= _rank(base):
        defaults["permutation_map"] = AffineMap.minor_identity(_rank(base), rank)
    return defaults


def _transfer_lanes(map_: AffineMap, vector: Type) -> tuple[int, ...]:
    """The shape of a transfer's mask: the sizes that are not broadcast, in the order of memory."""
    sizes = {
        dim.position: size
        for dim, size in zip(map_.results, shape_of(vector), strict=False)
        if isinstance(dim, AffineVar)
    }
    return tuple(sizes[dim] for dim in sorted(sizes)) or (1,)


def _check_transfer(view: OpSlots) -> None:
    base, vector, map_ = view["base"], view["vector"], view.attrs["permutation_map"]
    need(element_of(base.element) is vector.element, f"{base} does not hold the elements of {vector}")
    rank = len(vector.shape) - len(shape_of(base.element))
    fits = (map_.dims, map_.symbols, len(map_.results)) == (len(base.shape), 0, rank)
    need(fits, f"permutation_map must take {len(base.shape)} dimensions to {rank}")
    dims = [dim for dim in map_.results if dim != 0 or "padding" not in view.types]
    distinct = len(set(dims)) == len(dims) and all(isinstance(dim, AffineVar) for dim in dims)
    need(distinct, "permutation_map must name distinct dimensions, or 0 in a read")
    need(len(view.attrs["in_bounds"]) == rank, f"in_bounds must have {rank} entries")
    for mask in view.types["mask"]:
        need_types([mask], [VectorType(_transfer_lanes(map_, vector), I1)], "'mask'")


@rule
def written(base: Type) -> list[Type]:
    """The result types of a write: a new tensor, or none for a memref."""
    return [base] if base.text.startswith("tensor") else []


def _read_masked(p: Parser, parts: ParsedParts) -> None:
    parts.regions.append(p.closed_region(()))
    ops = parts.regions[0][0].ops
    if not ops or ops[-1].name != "vector.yield":
        ops.append(make_op("vector.yield", ops[-1].results if ops else ()))


def _write_masked(w: CustomPrinter, shown: Shown) -> str:
    *masked, _ = shown.op.regions[0][0].ops
    return f"{{ {w.op(masked[0])} }}" if masked else w.body(shown.op.regions[0])


def _masked_lanes(op: Op) -> tuple[int, ...]:
    """The shape of the mask that an op takes."""
    name, form = op.name.removeprefix("vector."), op.form
    need(name in _MASKABLE, f"cannot mask {op.name}")
    view = (OPS.get(op.name) or registers.OPS[op.name]).view(form)
    if name.startswith("transfer"):
        need(not view.types["mask"], "cannot mask an op that has a mask")
        return _transfer_lanes(view.attrs["permutation_map"], view["vector"])
    if name == "contract":
        pairs = zip(view.attrs["indexing_maps"], form.operands, strict=False)
        sizes = {dim: size for map_, type_ in pairs for dim, size in zip(map_.results, shape_of(type_), strict=False)}
        return tuple(sizes.get(AffineVar("d", dim), 0) for dim in range(len(sizes)))
    return shape_of(form.operands[0] if name.endswith("reduction") else form.results[0])


def _mask_bodies(view: OpSlots, op: Op) -> list[Body]:
    ops = list(op.children())
    need(len(ops) <= 2, "masks at most one op")
    if len(ops) == 2:
        need(list(ops[1].operands) == list(ops[0].results), "must yield the results of the op that it masks")
        shape = _masked_lanes(ops[0])
        if isinstance(view["mask"], VectorType):
            need_types([view["mask"]], [VectorType(shape, I1)], "'mask'")
    if view.types["passthru"]:
        need_types(view.types["passthru"], view.types["results"], "'passthru'")
    return [Body((), ("vector.yield",), view.types["results"])]


_OPAQUE_DIMENSION = re.compile(r"(?<=[<x])[][0-9?]+x")
_MASKABLE = ("reduction", "multi_reduction", "outerproduct", "contract", "gather", "transfer_read", "transfer_write")
_BASE = "base:memref indices*=subscripts(base)"
_MASKED = "mask=bools(vector) vector:ranked"
_ALIGNED = {"alignment": kinds.ALIGNMENT}
_TRANSFER = {"permutation_map": kinds.MAP, "in_bounds": kinds.array_of("booleans", kinds.BOOL)}
_FAMILIES = {
    "load": Decl(
        _BASE, "vector:vector", " $base[$indices]$attrs : type(base), type(vector)", ACCESS_ATTRS, _check_contiguous
    ),
    "store": Decl(
        f"vector:vector {_BASE}",
        "",
        " $vector, $base[$indices]$attrs : type(base), type(vector)",
        ACCESS_ATTRS,
        _check_contiguous,
    ),
    "maskedload expandload": Decl(
        f"{_BASE} {_MASKED}",
        "result=vector",
        " $base[$indices], $mask, $vector$attrs : type(base), type(mask), type(vector) into type(result)",
        _ALIGNED,
        _check_masked,
    ),
    "maskedstore compressstore": Decl(
        f"{_BASE} {_MASKED}",
        "",
        " $base[$indices], $mask, $vector$attrs : type(base), type(mask), type(vector)",
        _ALIGNED,
        _check_masked,
    ),
    "gather": Decl(
        f"{_BASE} offsets:ints {_MASKED}",
        "result=vector",
        " $base[$indices] [$offsets], $mask, $vector$attrs"
        " : type(base), type(offsets), type(mask), type(vector) into type(result)",
        _ALIGNED,
        _check_masked,
    ),
    "scatter": Decl(
        f"{_BASE} offsets:ints {_MASKED}",
        "result?=written(base)",
        " $base[$indices] [$offsets], $mask, $vector$attrs"
        " : type(base), type(offsets), type(mask), type(vector){ -> type(result)}",
        _ALIGNED,
        _check_masked,
    ),
    "transfer_read": Decl(
        f"{_BASE} padding=element(base) mask?",
        "vector:vector",
        " $base[$indices], $padding{, $mask}$attrs : type(base), type(vector)",
        _TRANSFER,
        _check_transfer,
        _transfer_defaults,
    ),
    "transfer_write": Decl(
        f"vector:vector {_BASE} mask?",
        "result?=written(base)",
        " $vector, $base[$indices]{, $mask}$attrs : type(vector), type(base)",
        _TRANSFER,
        _check_transfer,
        _transfer_defaults,
    ),
    "mask": Decl(
        "mask:mask passthru?",
        "results*",
        " $mask{, $passthru} $body$attrs : type(mask)arrow(results)",
        pieces={"body": Piece(_read_masked, _write_masked)},
        bodies=_mask_bodies,
    ),
}
OPS = table("vector", _FAMILIES)
