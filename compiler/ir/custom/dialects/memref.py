"""The `memref` dialect."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mxfuzz.compiler.ir.affine import read_map
from mxfuzz.compiler.ir.attributes import DYNAMIC, UNIT, AffineVar, Attribute, Dense, is_unread_resource
from mxfuzz.compiler.ir.custom import attribute_kinds as kinds
from mxfuzz.compiler.ir.custom.declaration import Decl, Invalid, Lookup, OpSlots, need, rule, shaped, table
from mxfuzz.compiler.ir.custom.syntax import ParsedParts, Piece, Shown
from mxfuzz.compiler.ir.types import I8, I32, INDEX, FloatType, IntType, MemRefType, TensorType, Type

if TYPE_CHECKING:
    from mxfuzz.compiler.ir.custom.parser import Parser
    from mxfuzz.compiler.ir.custom.pretty import CustomPrinter

Sizes = Sequence[int | None]
ACCESS_ATTRS = {"nontemporal": kinds.optional(kinds.BOOL), "alignment": kinds.ALIGNMENT}


def compatible(a: Sizes, b: Sizes) -> bool:
    """Whether two lists of sizes are equal wherever both are static."""
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def mixed_list(view: OpSlots, slot: str, attribute: str) -> Sizes:
    """The entries of `[%a, 4]`, with None for a value."""
    entries = [None if entry == DYNAMIC else entry for entry in view.ints(attribute)]
    need(entries.count(None) == len(view.types[slot]), f"'{attribute}' does not match the number of '{slot}' operands")
    return entries


def _product(sizes: Sizes) -> int | None:
    return None if None in sizes else math.prod(size or 0 for size in sizes)


def _layout(type_: MemRefType) -> Sizes:
    return (type_.strided.offset, *type_.strided.strides)


def _alike(view: OpSlots) -> tuple[MemRefType, MemRefType]:
    source, result = view["source"], view["result"]
    need((source.element, source.space) == (result.element, result.space), "cannot change the element or memory space")
    return source, result


def check_allocation(view: OpSlots) -> None:
    result = view["result"]
    need(len(view.types["sizes"]) == result.shape.count(None), f"needs one size for each '?' of {result}")
    symbols = _layout(result).count(None) if result.layout else 0
    need(len(view.types["symbols"]) == symbols, f"needs {symbols} symbols for the layout of {result}")


def check_copy(view: OpSlots) -> None:
    source, target = view["source"], view["target"]
    need(source.element is target.element and compatible(source.shape, target.shape), f"{source} does not fit {target}")


def _check_cast(view: OpSlots) -> None:
    source, result = _alike(view)
    fits = compatible(source.shape, result.shape) and compatible(_layout(source), _layout(result))
    need(fits, f"cannot cast {source} to {result}")


def _check_space_cast(view: OpSlots) -> None:
    need(replace(view["source"], space=view["result"].space) is view["result"], "may change only the memory space")


def _window(view: OpSlots) -> list[Sizes]:
    window = [mixed_list(view, slot, f"static_{slot}") for slot in ("offsets", "sizes", "strides")]
    need(all((entry or 0) >= 0 for entry in (*window[0], *window[1])), "offsets and sizes cannot be negative")
    return window


def _check_subview(view: OpSlots) -> None:
    (source, result), (offsets, sizes, steps) = _alike(view), _window(view)
    need(
        len(offsets) == len(sizes) == len(steps) == len(source.shape), f"needs {len(source.shape)} entries in each list"
    )
    strides = source.strided.strides
    kept = list(zip(result.shape, result.strided.strides, strict=True))
    for extent, stride, offset, size, step in zip(source.shape, strides, offsets, sizes, steps, strict=True):
        if extent is not None and offset is not None and size != 0:
            last = offset + (size - 1) * step if size and step else offset
            need(offset < extent and 0 <= last < extent, f"the slice runs out of {source}")
        if kept and kept[0][0] == size and (size == 1 or compatible([kept[0][1]], [_product([stride, step])])):
            kept.pop(0)
        else:
            need(size == 1, f"{result} is not the type of this slice")
    terms = [
        source.strided.offset,
        *(0 if 0 in pair else _product(pair) for pair in zip(offsets, strides, strict=True)),
    ]
    start = None if None in terms else sum(term or 0 for term in terms)
    need(not kept and result.strided.offset in (start, None), f"{result} is not the type of this slice")


def _check_reinterpret(view: OpSlots) -> None:
    (_, result), (offsets, sizes, strides) = _alike(view), _window(view)
    fits = len(offsets) == 1 and compatible(sizes, result.shape) and compatible([*offsets, *strides], _layout(result))
    need(fits, f"the offset, sizes and strides are not those of {result}")


def _check_groups(view: OpSlots, wide: MemRefType, narrow: MemRefType) -> None:
    groups = [[dim.signed for dim in group] for group in view.attrs["reassociation"]]
    dims = [dim for group in groups for dim in group]
    whole = all(groups) and dims == list(range(len(wide.shape))) if groups else set(wide.shape) <= {1}
    need(whole and len(groups) == len(narrow.shape), "the groups must take each dimension once, in order")
    need(compatible([wide.strided.offset], [narrow.strided.offset]), "cannot change the offset")
    for group, size, stride in zip(groups, narrow.shape, narrow.strided.strides, strict=True):
        need(_product([wide.shape[dim] for dim in group]) == size, f"the sizes of {wide} do not make up {narrow}")
        for dim in reversed(group):
            fits = wide.shape[dim] in (0, 1, None) or compatible([wide.strided.strides[dim]], [stride])
            need(fits, f"the strides of {wide} do not make up {narrow}")
            stride = _product([stride, wide.shape[dim]])


def _check_expand(view: OpSlots) -> None:
    source, result = _alike(view)
    _check_groups(view, result, source)
    sizes = mixed_list(view, "sizes", "static_output_shape")
    need(compatible(sizes, result.shape), f"output_shape is not the shape of {result}")


def _check_view(view: OpSlots) -> None:
    source, result = view["source"], view["result"]
    need(source.element is I8 and len(source.shape) == 1, "the source must be a one-dimensional memref of i8")
    need(not source.layout and not result.layout and source.space == result.space, "needs plain layouts in one space")
    need(len(view.types["sizes"]) == result.shape.count(None), f"needs one size for each '?' of {result}")


def _check_transpose(view: OpSlots) -> None:
    (source, result), map_ = _alike(view), view.attrs["permutation"]
    order = [dim.position for dim in map_.results if isinstance(dim, AffineVar) and dim.kind == "d"]
    rank = len(source.shape)
    need(map_.dims == len(map_.results) == rank and sorted(order) == list(range(rank)), "needs a permutation")
    layout = (source.strided.offset, *(source.strided.strides[dim] for dim in order))
    fits = result.shape == tuple(source.shape[dim] for dim in order) and compatible(layout, _layout(result))
    need(fits, f"{result} is not {source} transposed")


def _check_atomic(view: OpSlots) -> None:
    kind = ATOMIC_KINDS[view.attrs["kind"].bits]
    allowed = (FloatType, IntType) if kind == "assign" else FloatType if kind.endswith("f") else IntType
    need(isinstance(view["value"], allowed), f"'{kind}' does not apply to {view['value']}")


@rule
def metadata(type_: Type) -> list[Type]:
    space = type_.space if isinstance(type_, MemRefType) else None
    return [MemRefType((), shaped(type_).element, None, space), *[INDEX] * (1 + 2 * len(shaped(type_).shape))]


def _contents_type(type_: Attribute) -> TensorType:
    if not isinstance(type_, MemRefType) or None in type_.shape:
        raise Invalid("a global must be a memref of static shape")
    return TensorType(type_.shape, type_.element)


def _read_contents(p: Parser, parts: ParsedParts) -> None:
    type_ = parts.attrs["type"] = p.type()
    if not p.accept("="):
        return
    if p.accept("uninitialized"):
        parts.attrs["initial_value"] = UNIT
        return
    if p.accept("dense_resource"):
        parts.attrs["initial_value"] = p.resource(p.balanced(), _contents_type(type_))
        return
    p.expect("dense")
    opener, _ = p.pos, p.balanced()
    contents = p.dense_at(opener + 1, _contents_type(type_))
    if contents is None:
        raise Invalid(f"cannot read a literal of type {type_}")
    parts.attrs["initial_value"] = contents


def _write_contents(w: CustomPrinter, shown: Shown) -> str:
    type_, value = shown.view.attrs["type"], shown.attrs.get("initial_value")
    if value is None:
        return str(type_)
    return f"{type_} = {'uninitialized' if value == UNIT else w.attribute(value).rpartition(' : ')[0]}"


def _check_global(view: OpSlots) -> None:
    wanted, value = _contents_type(view.attrs["type"]), view.attrs.get("initial_value", UNIT)
    if is_unread_resource(value):
        return
    need(value == UNIT or (isinstance(value, Dense) and value.type is wanted), "the contents are not of its type")


def _check_global_use(view: OpSlots, lookup: Lookup) -> None:
    found = lookup(view.attrs["name"].path)
    need(found.name == "memref.global" and found.attrs.get("type") is view["result"], "names no global of that type")


def _conversion(check: Callable[[OpSlots], object]) -> Decl:
    return Decl("source:memref", "result:memref", " $source$attrs : type(source) to type(result)", check=check)


def _strided(syntax: str, check: Callable[[OpSlots], object]) -> Decl:
    return Decl(
        "source:memref offsets*=index sizes*=index strides*=index",
        "result:memref",
        syntax.format(*(f"mixed({slot},static_{slot})" for slot in ("offsets", "sizes", "strides")))
        + "$attrs : type(source) to type(result)",
        dict.fromkeys(("static_offsets", "static_sizes", "static_strides"), kinds.INTS),
        check,
    )


# As MLIR 22 numbers them.
_ATOMICS = "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori"
ATOMIC_KINDS = _ATOMICS.split()
_PERMUTATION = replace(
    kinds.MAP, read=read_map, write=lambda w, map_: w.attribute(map_).removeprefix("affine_map<")[:-1]
)
_ACCESS = "memref:memref indices*=subscripts(memref)"
_FAMILIES = {
    "alloc alloca": Decl(
        "sizes*=index symbols*=index",
        "result:memref",
        "($sizes){[$symbols]}$attrs : type(result)",
        {"alignment": kinds.ALIGNMENT},
        check_allocation,
    ),
    "dealloc": Decl("memref:memref", "", " $memref$attrs : type(memref)"),
    "load": Decl(_ACCESS, "result=element(memref)", " $memref[$indices]$attrs : type(memref)", ACCESS_ATTRS),
    "store": Decl(
        f"value=element(memref) {_ACCESS}", "", " $value, $memref[$indices]$attrs : type(memref)", ACCESS_ATTRS
    ),
    "atomic_rmw": Decl(
        f"value=element(memref) {_ACCESS}",
        "result=value",
        " $kind $value, $memref[$indices]$attrs : (type(value), type(memref)) -> type(result)",
        {"kind": kinds.numbered(_ATOMICS)},
        _check_atomic,
    ),
    "copy": Decl(
        "source:memref target:memref", "", " $source, $target$attrs : type(source) to type(target)", check=check_copy
    ),
    "dim": Decl(
        "source:memref position=index",
        "result=index",
        "$attrs $source, $position : type(source)",
        check=lambda view: need(view["source"].shape, "the memref has no dimension"),
    ),
    "cast": _conversion(_check_cast),
    "memory_space_cast": _conversion(_check_space_cast),
    "subview": _strided(" $source~{} {} {}", _check_subview),
    "reinterpret_cast": _strided(" $source to offset: {}, sizes: {}, strides: {}", _check_reinterpret),
    "expand_shape": Decl(
        "source:memref sizes*=index",
        "result:memref",
        " $source $reassociation output_shape mixed(sizes,static_output_shape)$attrs : type(source) into type(result)",
        {"reassociation": kinds.INT_LISTS, "static_output_shape": kinds.INTS},
        _check_expand,
    ),
    "collapse_shape": Decl(
        "source:memref",
        "result:memref",
        " $source $reassociation$attrs : type(source) into type(result)",
        {"reassociation": kinds.INT_LISTS},
        lambda view: _check_groups(view, *_alike(view)),
    ),
    "view": Decl(
        "source:memref shift=index sizes*=index",
        "result:memref",
        " $source[$shift][$sizes]$attrs : type(source) to type(result)",
        check=_check_view,
    ),
    "transpose": Decl(
        "source:memref",
        "result:memref",
        " $source $permutation$attrs : type(source) to type(result)",
        {"permutation": _PERMUTATION},
        _check_transpose,
    ),
    "extract_strided_metadata": Decl(
        "source:memref", "results*=metadata(source)", " $source : type(source) -> type(results)$attrs"
    ),
    # It has a result from MLIR 21 on.
    "assume_alignment": Decl(
        "memref:memref",
        "result?=memref",
        " $memref, $alignment$attrs : type(memref)",
        {"alignment": kinds.number(I32, range(1, 1 << 31))},
        lambda view: need(view.attrs["alignment"].bits.bit_count() == 1, "the alignment must be a power of two"),
    ),
    "global": Decl(
        "",
        "",
        "{ $sym_visibility}{ constant$constant} $sym_name : $contents$attrs",
        {
            "sym_name": kinds.NAME,
            "sym_visibility": kinds.VISIBILITY,
            "type": kinds.ANY,
            "initial_value": kinds.optional(kinds.ANY),
            "constant": kinds.UNIT,
            "alignment": kinds.ALIGNMENT,
        },
        _check_global,
        pieces={"contents": Piece(_read_contents, _write_contents, ("type", "initial_value"))},
    ),
    "get_global": Decl(
        "", "result:memref", " $name : type(result)$attrs", {"name": kinds.SYMBOL}, links=_check_global_use
    ),
}
OPS = table("memref", _FAMILIES)
