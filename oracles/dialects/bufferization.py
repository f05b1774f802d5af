"""The `bufferization` dialect. A tensor never shares memory with a buffer here: each conversion is a copy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.types import MemRefType, TensorType, Type
from mxfuzz.oracles.abi.buffers import layout_for
from mxfuzz.oracles.dialects.linalg_operands import MemRefOperand, Operand, load_all, with_destinations
from mxfuzz.oracles.dialects.tensor import empty, one_tensor
from mxfuzz.oracles.machine import heap
from mxfuzz.oracles.machine.access import Access, memref_type, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, allocate, buffer_at, grid, in_one_buffer, size_of
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.storage import Lifetime
from mxfuzz.oracles.machine.tensors import (
    Undefined,
    elements_of,
    for_each_shape,
    inside,
    require_size,
    shape,
    sizes_of,
    tensor_type,
)
from mxfuzz.oracles.machine.values import Lanes, Runtime, all_lanes, full, of_kind
from mxfuzz.oracles.machine.views import contiguous


@meaning("bufferization.alloc_tensor")
def alloc_tensor(spec: Spec) -> Kernel:
    sizes, copied, _ = spec.segments()
    spec.ignore("memory_space")
    if copied.stop > copied.start:
        return lambda m, *operands: one_tensor(m, spec, operands[copied], (), lambda given, _: given[0])
    allocated = empty(spec)
    return lambda m, *operands: allocated(m, *operands[sizes])


@meaning("bufferization.dealloc_tensor")
def dealloc_tensor(spec: Spec) -> Kernel:
    return lambda m, tensor: None


def _require_restricted(m: Machine, restrict: bool) -> None:
    """`restrict` promises that no other tensor stands for the same memory, which overlapping arguments may break."""
    if restrict and m.setup.scenario.overlap:
        m.undefined_if(np.ones(1, bool), "arguments that overlap though a buffer is marked restrict")


@meaning("bufferization.materialize_in_destination")
def materialize_in_destination(spec: Spec) -> Kernel:
    restrict = spec.has("restrict")
    spec.ignore("writable")

    def compute(m: Machine, operands: list[Operand], _: list[int]) -> None:
        source, destination = operands
        if source.shape != destination.shape:
            raise Undefined("a destination of another size")
        _require_restricted(m, restrict)
        destination.store_all(m, load_all(m, source))

    return with_destinations(spec, slice(1, 2), compute)


def _with_contents(
    m: Machine, view: View, access: Access, compute: Callable[[MemRefOperand], list[Lanes]], results: Sequence[Type]
) -> list[Runtime]:
    def at_one_shape(_: list[Runtime], sizes: list[int]) -> list[Lanes]:
        require_size(m, sizes)
        return compute(MemRefOperand(view, tuple(sizes), access))

    return for_each_shape(m, (), numbers(m, view.sizes, "a size"), results, at_one_shape)


@meaning("bufferization.to_tensor")
def to_tensor(spec: Spec) -> Kernel:
    """Bufferization reads the buffer where the tensor is used, and with `writable` it may also compute in it."""
    access, restrict, writable = Access.of(spec, spec.operands[0]), spec.has("restrict"), spec.has("writable")
    tensor_type(spec.result)

    def run(m: Machine, view: View) -> list[Runtime]:
        def compute(operand: MemRefOperand) -> list[Lanes]:
            contents = load_all(m, operand)
            if m.latitude and writable:
                operand.store_all(m, m.allow(contents, np.ones(1, bool)))
            elif m.latitude:
                buffer_at(m, view.aligned).constant = True
            return [contents]

        _require_restricted(m, restrict)
        return _with_contents(m, view, access, compute, spec.results)

    return run


def _new_buffer(m: Machine, type_: MemRefType, access: Access, tensor: Runtime, lifetime: Lifetime) -> View:
    """A buffer with the elements of a tensor."""
    sizes = sizes_of(tensor)
    room = shape(elements_of(tensor))
    if type_.layout:
        offset, strides = layout_for(type_, room)
        count = offset + 1 + sum(max(size - 1, 0) * stride for size, stride in zip(room, strides, strict=True))
    else:
        count = math.prod(room)
    pointer = allocate(m, np.array([count * size_of(type_.element)]), lifetime=lifetime)
    view = contiguous(pointer, pointer, sizes)
    if type_.layout:
        view = view._replace(offset=full(offset, 64), strides=tuple(full(stride, 64) for stride in strides))
    access.write(m, view, grid(room), elements_of(tensor), inside(grid(room), sizes))
    return view


@meaning("bufferization.to_buffer", "bufferization.to_memref")
def to_buffer(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    type_, access, read_only = memref_type(spec.result), Access.of(spec, spec.result), spec.has("read_only")

    def run(m: Machine, tensor: Runtime) -> View:
        view = _new_buffer(m, type_, access, tensor, "run")
        buffer_at(m, view.aligned).constant = read_only
        return view

    return run


@meaning("bufferization.clone")
def clone(spec: Spec) -> Kernel:
    type_, access = memref_type(spec.result), Access.of(spec, spec.operands[0])
    as_tensor = TensorType(type_.shape, type_.element)

    def run(m: Machine, view: View) -> View:
        (contents,) = _with_contents(m, view, access, lambda operand: [load_all(m, operand)], [as_tensor])
        copy = _new_buffer(m, type_, access, contents, "heap")
        if m.latitude:
            # The op may as well return its operand, so a write to either is undefined.
            buffer_at(m, view.aligned).constant = buffer_at(m, copy.aligned).constant = True
        return copy

    return run


@meaning("bufferization.dealloc")
def dealloc(spec: Spec) -> Kernel:
    """Frees each buffer once if any of its conditions holds, unless it is retained. Then it passes the ownership on."""
    memrefs, conditions, retained = spec.segments()

    def run(m: Machine, *operands: Runtime) -> list[Lanes]:
        given, kept = ([of_kind(Lanes, of_kind(View, v).allocated) for v in operands[at]] for at in (memrefs, retained))
        owned = [m.known(flag, "a condition").view(bool) for flag in all_lanes(operands[conditions])]
        passed_on = [np.zeros(1, bool) for _ in kept]
        for position, (pointer, frees) in enumerate(zip(given, owned, strict=True)):
            for at, other in enumerate(kept):
                passed_on[at] = passed_on[at] | owned[position] & in_one_buffer(pointer, other)
                frees = frees & ~in_one_buffer(pointer, other)
            for other, freed in zip(given[:position], owned, strict=False):
                frees = frees & ~(freed & in_one_buffer(pointer, other))
            with m.only(m.running(frees)):
                heap.free(m, pointer)
        return [Lanes(flag.view(np.uint8)) for flag in passed_on]

    return run
