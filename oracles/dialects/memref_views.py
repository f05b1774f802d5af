"""The `memref` ops that make one view from another, or take one apart."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineMap, AffineVar, Number
from mxfuzz.compiler.ir.types import MemRefType, is_unranked
from mxfuzz.oracles.machine.access import Access, memref_type, numbers, require_aligned
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Unsupported,
    combine,
    full,
    signed,
)
from mxfuzz.oracles.machine.views import contiguous, index_lanes, row_major

_ZERO, _ONE = np.zeros(1, np.int64), np.ones(1, np.int64)
# An offset, sizes and strides, as int64.
Layout = tuple[Array, Sequence[Array], Sequence[Array]]


def filled(m: Machine, static: Iterable[int | None], given: Sequence[Lanes]) -> list[Array]:
    """A list of sizes or the like, with the operands in place of its dynamic entries."""
    dynamic = iter(numbers(m, given, "a size, stride or offset"))
    return [next(dynamic) if value is None or value == DYNAMIC else np.array([value]) for value in static]


def _deriving(spec: Spec, derive: Callable[..., Layout]) -> Callable[..., View]:
    """`derive` maps the machine, the operand's layout and the other operands to the result's layout.

    Lowerings trust what the result type states. So a target follows the type, and a source that contradicts its
    type is undefined.
    """
    type_ = memref_type(spec.result)
    memref_type(spec.operands[0])
    rank, stated = len(type_.shape), (type_.strided.offset, *type_.shape, *type_.strided.strides)
    fixed = [None if value is None else np.array([value]) for value in stated]

    def run(m: Machine, view: View, *operands: Lanes) -> View:
        old = numbers(m, (view.offset, *view.sizes, *view.strides), "a memref")
        offset, sizes, strides = derive(
            m, (old[0], old[1 : 1 + len(view.sizes)], old[1 + len(view.sizes) :]), *operands
        )
        derived = [offset, *sizes, *strides]
        new = [value if static is None else static for value, static in zip(derived, fixed, strict=True)]
        if m.latitude:
            promised = new if type_.layout else [*new[: 1 + rank], *row_major(sizes)]
            wrong = [a != b for a, b in zip(derived, promised, strict=True)]
            # The stride of a unit dimension moves nothing.
            wrong[1 + rank :] = [
                (bad & (size > 1)) | (size < 0) for bad, size in zip(wrong[1 + rank :], sizes, strict=True)
            ]
            m.undefined_if(sum(wrong, _ZERO), "a memref that contradicts its type")
        return View(
            view.allocated,
            view.aligned,
            index_lanes(new[:1])[0],
            index_lanes(new[1 : 1 + rank]),
            index_lanes(new[1 + rank :]),
        )

    return run


@meaning("memref.cast", "memref.memory_space_cast")
def cast(spec: Spec) -> Kernel:
    """An unranked memref is the view itself. Only a print can use it."""
    return (lambda m, view: view) if is_unranked(spec.result) else _deriving(spec, lambda m, layout: layout)


def _mixed_lists(spec: Spec) -> Callable[..., list[list[Array]]]:
    """Make a function from the operands after the memref to the op's offsets, sizes and strides."""
    static = [spec.integers(f"static_{name}") for name in ("offsets", "sizes", "strides")]
    parts = [slice(part.start - 1, part.stop - 1) for part in spec.segments()[1:]]
    return lambda m, operands: [filled(m, values, operands[part]) for values, part in zip(static, parts, strict=True)]


@meaning("memref.reinterpret_cast")
def reinterpret_cast(spec: Spec) -> Kernel:
    lists = _mixed_lists(spec)

    def derive(m: Machine, layout: Layout, *operands: Lanes) -> Layout:
        (offset,), sizes, strides = lists(m, operands)
        return offset, sizes, strides

    return _deriving(spec, derive)


def _kept_dims(static_sizes: Sequence[int], result: MemRefType) -> list[int]:
    """The dimensions that a subview keeps. Which of several unit ones it drops changes no address."""
    kept: list[int] = []
    for dim, size in enumerate(static_sizes):
        if size != 1 or result.shape[len(kept) : len(kept) + 1] == (1,):
            kept.append(dim)
    if len(kept) != len(result.shape):
        raise Unsupported(f"a subview of these sizes as {result}")
    return kept


@meaning("memref.subview")
def subview(spec: Spec) -> Kernel:
    type_, static = memref_type(spec.result), spec.integers("static_sizes")
    lists, kept = _mixed_lists(spec), _kept_dims(static, type_)
    dropped = set(range(len(static))).difference(kept)
    # A unit dimension may as well be a dropped one next to it, so only the type can say what its stride is.
    open_strides = [
        np.full(1, stride is None and any(set(static[dim : other + 1]) == {1} for other in dropped))
        for dim, stride in zip(kept, type_.strided.strides, strict=True)
    ]

    def derive(m: Machine, layout: Layout, *operands: Lanes) -> Layout:
        (offset, bounds, strides), (starts, sizes, steps) = layout, lists(m, operands)
        for start, size, step, bound, stride in zip(starts, sizes, steps, bounds, strides, strict=True):
            offset = offset + start * stride
            if m.latitude:
                # In floats, which do not wrap.
                last = start + (size - 1.0) * step
                beyond = (start < 0) | (start > bound) | (size > 0) & ((start == bound) | (last < 0) | (last >= bound))
                m.undefined_if(beyond | (step == 0), "a subview out of bounds")
        return offset, [sizes[dim] for dim in kept], [strides[dim] * steps[dim] for dim in kept]

    derived = _deriving(spec, derive)

    def run(m: Machine, source: View, *operands: Lanes) -> View:
        view = derived(m, source, *operands)
        return view._replace(strides=tuple(map(m.allow, view.strides, open_strides)))

    return run if any(open_strides) else derived


