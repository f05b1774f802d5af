"""The `tensor` ops that make, measure and reshape tensors, and elementwise ops on tensors of dynamic shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import I1, TensorType, element_of, is_unranked, shape_of
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.dialects.tensor_bodies import body_of
from mxfuzz.oracles.machine import tensors
from mxfuzz.oracles.machine.access import numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, as_list, kernel_of, meaning, overload, width_of
from mxfuzz.oracles.machine.tensors import (
    Undefined,
    elements_of,
    expanded,
    for_each_shape,
    require_size,
    reshaped,
    shape,
    sizes_of,
    tensor_type,
    undefined_elements,
)
from mxfuzz.oracles.machine.values import Array, Lanes, Runtime, all_lanes, combine, full, signed


def one_tensor(
    m: Machine,
    spec: Spec,
    operands: Sequence[Runtime],
    sizes: Sequence[Array],
    compute: Callable[[list[Lanes], list[int]], Lanes],
) -> list[Runtime]:
    """`for_each_shape`, for an op on tensors and scalars that has one result."""
    return for_each_shape(m, operands, sizes, spec.results, lambda given, known: [compute(all_lanes(given), known)])


def _is_dynamic_elementwise(form: Form) -> bool:
    dynamic = any(isinstance(type_, TensorType) and not type_.is_static for type_ in (*form.operands, *form.results))
    chooses_whole_tensor = form.name == "arith.select" and form.operands[0] is I1
    return dynamic and record_of(form).elementwise and not chooses_whole_tensor


def _elementwise(spec: Spec, name: str) -> Kernel:
    spec.ignore(*spec.form.attrs)
    kernel = kernel_of(Form.of(name, map(element_of, spec.operands), map(element_of, spec.results), spec.form.attrs))

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        def compute(exact: list[Runtime], _: list[int]) -> list[Lanes]:
            if len(set(map(shape, all_lanes(exact)))) > 1:
                raise Undefined("an elementwise op on tensors of different sizes")
            return all_lanes(as_list(kernel(m, *exact)))

        return for_each_shape(m, operands, (), spec.results, compute)

    return run


@overload(_is_dynamic_elementwise)
def dynamic_elementwise(spec: Spec) -> Kernel:
    """A tensor of static shape needs nothing special, as it is held like a vector."""
    return _elementwise(spec, spec.name)


@meaning("tensor.bitcast")
def bitcast(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    return _elementwise(spec, "arith.bitcast")


def sized(spec: Spec, fill: Callable[..., Lanes], leading: int = 0) -> Kernel:
    """For an op whose dynamic sizes follow `leading` other operands. `fill` gets the machine, the shape and those."""
    type_ = tensor_type(spec.result)

    def run(m: Machine, *operands: Lanes) -> list[Runtime]:
        def compute(given: list[Lanes], sizes: list[int]) -> Lanes:
            require_size(m, sizes)
            return fill(m, sizes, *given)

        return one_tensor(m, spec, operands[:leading], filled(m, type_.shape, operands[leading:]), compute)

    return run


@meaning("tensor.empty")
def empty(spec: Spec) -> Kernel:
    return sized(spec, lambda m, sizes: undefined_elements(spec.result, sizes))


@meaning("tensor.splat")
def splat(spec: Spec) -> Kernel:
    return sized(spec, lambda m, sizes, value: expanded(value, sizes), leading=1)


@meaning("tensor.generate")
def generate(spec: Spec) -> Kernel:
    def fill(m: Machine, sizes: list[int]) -> Lanes:
        if not (count := math.prod(sizes)):
            return undefined_elements(spec.result, sizes)
        indices = np.indices(sizes, np.int64).reshape(len(sizes), count, 1)
        return reshaped(body_of(m, m.op).at_indices(m, list(indices), count), sizes)

    return sized(spec, fill)


@meaning("tensor.from_elements")
def from_elements(spec: Spec) -> Kernel:
    sizes = shape_of(tensor_type(spec.result))
    none = None if spec.operands else undefined_elements(spec.result, sizes)
    return lambda m, *elements: none or reshaped(combine(np.stack, elements), sizes)


@meaning("tensor.extract")
def extract(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    return lambda m, tensor, *at: _like(tensors.read(m, tensor, numbers(m, at)), at)


def _like(element: Lanes, indices: Sequence[Lanes]) -> Lanes:
    """In a `linalg` body some of the indices have a lane for each point."""
    return expanded(element, np.broadcast_shapes(*map(shape, indices))) if indices else element


@meaning("tensor.insert")
def insert(spec: Spec) -> Kernel:
    tensor_type(spec.result)
    return lambda m, value, tensor, *at: tensors.write(m, tensor, numbers(m, at), value)


@meaning("tensor.dim")
def dim(spec: Spec) -> Kernel:
    rank = len(tensor_type(spec.operands[0]).shape)

    def run(m: Machine, tensor: Runtime, index: Lanes) -> Lanes:
        chosen = m.known(index, "a dimension")
        m.undefined_if(chosen >= rank, "a dimension past the rank")
        sizes = (size * (chosen == at) for at, size in enumerate(sizes_of(tensor)))
        return Lanes(sum(sizes, np.zeros(1, np.int64)).view(np.uint64))

    return run


@meaning("tensor.rank")
def rank_of(spec: Spec) -> Kernel:
    rank = full(len(tensor_type(spec.operands[0]).shape), 64)
    return lambda m, tensor: rank


@meaning("tensor.cast")
def cast(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    if is_unranked(spec.result):
        return lambda m, tensor: tensor
    tensor_type(spec.result)
    return lambda m, tensor: one_tensor(m, spec, [tensor], (), lambda given, _: given[0])


def _groups(spec: Spec) -> list[slice]:
    groups = [[n.bits for n in group if isinstance(n, Number)] for group in spec.attr("reassociation", tuple)]
    return [slice(group[0], group[-1] + 1) for group in groups]


def to_sizes(given: list[Lanes], sizes: list[int]) -> Lanes:
    if min(sizes, default=0) < 0 or math.prod(sizes) != math.prod(shape(given[0])) or max(sizes, default=0) >> 31:
        raise Undefined("a reshape to another size")
    return reshaped(given[0], sizes)


@meaning("tensor.collapse_shape")
def collapse_shape(spec: Spec) -> Kernel:
    tensor_type(spec.result)
    groups = _groups(spec)

    def compute(given: list[Lanes], _: list[int]) -> Lanes:
        return to_sizes(given, [math.prod(shape(given[0])[group]) for group in groups])

    return lambda m, tensor: one_tensor(m, spec, [tensor], (), compute)


@meaning("tensor.expand_shape")
def expand_shape(spec: Spec) -> Kernel:
    tensor_type(spec.result)
    groups, static = _groups(spec), spec.integers("static_output_shape")

    def compute(given: list[Lanes], sizes: list[int]) -> Lanes:
        if tuple(math.prod(sizes[group]) for group in groups) != shape(given[0]):
            raise Undefined("an expansion to another size")
        return to_sizes(given, sizes)

    return lambda m, tensor, *sizes: one_tensor(m, spec, [tensor], filled(m, static, sizes), compute)


@meaning("tensor.reshape")
def reshape(spec: Spec) -> Kernel:
    tensor_type(spec.operands[0])
    rank, width = len(tensor_type(spec.result).shape), width_of(spec.operands[1])

    def run(m: Machine, tensor: Runtime, sizes: Runtime) -> list[Runtime]:
        given = signed(m.known(elements_of(sizes), "a size"), width).astype(np.int64)
        return one_tensor(m, spec, [tensor], list(given[:rank]), to_sizes)

    return run


@meaning("tensor.concat")
def concat(spec: Spec) -> Kernel:
    tensor_type(spec.result)
    axis = spec.integer("dim")

    def compute(parts: list[Lanes], _: list[int]) -> Lanes:
        if len({shape(part)[:axis] + shape(part)[axis + 1 :] for part in parts}) > 1:
            raise Undefined("a concatenation of tensors of different sizes")
        return combine(lambda arrays: np.concatenate(arrays, axis), parts)

    return lambda m, *parts: one_tensor(m, spec, parts, (), compute)
