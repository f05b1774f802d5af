"""The `vector` ops that read and write memrefs. `vector_tensors` has their forms on tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap, AffineVar
from mxfuzz.compiler.ir.types import Type, shape_of
from mxfuzz.oracles.dialects.vector import enclosing_mask
from mxfuzz.oracles.machine.access import Access, memref_type, numbers, outside, require_aligned
from mxfuzz.oracles.machine.arrays import as_array
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, element_offsets, extent, grid, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import expanded
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    full,
    junk,
    merge,
    of_kind,
    signed,
)
from mxfuzz.oracles.machine.views import contiguous

# Lowerings compare a transfer's indices in 32 bits, and what a negative one means is disputed.
_TRANSFER_INDEX_LIMIT = full(1 << 31, 64)


def _outer_shape(vector: Type, access: Access) -> tuple[int, ...]:
    """The vector's dimensions that step through the memref. The rest are those of a vector element."""
    shape, inner = shape_of(vector), shape_of(access.element)
    outer = shape[: len(shape) - len(inner)]
    if outer + inner != shape or width_of(vector) != width_of(access.element):
        raise Unsupported(f"an access to elements of type {access.element} as {vector}")
    return outer


def _moved(start: Sequence[Array], steps: Sequence[Array]) -> list[Array]:
    """Each lane's indices, where `steps` move along the innermost dimensions."""
    fixed = len(start) - len(steps)
    if fixed < 0:
        # Only unit dimensions stay inside the memref.
        if any(step.size > 1 for step in steps[:-fixed]):
            raise Unsupported("a vector of higher rank than its memref")
        return _moved(start, steps[-fixed:])
    return [*start[:fixed], *(index + step for index, step in zip(start[fixed:], steps, strict=True))]


def _carried_into_rows(indices: Sequence[Array], sizes: Sequence[Array]) -> list[Array]:
    """Indices where one that passes its dimension goes on in the next row, and not in the gap after this one."""
    carried = list(indices)
    for dim in reversed(range(1, len(sizes))):
        size = np.maximum(sizes[dim], 1)
        carried[dim - 1], carried[dim] = carried[dim - 1] + carried[dim] // size, carried[dim] % size
    return carried


def _active(m: Machine, mask: Lanes) -> Array:
    return m.known(mask, "a mask").view(bool)


@meaning("vector.load")
def load(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[0], checked=False)
    steps, shape = grid(_outer_shape(spec.result, access)), shape_of(spec.result)

    def run(m: Machine, view: View, *at: Lanes) -> Lanes:
        indices = _moved(access.start(m, view, at), steps)
        if not m.latitude and isinstance(view.aligned, Lanes):
            start, size = extent(m, view.aligned)
            past = (start + element_offsets(view, indices, access.element) >= size) & (size >= 0)
            # The op's documentation leaves it to the target whether this works, and the lanes' values open.
            if m.running(past).any() and m.reading("load-past-end") == "allowed":
                inside, m.read_unwritten = access.read(m, view, indices, ~past), True
                beyond = junk(width_of(spec.result), byte=m.setup.scenario.unwritten)
                return expanded(merge(access.per_lane(past), beyond, inside), shape)
        return expanded(access.read(m, view, indices), shape)

    return run


@meaning("vector.store")
def store(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[1], checked=False)
    steps = grid(_outer_shape(spec.operands[0], access))
    return lambda m, value, view, *at: access.write(m, view, _moved(access.start(m, view, at), steps), value)


def _stepping(spec: Spec) -> Callable[[Machine, Array, Lanes], list[Array]]:
    """How far each lane of a masked op is from the start, given the mask and the operand before it."""
    steps = grid(shape_of(spec.operands[-1]))
    if spec.name in ("vector.gather", "vector.scatter"):
        width = width_of(spec.operands[-3])
        return lambda m, mask, lanes: [signed(m.known(lanes, "an index", mask), width).astype(np.int64)]
    if spec.name in ("vector.expandload", "vector.compressstore"):
        return lambda m, mask, _: [*steps[:-1], np.cumsum(mask, axis=-2) - mask]
    return lambda m, mask, _: steps


def _masked_access(spec: Spec) -> tuple[Access, Callable[..., tuple[list[Array], Array]]]:
    """The access of a masked op.

    It comes with a function from the operands and the mask to each lane's indices and the active lanes.
    """
    scattered = spec.name in ("vector.gather", "vector.scatter")
    # Upstream makes gathers, and folds views into masked accesses, whose lanes run on past a row.
    access = Access.of(spec, spec.operands[0], checked=False)
    stepping, has_layout = _stepping(spec), memref_type(spec.operands[0]).layout is not None
    spec.ignore("amdgpu.buffer_maskedload_needs_mask")
    if shape_of(access.element):
        raise Unsupported(f"{spec.name} on a memref of vectors")

    def locate(m: Machine, view: View, operands: Sequence[Lanes], outer: Lanes | None) -> tuple[list[Array], Array]:
        mask, at = _active(m, operands[-2]), operands[: len(view.sizes)]
        if outer:
            mask = mask & _active(m, outer)
        # A gather's alignment is each lane's, as in LLVM. Its text could mean the start's, so a source needs both.
        start = numbers(m, at) if scattered and not m.latitude else access.start(m, view, at)
        indices = _moved(start, stepping(m, mask, operands[len(operands) - 3]))
        if scattered and has_layout and not m.latitude:
            indices = _carried_into_rows(indices, numbers(m, view.sizes, "a size"))
        if scattered:
            require_aligned(m, view, indices, access.element, access.alignment, mask)
        return indices, mask

    return access, locate