def _groups(spec: Spec) -> list[slice]:
    groups = [[n.bits for n in group if isinstance(n, Number)] for group in spec.attr("reassociation", tuple)]
    return [slice(group[0], group[-1] + 1) for group in groups]


@meaning("memref.expand_shape")
def expand_shape(spec: Spec) -> Kernel:
    groups, static = _groups(spec), spec.integers("static_output_shape")

    def derive(m: Machine, layout: Layout, *operands: Lanes) -> Layout:
        sizes, strides = filled(m, static, operands), []
        for group, size, stride in zip(groups, *layout[1:], strict=True):
            if m.latitude:
                m.undefined_if(math.prod(sizes[group], start=_ONE * 1.0) != size, "an expansion to another size")
            strides += row_major(sizes[group], stride)
        return layout[0], sizes, strides or [_ONE] * len(sizes)

    return _deriving(spec, derive)


@meaning("memref.collapse_shape")
def collapse_shape(spec: Spec) -> Kernel:
    groups = _groups(spec)

    def derive(m: Machine, layout: Layout) -> Layout:
        offset, sizes, strides = layout
        innermost = []
        for group in groups:
            stride = strides[group][-1]
            for size, own in zip(sizes[group], strides[group], strict=True):
                stride = np.where(size == 1, stride, own)
            innermost.append(stride)
            for size, own, needed in zip(sizes[group], strides[group], row_major(sizes[group], stride), strict=True):
                m.undefined_if((size > 1) & (own != needed) & (needed != 0), "a collapse of dimensions with gaps")
        return offset, [math.prod(sizes[group], start=_ONE) for group in groups], innermost

    return _deriving(spec, derive)


@meaning("memref.reshape")
def reshape(spec: Spec) -> Kernel:
    access, rank = Access.of(spec, spec.operands[1]), len(memref_type(spec.result).shape)

    def derive(m: Machine, layout: Layout, shape: View) -> Layout:
        given = [m.known(access.read(m, shape, [_ONE * dim]), "a size") for dim in range(rank)]
        sizes = [signed(size, width_of(access.element)).astype(np.int64) for size in given]
        if m.latitude:
            old, new = (math.prod(dims, start=_ONE * 1.0) for dims in (layout[1], sizes))
            m.undefined_if(old != new, "a reshape to another size")
        return layout[0], sizes, row_major(sizes)

    return _deriving(spec, derive)


@meaning("memref.transpose")
def transpose(spec: Spec) -> Kernel:
    order = [dim.position for dim in spec.attr("permutation", AffineMap).results if isinstance(dim, AffineVar)]
    return _deriving(spec, lambda m, old: (old[0], [old[1][dim] for dim in order], [old[2][dim] for dim in order]))


@meaning("memref.view")
def view_bytes(spec: Spec) -> Kernel:
    type_ = memref_type(spec.result)
    if width_of(type_.element) % 8:
        raise Unsupported(f"a view of bytes as {type_}, whose packing depends on the lowering")
    pitch = size_of(type_.element)

    def run(m: Machine, view: View, shift: Lanes, *given: Lanes) -> View:
        if not isinstance(view.aligned, Lanes):
            raise Unsupported("memref.view of an AMD buffer")
        (start, bound), sizes = numbers(m, [shift, *view.sizes]), filled(m, type_.shape, given)
        if m.latitude:
            m.punned = True
            end = start + math.prod(sizes, start=_ONE * float(pitch))
            m.undefined_if(sum((size < 0 for size in sizes), (start < 0) | (end > bound)), "a view out of bounds")
            m.undefined_if(start % pitch != 0, "a misaligned address")
        return contiguous(view.allocated, Lanes(view.aligned.bits + shift.bits), sizes)

    return run


@meaning("memref.assume_alignment")
def assume_alignment(spec: Spec) -> Kernel:
    element, alignment = memref_type(spec.operands[0]).element, spec.integer("alignment")

    def run(m: Machine, view: View) -> View:
        # The op may speak of the buffer's start or of its first element, so a target needs only one to be aligned.
        start_is_aligned = isinstance(view.aligned, Lanes) and not m.latitude and view.aligned.bits % alignment == 0
        require_aligned(m, view, [_ZERO] * len(view.sizes), element, alignment, np.logical_not(start_is_aligned))
        return view

    return run


@meaning("memref.extract_strided_metadata")
def extract_strided_metadata(spec: Spec) -> Kernel:
    return lambda m, view: [contiguous(view.allocated, view.aligned, ()), view.offset, *view.sizes, *view.strides]


@meaning("memref.extract_aligned_pointer_as_index")
def extract_aligned_pointer(spec: Spec) -> Kernel:
    def run(m: Machine, view: View) -> Lanes:
        if not isinstance(view.aligned, Lanes):
            raise Unsupported("the address of an AMD buffer")
        return m.allow(view.aligned, np.ones(1, bool))

    return run


@meaning("memref.dim")
def dim(spec: Spec) -> Kernel:
    rank = full(len(memref_type(spec.operands[0]).shape), 64)

    def run(m: Machine, view: View, index: Lanes) -> Lanes:
        beyond = m.known(index, "a dimension") >= rank.bits
        m.undefined_if(beyond, "a dimension past the rank")
        picks = (signed(index.bits, 64) * ~beyond)[None]
        return combine(lambda sizes: np.take_along_axis(np.array(sizes), picks, 0)[0], view.sizes or [rank])

    return run


@meaning("memref.rank")
def rank_of(spec: Spec) -> Kernel:
    rank = full(len(memref_type(spec.operands[0]).shape), 64)
    return lambda m, view: rank
