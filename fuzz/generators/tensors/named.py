"""Named linalg ops, and generics that are one change away from them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, AffineVar, Attribute, DialectAttr, IntArray, dense
from mxfuzz.compiler.ir.ops import Value
from mxfuzz.compiler.ir.types import I1, I32, I64, INDEX, FloatType, IntType, Scalar, TensorType
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of
from mxfuzz.fuzz.generators.tensors import terms as t
from mxfuzz.fuzz.generators.tensors import values as v
from mxfuzz.fuzz.generators.tensors.structured import (
    GENERIC,
    MOST_POINTS,
    Operand,
    Structured,
    extras,
    leaves,
    loop,
    loops_of,
    result_element,
    some_loops,
    start,
)
from mxfuzz.fuzz.generators.versions import is_19, is_21_or_later, is_22_or_later

# Makes a description, on a given tensor where that fits.
Describe = Callable[[Draft, Value | None], Structured]

# The loops in order, then the indices of each input and of the output. `[hy]` is `h * stride + y * dilation`.
_CONTRACTIONS = {
    "matmul": "mnk mk kn mn",
    "matmul_transpose_a": "mnk km kn mn",
    "matmul_transpose_b": "mnk mk nk mn",
    "batch_matmul": "bmnk bmk bkn bmn",
    "batch_reduce_matmul": "bmnk bmk bkn mn",
    "matvec": "mk mk k m",
    "vecmat": "nk k kn n",
    "batch_matvec": "bmk bmk bk bm",
    "batch_vecmat": "bnk bk bkn bn",
    "dot": "k k k ",
    "mmt4d": "mnkxyz mkxz nkyz mnxy",
}
_CONVOLUTIONS = {
    "conv_1d": "wx [wx] x w",
    "conv_2d": "hwyx [hy][wx] yx hw",
    "conv_1d_nwc_wcf": "nwfxc n[wx]c xcf nwf",
    "conv_1d_ncw_fcw": "nfwcx nc[wx] fcx nfw",
    "conv_2d_nhwc_hwcf": "nhwfyxc n[hy][wx]c yxcf nhwf",
    "conv_2d_nhwc_fhwc": "nhwfyxc n[hy][wx]c fyxc nhwf",
    "conv_2d_nchw_fchw": "nfhwcyx nc[hy][wx] fcyx nfhw",
    "depthwise_conv_1d_nwc_wc": "nwcx n[wx]c xc nwc",
    "depthwise_conv_2d_nhwc_hwc": "nhwcyx n[hy][wx]c yxc nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nhwcmyx n[hy][wx]c yxcm nhwcm",
    "depthwise_conv_2d_nchw_chw": "nhwcyx nc[hy][wx] cyx nchw",
}
_POOLINGS = {
    "nwc": "nwcx n[wx]c x nwc",
    "ncw": "ncwx nc[wx] x ncw",
    "nhwc": "nhwcyx n[hy][wx]c yx nhwc",
    "nchw": "nchwyx nc[hy][wx] yx nchw",
}
# For each kind: the op on integers, and on floats.
_POOLS = {
    "sum": ("addi", "addf"),
    "max": ("maxsi", "maximumf"),
    "min": ("minsi", "minimumf"),
    "max_unsigned": ("maxui", ""),
    "min_unsigned": ("minui", ""),
}
_BINARY = {
    "add": ("addi", "addf"),
    "sub": ("subi", "subf"),
    "mul": ("muli", "mulf"),
    "div": ("", "divf"),
    "max": ("maxsi", "maximumf"),
    "min": ("minsi", "minimumf"),
}
_UNARY = {"negf": "arith.negf", "abs": "math.absf", "floor": "math.floor", "ceil": "math.ceil"}
_MEMOIZED = "linalg.memoized_indexing_maps"
_UNSIGNED = DialectAttr("linalg.type_fn", "cast_unsigned")


def _scaled(position: int, factor: int) -> AffineExpr:
    return loop(position) if factor == 1 else AffineBinary("*", loop(position), factor)


def _from_letters(d: Draft, name: str, spec: str, given: Value | None) -> Structured:
    """An op with its loops and maps, and no body yet. It takes `given` as an input, or as the output, if that fits."""
    letters, *parts = spec.split(" ")
    windows = re.findall(r"\[(\w)(\w)\]", parts[0])
    # The plainest convolutions have no strides.
    has_steps = bool(windows) and name not in ("conv_1d", "conv_2d")
    strides, dilations = ([d.pick((1, 1, 2)) if has_steps else 1 for _ in windows] for _ in range(2))
    element = scalar_of(given.type) if given else d.types[0]
    result = result_element(d, element)

    def indexing(part: str) -> tuple[AffineExpr, ...]:
        found: list[AffineExpr] = []
        for outer, inner, plain in re.findall(r"\[(\w)(\w)\]|(\w)", part):
            if plain:
                found.append(loop(letters.index(plain)))
            else:
                at = windows.index((outer, inner))
                steps = _scaled(letters.index(outer), strides[at]), _scaled(letters.index(inner), dilations[at])
                found.append(AffineBinary("+", *steps))
        return tuple(found)

    operands = [Operand(indexing(part), type_) for part, type_ in zip(parts, (element, element, result), strict=True)]
    unknown = not given and not windows
    loops = v.new_sizes(d, len(letters), may_be_unknown=unknown, most=MOST_POINTS // (2 if windows else 1))
    if len(windows) == 2 and d.chance(0.3):
        # A window of one row or column lets the op become a 1-D one.
        for letter in d.pick(windows):
            loops[letters.index(letter)] = 1
    fitting = [
        at
        for at, part in enumerate(parts)
        if given and not windows and len(part) == len(v.sizes_of(d, given)) and operands[at].element is element
    ]
    if given and fitting and (at := d.pick(fitting * 2 + fitting[:1])) < 2 + (not v.on_buffers(d)):
        operands[at].value = given
        for letter, size in zip(parts[at], v.sizes_of(d, given), strict=True):
            loops[letters.index(letter)] = size
    attrs: dict[str, Attribute] = {}
    if has_steps:
        steps_type = TensorType((len(windows),), I64)
        attrs = {"strides": dense(tuple(strides), steps_type), "dilations": dense(tuple(dilations), steps_type)}
    return Structured(f"linalg.{name}", loops, operands[:2], operands[2:], [], attrs, _MEMOIZED)


def multiply_add(op: Structured, unsigned: bool = False) -> Structured:
    a, b, total = leaves([*op.ins, *op.outs])
    op.yields = [t.add(total, t.multiply(t.cast(a, total.type, unsigned), t.cast(b, total.type, unsigned)))]
    return op


def _available(d: Draft, names: list[str]) -> list[str]:
    return [name for name in names if f"linalg.{name}" in d.features]


def maps_attribute(d: Draft, name: str) -> str:
    """Where a contraction holds its maps. The user may choose those in `indexing_maps`."""
    own = name in ("contract", "matmul") and not is_19(d.features)
    own |= name in ("batch_matmul", "batch_reduce_matmul") and is_21_or_later(d.features)
    return "indexing_maps" if own else _MEMOIZED


def contraction(d: Draft, given: Value | None) -> Structured:
    name = d.pick(_available(d, ["matmul"] * 8 + ["batch_matmul", "contract", "contract", *_CONTRACTIONS]))
    letters, *parts = _CONTRACTIONS.get(name, d.pick(list(_CONTRACTIONS.values())[:-1])).split(" ")
    if maps_attribute(d, name) != _MEMOIZED and d.sometimes("permutations", 0.35):
        for at in range(3 if name == "contract" else 2):
            parts[at] = parts[at][:-2] + parts[at][-2:][:: d.pick((1, -1))]
    op = _from_letters(d, name, " ".join([letters, *parts]), given)
    op.maps_in = maps_attribute(d, name)
    takes_cast = name in ("matmul", "contract", "matmul_transpose_a", "matmul_transpose_b")
    if unsigned := takes_cast and op.ins[0].element is not op.outs[0].element and d.chance(0.5):
        op.attrs["cast"] = _UNSIGNED
    return multiply_add(op, unsigned)


def quantized_matmul(d: Draft, given: Value | None) -> Structured:
    """Integers with zero points."""
    op = _from_letters(d, "quantized_matmul", _CONTRACTIONS["matmul"], given)
    if not isinstance(op.ins[0].element, IntType) or op.outs[0].value:
        raise Skip
    op.ins += [Operand(None, I32), Operand(None, I32)]
    op.outs[0].element = I32
    a, b, a_zero, b_zero, total = leaves([*op.ins, *op.outs])
    op.yields = [
        t.add(total, t.multiply(t.arith("subi", t.cast(a, I32), a_zero), t.arith("subi", t.cast(b, I32), b_zero)))
    ]
    return op


def convolution(d: Draft, given: Value | None) -> Structured:
    name = d.pick(_available(d, list(_CONVOLUTIONS)))
    return multiply_add(_from_letters(d, name, _CONVOLUTIONS[name], given))


def _op_for(names: tuple[str, str], element: Scalar) -> str:
    if not (name := names[isinstance(element, FloatType)]):
        raise Skip
    return name


def pooling(d: Draft, given: Value | None) -> Structured:
    name = d.pick(_available(d, [f"pooling_{layout}_{kind}" for layout in _POOLINGS for kind in _POOLS]))
    _, layout, kind = name.split("_", 2)
    op = _from_letters(d, name, _POOLINGS[layout], given)
    value, _, total = leaves([*op.ins, *op.outs])
    if total.type is I1:
        raise Skip
    op.yields = [t.arith(_op_for(_POOLS[kind], total.type), total, t.cast(value, total.type, "unsigned" in kind))]
    return op


def _like(first: Operand, element: Scalar | None = None) -> Operand:
    return Operand(first.indexing, element or first.element)


def arithmetic(d: Draft, given: Value | None) -> Structured:
    """`linalg.add` and its like, or `linalg.elementwise` with any maps."""
    loops, first = start(d, given)
    is_unary = isinstance(first.element, FloatType) and d.chance(0.35)
    name = d.pick(list(_UNARY if is_unary else _BINARY))
    ins = [first] if is_unary else d.shuffled([first, _like(first)])
    terms = leaves(ins)
    if first.element is I1:
        name = d.pick(("add", "mul"))
        body = (t.add if name == "add" else t.multiply)(terms[0], terms[1])
    elif is_unary:
        body = t.Term(_UNARY[name], first.element, (terms[0],))
    else:
        body = t.arith(_op_for(_BINARY[name], first.element), *terms)
    op = Structured(f"linalg.{name}", loops, ins, [_like(first)], [body])
    if "linalg.elementwise" in d.features and (op.name not in d.features or d.sometimes("linalg.elementwise", 0.3)):
        kind = DialectAttr("linalg.elementwise_kind", f"{name}_signed" if name in ("max", "min") else name)
        for operand in ins:
            operand.indexing = operand.indexing if operand is first else loops_of(some_loops(d, range(len(loops))))
        return replace(op, name="linalg.elementwise", attrs={"kind": kind}, maps_in="indexing_maps")
    return op


def copy(d: Draft, given: Value | None) -> Structured:
    loops, first = start(d, given)
    converts = isinstance(first.element, IntType) and d.chance(0.6)
    element = d.pick((*d.types, I64)) if converts else first.element
    unsigned = element is not first.element and d.chance(0.5)
    body = t.cast(t.leaf(0, first.element), element, unsigned)
    attrs: dict[str, Attribute] = {"cast": _UNSIGNED} if unsigned else {}
    return Structured("linalg.copy", loops, [first], [_like(first, element)], [body], attrs)


def fill(d: Draft, given: Value | None) -> Structured:
    loops, out = start(d, given if d.chance(0.3) else None)
    return Structured("linalg.fill", loops, [Operand(None, out.element)], [out], [t.leaf(0, out.element)])


def transpose(d: Draft, given: Value | None, order: Sequence[int] = ()) -> Structured:
    loops, first = start(d, given, least_rank=1)
    order = order or d.shuffled(range(len(loops)))
    out, attrs = Operand(loops_of(order), first.element), {"permutation": IntArray(tuple(order))}
    return Structured("linalg.transpose", loops, [first], [out], leaves([first]), {**attrs})


def broadcast(d: Draft, given: Value | None) -> Structured:
    sizes, first = start(d, given)
    rank = len(sizes) + d.pick((1, 1, 2))
    if rank > v.HIGHEST_RANK:
        raise Skip
    added, rest = sorted(d.shuffled(range(rank))[: rank - len(sizes)]), iter(sizes)
    loops = [v.new_size(d) if position in added else next(rest) for position in range(rank)]
    first.indexing = loops_of([position for position in range(rank) if position not in added])
    out = Operand(loops_of(range(rank)), first.element)
    return Structured(
        "linalg.broadcast", loops, [first], [out], leaves([first]), {"dimensions": IntArray(tuple(added))}
    )


def reduce(d: Draft, given: Value | None) -> Structured:
    loops, first = start(d, given, least_rank=1)
    reduced = sorted(d.shuffled(range(len(loops)))[: d.pick((1, 1, 2, 3))])
    kept = [position for position in range(len(loops)) if position not in reduced]
    out = Operand(loops_of(kept), result_element(d, first.element))
    value, total = leaves([first, out])
    body = t.combine(d, total, t.mix(d, [value], out.element) if d.chance(0.4) else t.cast(value, out.element))
    return Structured("linalg.reduce", loops, [first], [out], [body], {"dimensions": IntArray(tuple(reduced))})


def map_(d: Draft, given: Value | None) -> Structured:
    loops, first = start(d, given)
    ins = [first, *(_like(first) for _ in range(d.between(0, 1)))]
    out = _like(first, result_element(d, first.element))
    reads = is_22_or_later(d.features) and d.sometimes("reads outs", 0.4)
    terms = [*leaves([*ins, out] if reads else ins), *extras(d, loops, first.element)]
    return Structured("linalg.map", loops, ins, [out], [t.mix(d, terms, out.element)])


def _term_under_change(d: Draft, op: Structured) -> t.Term:
    """A part of the body. In a reduction it is not the accumulator or the combiner, so any order is still right."""
    root, accumulator = op.yields[0], len(op.ins)
    return d.pick([term for term in root.walk() if not op.reduces or (term is not root and term.leaf != accumulator)])


def _add_unary(d: Draft, op: Structured) -> None:
    old = _term_under_change(d, op)
    op.yields = [op.yields[0].replacing(old, t.unary(d, old))]


def _swap_operands(d: Draft, op: Structured) -> None:
    old = d.pick([term for term in op.yields[0].walk() if len(term.operands) == 2])
    op.yields = [op.yields[0].replacing(old, replace(old, operands=old.operands[::-1]))]


def _other_op(d: Draft, op: Structured) -> None:
    old = d.pick([term for term in op.yields[0].walk() if term.operands and term.name != "tensor.extract"])
    if old is op.yields[0] and op.reduces:
        new = t.combine(d, *old.operands)
    elif len(old.operands) == 2 and old.type is old.operands[0].type:
        new = t.binary(d, *old.operands)
    else:
        new = t.cast(old.operands[0], old.type, unsigned="ui" not in old.name)
    op.yields = [op.yields[0].replacing(old, new)]


def _other_leaf(d: Draft, op: Structured) -> None:
    """Use another argument, a value from outside, a constant or a loop's index."""
    old = op.yields[0] if not op.reduces and d.chance(0.5) else _term_under_change(d, op)
    alike = [term for term in leaves(op.ins if op.reduces else [*op.ins, *op.outs]) if term.type is old.type]
    kind = d.between(0, 3)
    if old.type is INDEX or (kind == 0 and not op.loops):
        raise Skip
    if kind == 0:
        new = t.cast(t.loop_index(d.between(0, len(op.loops) - 1)), old.type)
    else:
        new = d.pick(alike) if kind == 1 else t.number(2, old.type) if d.chance(0.3) else _outer(d, old.type)
    op.yields = [op.yields[0].replacing(old, new)]


