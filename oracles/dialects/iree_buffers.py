"""The buffers of an IREE dispatch: views of its bindings, and tensors that are loaded from and stored to them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.dispatch import LOAD, STORE, DispatchTensor, dispatch_tensor
from mxfuzz.compiler.ir.types import MemRefType, Type, element_of
from mxfuzz.oracles.dialects.linalg_operands import Operand, load_all, with_destinations
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.dialects.tensor_slices import Slice, slice_indices
from mxfuzz.oracles.machine.access import Access, memref_type, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.folding import Folding
from mxfuzz.oracles.machine.memory import View, buffer_at, grid, lane_offsets, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.tensors import (
    Undefined,
    expanded,
    for_each_shape,
    require_size,
    reshaped,
    shape,
    tensor_type,
)
from mxfuzz.oracles.machine.values import Array, DynamicTensor, Lanes, Runtime, Unsupported, full, of_kind
from mxfuzz.oracles.machine.views import index_lanes, row_major

# On a source's load, where the target is bufferized. It may then compute in the memory that it loaded from.
MAY_BE_OVERWRITTEN = "mxfuzz.may_be_overwritten"
_ALL = np.ones(1, bool)


def dispatch_type(type_: Type) -> DispatchTensor:
    if (found := dispatch_tensor(type_)) is None:
        raise Unsupported(f"the type {type_}")
    return found


def as_memref(type_: Type) -> MemRefType:
    """A memref, or the one that a dispatch tensor is at run time."""
    found = dispatch_tensor(type_)
    return MemRefType(found.tensor.shape, found.tensor.element) if found else memref_type(type_)


@meaning("mxfuzz.view")
def view_of_binding(spec: Spec) -> Kernel:
    """A view of a flat buffer, given its offset in bytes and its dynamic sizes.

    The buffer stands for one of `elements` elements, and is folded if it is smaller.
    """
    flat, type_ = memref_type(spec.operands[0]), memref_type(spec.result)
    total, alignment = spec.integer("elements") * size_of(flat.element), spec.integer("alignment")
    pitch, width = size_of(type_.element), width_of(type_)
    # An offset counts sub-byte elements as packed, but memory gives each a byte.
    bits = width if width in (2, 4) else 8 * pitch
    stated = type_.layout.strides if type_.layout else (None,) * len(type_.shape)

    def run(m: Machine, binding: View, offset: Lanes, *given: Lanes) -> View:
        buffer, sizes, (start,) = buffer_at(m, binding.aligned), filled(m, type_.shape, given), numbers(m, [offset])
        if total > (window := (flat.shape[0] or 0) * size_of(flat.element)) and not buffer.folding:
            buffer.folding, buffer.size = Folding(window, buffer.rows, buffer.data.size), np.array([total])
        m.punned |= element_of(type_.element) is not flat.element
        strides = [step if n is None else np.array([n]) for n, step in zip(stated, row_major(sizes), strict=True)]
        first = start * 8 // bits
        if m.latitude:
            # In floats, which do not wrap.
            last = first + sum((size - 1.0) * stride for size, stride in zip(sizes, strides, strict=True))
            outside = (start < 0) | (start > total) | ((last + 1) * pitch > total)
            outside = outside | (math.prod(sizes, start=np.ones(1)) * pitch > total)
            m.undefined_if(sum((size < 0 for size in sizes), outside), "a subspan past the end of its binding")
            m.undefined_if((start % alignment != 0) | (start * 8 % bits != 0), "a misaligned subspan")
        own = first if type_.strided.offset is None else np.array([type_.strided.offset])
        aligned = of_kind(Lanes, binding.aligned).bits + ((first - own) * pitch).view(np.uint64)
        return View(binding.allocated, Lanes(aligned), index_lanes([own])[0], index_lanes(sizes), index_lanes(strides))

    return run


def slice_of(m: Machine, region: Slice, view: View, operands: Sequence[Runtime]) -> list[list[Array]]:
    """The offsets, sizes and strides of a load or store."""
    return region.resolve(m, DynamicTensor(full(0, 8), view.sizes), operands)


def _read(m: Machine, access: Access, view: View, indices: Sequence[Array], sizes: Sequence[int], lent: bool) -> Lanes:
    contents = expanded(access.read(m, view, indices), sizes)
    if lent:
        access.write(m, view, indices, m.allow(contents, _ALL))
    return contents


@meaning(LOAD)
def load(spec: Spec) -> Kernel:
    """What a `writeonly` tensor held before is unspecified."""
    kind, whole = dispatch_type(spec.operands[0])
    region, access = Slice(spec, tensor_type(spec.result)), Access(whole.element, lane_offsets(whole.element))
    lent = spec.has(MAY_BE_OVERWRITTEN) and kind == "readwrite"

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        view = of_kind(View, operands[0])
        offsets, sizes, strides = slice_of(m, region, view, operands)

        def compute(_: list[Runtime], known: list[int]) -> list[Lanes]:
            require_size(m, known)
            part = _read(m, access, view, slice_indices(offsets, known, strides), known, lent)
            return [reshaped(m.allow(part, _ALL & (kind == "writeonly")), region.part_shape(known))]

        return for_each_shape(m, (), sizes, spec.results, compute)

    return run


@meaning(STORE)
def store(spec: Spec) -> Kernel:
    whole = dispatch_type(spec.operands[1]).tensor
    region, access = Slice(spec, tensor_type(spec.operands[0])), Access(whole.element, lane_offsets(whole.element))

    def run(m: Machine, *operands: Runtime) -> None:
        view = of_kind(View, operands[1])
        offsets, sizes, strides = slice_of(m, region, view, operands)

        def compute(given: list[Runtime], known: list[int]) -> list[Lanes]:
            if shape(part := of_kind(Lanes, given[0])) != region.part_shape(known):
                raise Undefined("a slice of another size than the tensor that is stored")
            access.write(m, view, slice_indices(offsets, known, strides), reshaped(part, known))
            return []

        for_each_shape(m, operands[:1], sizes, (), compute)

    return run


@meaning("iree_codegen.load_from_buffer")
def load_from_buffer(spec: Spec) -> Kernel:
    tensor_type(spec.result)
    access, lent = Access.of(spec, spec.operands[0]), spec.has(MAY_BE_OVERWRITTEN)

    def run(m: Machine, view: View) -> list[Runtime]:
        def compute(_: list[Runtime], sizes: list[int]) -> list[Lanes]:
            require_size(m, sizes)
            return [_read(m, access, view, grid(sizes), sizes, lent)]

        return for_each_shape(m, (), numbers(m, view.sizes, "a size"), spec.results, compute)

    return run


@meaning("iree_codegen.store_to_buffer")
def store_to_buffer(spec: Spec) -> Kernel:
    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        value, buffer = operands
        if value.shape != buffer.shape:
            raise Undefined("a buffer of another size than the tensor that is stored")
        buffer.store_all(m, load_all(m, value))

    return with_destinations(spec, slice(1, 2), compute)
