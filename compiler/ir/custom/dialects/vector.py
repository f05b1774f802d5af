"""The ops of the `vector` dialect that work on registers.

`splat`, `extractelement` and `insertelement` are of MLIR 21 and before.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.attributes import AffineVar, DialectAttr, Dictionary
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Decl, Invalid, OpSlots, need, need_types, rule, shaped, table
from mxfuzz.compiler.ir.custom.dialects.gpu import warp
from mxfuzz.compiler.ir.custom.dialects.memref import mixed_list
from mxfuzz.compiler.ir.custom.syntax import YIELD, ParsedParts, Piece, Shown
from mxfuzz.compiler.ir.types import I64, INDEX, FloatType, Scalar, Type, VectorType, element_of, shape_of

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

_INTEGER_KINDS, _FLOAT_KINDS = "minui minsi maxui maxsi and or xor", "minnumf maxnumf minimumf maximumf"
_KIND = kinds.worded("vector.kind", f"add mul {_INTEGER_KINDS} {_FLOAT_KINDS}")
_ADD = kinds.optional(_KIND, DialectAttr("vector.kind", "add"))
_PUNCTUATION = kinds.optional(
    kinds.worded("vector.punctuation", "no_punctuation newline comma open close"),
    DialectAttr("vector.punctuation", "newline"),
)


def _expect(view: OpSlots, slot: str, shape: Sequence[int], like: str = "source", scalar: bool = False) -> None:
    """Check that the slot is a vector of this shape and of `like`'s element.

    With `scalar`, an empty shape also allows the bare element.
    """
    element = element_of(view[like])
    if not (scalar and not shape and view[slot] is element):
        need_types([view[slot]], [VectorType(tuple(shape), element)], f"'{slot}'")


def _check_kind(view: OpSlots, slot: str) -> None:
    kind, element = view.attrs.get("kind", _ADD.default).body, element_of(view[slot])
    refused = _INTEGER_KINDS if isinstance(element, FloatType) else _FLOAT_KINDS
    need(isinstance(element, Scalar) and kind not in refused.split(), f"'{kind}' does not apply to {element}")


def _check_broadcast(view: OpSlots) -> None:
    source, result = shape_of(view["source"]), view["result"].shape
    _expect(view, "source", source, "result", scalar=True)
    fits = all(a in (1, b) for a, b in zip(reversed(source), reversed(result), strict=False))
    need(fits and len(source) <= len(result), f"cannot broadcast {view['source']} to {view['result']}")


def _check_shape_cast(view: OpSlots) -> None:
    _expect(view, "result", view["result"].shape)
    need(view["source"].size == view["result"].size, "cannot change the number of elements")


def _check_bitcast(view: OpSlots) -> None:
    def rows(type_: VectorType) -> tuple[int, ...]:
        if not isinstance(type_.element, Scalar):
            raise Invalid(f"the elements of {type_} have no width")
        return (len(type_.shape), *type_.shape[:-1], (type_.shape or (1,))[-1] * type_.element.width)

    need(rows(view["source"]) == rows(view["result"]), "must keep the outer sizes and the bits in a row")


def _check_transpose(view: OpSlots) -> None:
    order, shape = view.ints("permutation"), view["source"].shape
    need(sorted(order) == list(range(len(shape))), f"{list(order)} is not a permutation of {len(shape)} dimensions")
    _expect(view, "result", [shape[dim] for dim in order])


def _check_position(view: OpSlots) -> None:
    position, shape = mixed_list(view, "position", "static_position"), view["source"].shape
    # -1 gives poison.
    inside = all(at is None or -1 <= at < size for at, size in zip(position, shape, strict=False))
    need(inside and len(position) <= len(shape), f"the position is outside {view['source']}")
    rest = shape[len(position) :]
    # MLIR also takes a vector of one element for the element.
    _expect(view, "part", rest or (shape_of(view["part"])[:1] and (1,)), scalar=True)


def _check_element_position(view: OpSlots) -> None:
    need(
        len(view.types["position"]) == len(view["source"].shape),
        "needs a vector of rank 0, or of rank 1 and a position",
    )


def _check_slice(view: OpSlots, offsets: Sequence[int], sizes: Sequence[int]) -> None:
    shape = view["source"].shape
    need(set(view.ints("strides")) <= {1}, "strides must be 1")
    inside = all(at >= 0 and 0 < size <= extent - at for at, size, extent in zip(offsets, sizes, shape, strict=False))
    need(inside and len(offsets) == len(sizes) <= len(shape), f"the slice is outside {view['source']}")


def _check_extract_slice(view: OpSlots) -> None:
    sizes = view.ints("sizes")
    need(len(view.ints("strides")) == len(sizes), "needs one stride for each size")
    _check_slice(view, view.ints("offsets"), sizes)
    _expect(view, "result", sizes + view["source"].shape[len(sizes) :])


def _check_insert_slice(view: OpSlots) -> None:
    part = view["part"].shape
    need(len(view.ints("strides")) == len(part), "needs one stride for each dimension of the part")
    _check_slice(view, view.ints("offsets"), (1,) * (len(view["source"].shape) - len(part)) + part)
    _expect(view, "part", part)


def _check_shuffle(view: OpSlots) -> None:
    a, b, mask = view["a"].shape, view["b"].shape, view.ints("mask")
    _expect(view, "b", b[:1] + a[1:], "a")
    rows = a[0] + b[0] if a and b else 2
    need(len(a) == len(b) and mask and all(-1 <= row < rows for row in mask), f"the mask must choose among {rows} rows")
    _expect(view, "result", (len(mask), *a[1:]), "a")


def _infer_shuffled(_: Parser, parts: ParsedParts) -> None:
    a, mask = shaped(parts.types["a"][0]), OpSlots({}, parts.attrs).ints("mask")
    parts.types["result"] = [VectorType((len(mask), *shape_of(a)[1:]), a.element)]


@rule
def doubled(type_: Type) -> Type:
    *outer, last = shape_of(type_) or (1,)
    return VectorType((*outer, 2 * last), element_of(type_))


@rule
def lanes(type_: Type) -> list[Type]:
    return [shaped(type_).element] * math.prod(shape_of(type_))


@rule
def outer(a: Type, b: Type) -> Type:
    return VectorType(shape_of(a) + shape_of(b), shaped(a).element)


def _check_constant_mask(view: OpSlots) -> None:
    sizes, shape = view.ints("mask_dim_sizes"), view["result"].shape or (1,)
    inside = len(sizes) == len(shape) and all(0 <= size <= most for size, most in zip(sizes, shape, strict=True))
    need(inside and (all(sizes) or not any(sizes)), f"needs sizes within {view['result']}, all zero or none")


def _check_create_mask(view: OpSlots) -> None:
    need(len(view.types["sizes"]) == max(1, len(view["result"].shape)), "needs one size for each dimension")


def _check_reduction(view: OpSlots) -> None:
    need(len(view["source"].shape) <= 1, "needs a vector of rank 0 or 1")
    _check_kind(view, "source")


def _check_multi_reduction(view: OpSlots) -> None:
    dims, shape = view.ints("reduction_dims"), view["source"].shape
    need(len(set(dims)) == len(dims) and set(dims) <= set(range(len(shape))), "the dimensions must be the vector's")
    _expect(view, "result", [size for dim, size in enumerate(shape) if dim not in dims], scalar=True)
    _check_kind(view, "source")


def _check_scan(view: OpSlots) -> None:
    dim, shape = view.attrs["reduction_dim"].signed, view["source"].shape
    need(0 <= dim < len(shape), "the dimension must be the vector's")
    _expect(view, "initial", shape[:dim] + shape[dim + 1 :])
    _check_kind(view, "source")


def _check_outerproduct(view: OpSlots) -> None:
    need(len(view["a"].shape) == 1, "needs a vector of rank 1")
    _expect(view, "b", shape_of(view["b"])[:1], "a", scalar=True)
    _check_kind(view, "a")


def _check_contract(view: OpSlots) -> None:
    maps, iterators = view.attrs["indexing_maps"], view.attrs["iterator_types"]
    need(len(maps) == 3, "needs three indexing maps")
    sizes: dict[AffineVar, int] = {}
    for map_, slot in zip(maps, ("a", "b", "acc"), strict=True):
        shape, dims = shape_of(view[slot]), {AffineVar("d", dim) for dim in range(len(iterators))}
        fits = map_.dims == len(dims) and len(dims & set(map_.results)) == len(map_.results) == len(shape)
        need(fits and not map_.symbols, f"the map of '{slot}' must name one iterator for each dimension")
        agree = all(sizes.setdefault(dim, size) == size for dim, size in zip(map_.results, shape, strict=True))
        need(agree, f"the sizes of '{slot}' are not those of the other operands")
    need(set(maps[0].results + maps[1].results) == dims, "each iterator must index an operand")
    parallel = {AffineVar("d", dim) for dim, kind in enumerate(iterators) if kind.body == "parallel"}
    need(set(maps[2].results) == parallel, "the result must have just the parallel dimensions")
    floats = {isinstance(element_of(view[slot]), FloatType) for slot in ("a", "b", "acc")}
    need(len(floats) == 1, "cannot mix integers and floats")
    _check_kind(view, "acc")


def _read_traits(p: Parser, parts: ParsedParts) -> None:
    start, traits = p.pos, p.attribute()
    if not isinstance(traits, Dictionary):
        raise p.error("expected indexing_maps and iterator_types in braces", start)
    parts.attrs |= traits.entries


def _write_traits(w: CustomPrinter, shown: Shown) -> str:
    attrs = {**shown.attrs, "iterator_types": tuple(kind.body for kind in shown.view.attrs["iterator_types"])}
    return w.dictionary(item for item in attrs.items() if item[0] in _TRAITS)


def _unary(check: Callable[[OpSlots], object]) -> Decl:
    return Decl("source:vector", "result:vector", " $source$attrs : type(source) to type(result)", check=check)


_TRAITS = {
    "indexing_maps": kinds.array_of("affine maps", kinds.MAP),
    "iterator_types": kinds.array_of("iterator types", kinds.worded("vector.iterator_type", "parallel reduction")),
    "kind": _ADD,
}
_POSITION = "mixed(position,static_position)$attrs"
_ELEMENT = "[{$position : type(position)}]$attrs : type(source)"
_FAMILIES = {
    "broadcast": replace(_unary(_check_broadcast), operands="source"),
    "splat": Decl("source=element(result)", "result:vector", " $source$attrs : type(result)"),
    "shape_cast": _unary(_check_shape_cast),
    "bitcast": _unary(_check_bitcast),
    "transpose": Decl(
        "source:vector",
        "result:vector",
        " $source, $permutation$attrs : type(source) to type(result)",
        {"permutation": kinds.INTS},
        _check_transpose,
    ),
    "extract": Decl(
        "source:vector position*=index",
        "part",
        f" $source~{_POSITION} : type(part) from type(source)",
        {"static_position": kinds.INTS},
        _check_position,
    ),
    "insert": Decl(
        "part source:vector position*=index",
        "result=source",
        f" $part, $source {_POSITION} : type(part) into type(source)",
        {"static_position": kinds.INTS},
        _check_position,
    ),
    "extractelement": Decl(
        "source:vector position?:int", "part=element(source)", f" $source{_ELEMENT}", check=_check_element_position
    ),
    "insertelement": Decl(
        "part=element(source) source:vector position?:int",
        "result=source",
        f" $part, $source{_ELEMENT}",
        check=_check_element_position,
    ),
    "extract_strided_slice": replace(
        _unary(_check_extract_slice), attrs=dict.fromkeys(("offsets", "sizes", "strides"), kinds.INT_LIST)
    ),
    "insert_strided_slice": Decl(
        "part:ranked source:ranked",
        "result=source",
        " $part, $source$attrs : type(part) into type(source)",
        dict.fromkeys(("offsets", "strides"), kinds.INT_LIST),
        _check_insert_slice,
    ),
    "shuffle": Decl(
        "a:vector b:vector",
        "result",
        " $a, $b $mask$attrs : type(a), type(b)$result",
        {"mask": kinds.INTS},
        _check_shuffle,
        pieces={"result": Piece(_infer_shuffled, lambda *_: "")},
    ),
    "interleave": Decl("a:vector b=a", "result=doubled(a)", " $a, $b$attrs : type(a) -> type(result)"),
    "deinterleave": Decl("source=doubled(even)", "even:ranked odd=even", " $source$attrs : type(source) -> type(even)"),
    "from_elements": Decl("elements*=lanes(result)", "result:vector", " $elements$attrs : type(result)"),
    "to_elements": Decl("source:vector", "elements*=lanes(source)", " $source$attrs : type(source)"),
    "step": Decl(
        "",
        "result:ranked",
        "$attrs : type(result)",
        check=lambda view: need_types([view["result"]], [VectorType(view["result"].shape[:1], INDEX)], "'result'"),
    ),
    "constant_mask": Decl(
        "", "result:mask", " $mask_dim_sizes$attrs : type(result)", {"mask_dim_sizes": kinds.INTS}, _check_constant_mask
    ),
    "create_mask": Decl("sizes*=index", "result:mask", " $sizes$attrs : type(result)", check=_check_create_mask),
    "reduction": Decl(
        "source:vector acc?=result",
        "result=element(source)",
        " $kind, $source{, $acc}{ fastmath$fastmath}$attrs : type(source) into type(result)",
        {"kind": _KIND, "fastmath": kinds.FASTMATH},
        _check_reduction,
    ),
    "multi_reduction": Decl(
        "source:ranked acc=result",
        "result",
        " $kind, $source, $acc$attrs $reduction_dims : type(source) to type(result)",
        {"kind": _KIND, "reduction_dims": kinds.INTS},
        _check_multi_reduction,
    ),
    "scan": Decl(
        "source:ranked initial:vector",
        "result=source last=initial",
        " $kind, $source, $initial$attrs : type(source), type(initial)",
        {"kind": _KIND, "reduction_dim": kinds.number(I64), "inclusive": kinds.BOOL},
        _check_scan,
    ),
    "fma": Decl("a:floats b=a c=a", "result:vector=a", " $a, $b, $c$attrs : type(a)"),
    "outerproduct": Decl(
        "a:ranked b acc?=result",
        "result=outer(a,b)",
        " $a, $b{, $acc}$attrs : type(a), type(b)",
        {"kind": _ADD},
        _check_outerproduct,
    ),
    "contract": Decl(
        "a:ranked b:ranked acc=result",
        "result",
        " $traits $a, $b, $acc$attrs : type(a), type(b) into type(result)",
        {**_TRAITS, "fastmath": kinds.FASTMATH},
        _check_contract,
        pieces={"traits": Piece(_read_traits, _write_traits, tuple(_TRAITS))},
    ),
    "print": Decl(
        "source?",
        "",
        "{ $source : type(source)}{ str $stringLiteral}{ punctuation $punctuation}$attrs",
        {"stringLiteral": kinds.optional(kinds.STRING), "punctuation": _PUNCTUATION},
    ),
    "warp_execute_on_lane_0": warp("vector.yield"),
    "yield": YIELD,
}
OPS = table("vector", _FAMILIES)