@meaning("vector.maskedload", "vector.expandload", "vector.gather")
def masked_load(spec: Spec) -> Kernel:
    access, locate = _masked_access(spec)

    def run(m: Machine, view: View, *operands: Lanes) -> Lanes:
        outer = enclosing_mask(m)
        indices, mask = locate(m, view, operands, outer)
        result: Lanes = merge(mask, access.read(m, view, indices, mask), operands[-1])
        return m.allow(result, outer.bits == 0) if outer else result

    return run


def repeats(index: Array, mask: Array) -> Array:
    """Whether two active lanes have one index. Inactive lanes get negative indices of their own."""
    index, mask = (a.reshape(-1, a.shape[-1]) for a in (index, mask))
    ordered = np.sort(np.where(mask, index, ~grid(index.shape[:1])[0]), axis=0)
    return as_array(ordered[1:] == ordered[:-1])


@meaning("vector.maskedstore", "vector.compressstore", "vector.scatter")
def masked_store(spec: Spec) -> Kernel:
    access, locate = _masked_access(spec)

    def run(m: Machine, view: View, *operands: Lanes) -> None:
        indices, mask = locate(m, view, operands, enclosing_mask(m))
        if m.latitude and spec.name == "vector.scatter":
            m.undefined_if(repeats(indices[-1], mask), "a scatter with duplicate indices")
        access.write(m, view, indices, operands[-1], mask)

    return run


class Transfer:
    """What `transfer_read` and `transfer_write` share. `shape` has the vector's axes that step through the base."""

    def __init__(self, spec: Spec, shape: tuple[int, ...]) -> None:
        results = spec.attr("permutation_map", AffineMap).results
        in_bounds = spec.integers("in_bounds") if spec.get("in_bounds") else (0,) * len(shape)
        # The memref dimension of each vector axis that is not a broadcast.
        dims = {axis: result.position for axis, result in enumerate(results) if isinstance(result, AffineVar)}
        self.steps = {dims[axis]: step for axis, step in enumerate(grid(shape)) if axis in dims}
        self.padded = [dim for axis, dim in dims.items() if not in_bounds[axis]]
        # A mask has the memref's order of dimensions, and no broadcast ones.
        self.mask_order = [sorted(self.steps).index(dim) for dim in self.steps] or [0]
        self.mask_shape = [size if axis in dims else 1 for axis, size in enumerate(shape)]

    def locate(
        self,
        m: Machine,
        start: Sequence[Array],
        sizes: Sequence[Lanes],
        masks: Sequence[Lanes | None],
        bounded: bool = True,
    ) -> tuple[list[Array], Array | None]:
        """Each lane's indices, and the lanes that reach the base. An AMD buffer is not `bounded` by its sizes."""
        indices = list(start)
        for dim, index in enumerate(indices):
            if m.latitude:
                limit = sizes[dim] if bounded and dim not in self.steps else _TRANSFER_INDEX_LIMIT
                padded = dim in self.padded and m.permits("transfer-below-zero", "padded")
                m.undefined_if(
                    outside(np.abs(index) if padded else index, limit), "a transfer that starts out of bounds"
                )
            if dim in self.steps:
                indices[dim] = index + self.steps[dim]
        conditions = [~outside(indices[dim], sizes[dim]) for dim in self.padded]
        conditions += [self.by_vector_axes(_active(m, mask)) for mask in masks if mask]
        active = None
        for condition in conditions:
            active = condition if active is None else active & condition
        return indices, active

    def by_vector_axes(self, mask: Array) -> Array:
        ordered = mask.transpose(*self.mask_order, -1) if mask.ndim > 2 else mask
        return ordered.reshape(*self.mask_shape, mask.shape[-1])


@meaning("vector.transfer_read")
def transfer_read(spec: Spec) -> Kernel:
    access, shape = Access.of(spec, spec.operands[0]), shape_of(spec.result)
    transfer = Transfer(spec, _outer_shape(spec.result, access))
    _, at, padding, mask = spec.segments()

    def run(m: Machine, *operands: Runtime) -> Lanes:
        outer = enclosing_mask(m)
        view = of_kind(View, operands[0])
        start, masks = access.start(m, view, all_lanes(operands[at])), [*all_lanes(operands[mask]), outer]
        indices, active = transfer.locate(m, start, view.sizes, masks, isinstance(view.aligned, Lanes))
        value = access.read(m, view, indices, active)
        if active is not None:
            value = merge(access.per_lane(active), value, of_kind(Lanes, operands[padding.start]))
        value = expanded(value, shape)
        return m.allow(value, transfer.by_vector_axes(outer.bits == 0)) if outer else value

    return run


@meaning("vector.transfer_write")
def transfer_write(spec: Spec) -> Kernel:
    access = Access.of(spec, spec.operands[1])
    transfer = Transfer(spec, _outer_shape(spec.operands[0], access))
    _, _, at, mask = spec.segments()

    def run(m: Machine, *operands: Runtime) -> None:
        view, masks = of_kind(View, operands[1]), [*all_lanes(operands[mask]), enclosing_mask(m)]
        start = access.start(m, view, all_lanes(operands[at]))
        indices, active = transfer.locate(m, start, view.sizes, masks, isinstance(view.aligned, Lanes))
        access.write(m, view, indices, of_kind(Lanes, operands[0]), active)

    return run


@meaning("vector.type_cast")
def type_cast(spec: Spec) -> Kernel:
    old, new = memref_type(spec.operands[0]), memref_type(spec.result)
    # LLVM pads each row of a vector to a power of two.
    if len({math.prod(size or 0 for size in t.shape) * size_of(t.element) for t in (old, new)}) > 1:
        raise Unsupported(f"a vector.type_cast between the different layouts of {old} and {new}")
    sizes = [np.full(1, size) for size in new.shape]
    return lambda m, view: contiguous(view.allocated, view.aligned, sizes)