def _outer(d: Draft, element: Scalar) -> t.Term:
    return t.leaf(d.shared(element), element)


def _reorder_operand(d: Draft, op: Structured) -> None:
    operand = d.pick([item for item in [*op.ins, *op.outs] if len(item.indexing or ()) > 1 and not item.value])
    old = operand.indexing or ()
    new = tuple(d.shuffled(old))
    operand.indexing = old[::-1] if new == old else new


def _broadcast_operand(d: Draft, op: Structured) -> None:
    operand = d.pick([item for item in op.ins if item.indexing and not item.value])
    old = operand.indexing or ()
    dropped = d.pick(old)
    if not any(dropped in (other.indexing or ()) for other in [*op.ins, *op.outs] if other is not operand):
        raise Skip
    operand.indexing = tuple(expr for expr in old if expr is not dropped)


def _reorder_loops(d: Draft, op: Structured) -> None:
    order = d.shuffled(range(len(op.loops)))
    operands = [item for item in [*op.ins, *op.outs] if item.indexing is not None]
    plain = all(isinstance(expr, AffineVar) for item in operands for expr in item.indexing or ())
    if not plain or any(term.name == "linalg.index" for term in op.yields[0].walk()):
        raise Skip
    op.loops = [op.loops[order.index(position)] for position in range(len(order))]
    for item in operands:
        item.indexing = loops_of([order[e.position] for e in item.indexing or () if isinstance(e, AffineVar)])


def _as_integers(term: t.Term) -> t.Term:
    """The body with i1 as a number, where a named op takes it as a truth value."""
    name = {"arith.ori": "arith.addi", "arith.andi": "arith.muli"}.get(term.name, term.name)
    return replace(term, name=name, operands=tuple(map(_as_integers, term.operands)))


_CHANGES = (
    *(_add_unary, _other_leaf) * 3,
    *(_other_op, _reorder_operand) * 2,
    *(_swap_operands, _broadcast_operand, _reorder_loops),
)
CONTRACTING: tuple[Describe, ...] = (*[contraction] * 5, convolution, convolution, pooling)
SIMPLE: tuple[Describe, ...] = (arithmetic, arithmetic, copy, copy, fill, transpose, transpose, broadcast, reduce, map_)


def lookalike(d: Draft, given: Value | None) -> Structured:
    """A named op as a generic: as it is, or with one change that a matcher of named ops must notice."""
    op = d.pick(CONTRACTING if d.chance(0.5) else SIMPLE)(d, given if d.chance(0.5) else None)
    op = replace(op, name=GENERIC, attrs={})
    if op.outs[0].element is I1 and d.chance(0.6):
        op.yields = [_as_integers(op.yields[0])]
    elif d.chance(0.85):
        d.pick(_CHANGES)(d, op)
    return op
