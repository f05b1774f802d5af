"""Ops on tensors past the limits. Each makes a `LazyTensor`, and only the elements that a sample needs are computed.

Undefined behaviour in the other elements goes unseen. An op with no rule here computes its operands whole, if it can.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import Dense
from mxfuzz.compiler.ir.dispatch import LOAD, STORE
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.linalg import iteration_space
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import element_of
from mxfuzz.oracles.dialects import iree_hints, on_demand_linalg, on_demand_relayout
from mxfuzz.oracles.dialects.iree_buffers import dispatch_type, slice_of
from mxfuzz.oracles.dialects.memref_views import filled
from mxfuzz.oracles.dialects.tensor_slices import Slice
from mxfuzz.oracles.dialects.unknown_calls import mixed
from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.access import Access, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.lazy import LazyTensor, common_sizes, delinear, lanes_of, lazy, linear
from mxfuzz.oracles.machine.memory import View, buffer_at, element_offsets, extent, grid, lane_offsets, size_of
from mxfuzz.oracles.machine.registry import (
    MEANINGS,
    ON_DEMAND,
    Kernel,
    Results,
    Spec,
    as_list,
    kernel_of,
    meaning,
    overload,
    width_of,
)
from mxfuzz.oracles.machine.tensors import Undefined, as_type, expanded, inside, take, tensor_type, undefined_elements
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    DynamicTensor,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    full,
    merge,
    of_kind,
)

_RULES: dict[str, Callable[[Spec], Kernel]] = {
    **dict.fromkeys(("linalg.pack", "tensor.pack"), on_demand_relayout.pack),
    **dict.fromkeys(("linalg.unpack", "tensor.unpack"), on_demand_relayout.unpack),
    "linalg.softmax": on_demand_relayout.softmax,
}
# These only pass their tensors on.
_PASSING = (
    *("scf.for", "scf.if", "scf.while", "scf.yield", "scf.condition", "scf.execute_region", "func.call"),
    *("util.call", "util.optimization_barrier", "flow.dispatch.region", "flow.return"),
)


def _rule(*names: str) -> Callable[[Callable[[Spec], Kernel]], Callable[[Spec], Kernel]]:
    def bind(rule: Callable[[Spec], Kernel]) -> Callable[[Spec], Kernel]:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return bind


def _filled_with(sizes: Sequence[int], value: Lanes) -> LazyTensor:
    return LazyTensor(sizes, lambda _: value)


def _as_sized(tensor: LazyTensor) -> DynamicTensor:
    """For code that only asks for the sizes."""
    return DynamicTensor(full(0, 8), tuple(full(size, 64) for size in tensor.shape))


def _whole_operands(spec: Spec) -> Kernel:
    plain = {name: value for name, value in spec.form.attrs.items() if name != ON_DEMAND}
    try:
        kernel = kernel_of(Form.of(spec.name, spec.operands, spec.results, plain, spec.form.discardable))
    except Unsupported as error:
        raise Unsupported(f"{spec.name} among tensors past the limits: {error}") from error
    spec.ignore(*plain)

    def run(m: Machine, *operands: Runtime) -> Results:
        if any(ON_DEMAND in op.attrs for op in m.op.walk()):
            raise Unsupported(f"{spec.name} among tensors past the limits")
        pairs = zip(operands, spec.operands, strict=True)
        return kernel(m, *(as_type(v.whole(m), type_) if isinstance(v, LazyTensor) else v for v, type_ in pairs))

    return run


@overload(lambda form: ON_DEMAND in form.attrs, first=True)
def on_demand(spec: Spec) -> Kernel:
    spec.ignore(ON_DEMAND, *(spec.form.discardable if spec.name.startswith("linalg.") else ()))
    record, own = record_of(spec.form), MEANINGS[spec.name]
    if spec.name in _PASSING or record.returns or own is iree_hints.hint:
        return own(spec)
    rule = _structured if record.structured else _elementwise if record.elementwise else _RULES.get(spec.name)
    kernel = (own if spec.name.startswith("mxfuzz.") and spec.name != "mxfuzz.call" else rule or _whole_operands)(spec)

    def run(m: Machine, *operands: Runtime) -> Results:
        try:
            if m.running().any():
                return kernel(m, *operands)
        except Undefined as error:
            m.undefined_if(m.running(), str(error))
        # No input is left, but later ops still need operands.
        shapes = ([size or 1 for size in getattr(type_, "shape", ())] for type_ in spec.results)
        return [undefined_elements(type_, sizes) for type_, sizes in zip(spec.results, shapes, strict=True)]

    return run


def _structured(spec: Spec) -> Kernel:
    if (space := iteration_space(spec.form)) is None:
        raise Unsupported(f"{spec.name} without indexing maps that fit its operands")
    MEANINGS[spec.name](spec)
    return lambda m, *operands: [*on_demand_linalg.structured(m, space, [lazy(m, value) for value in operands])]


def _elementwise(spec: Spec) -> Kernel:
    attrs = {name: value for name, value in spec.form.attrs.items() if name != ON_DEMAND}
    kernel = kernel_of(Form.of(spec.name, map(element_of, spec.operands), map(element_of, spec.results), attrs))
    spec.ignore(*attrs)

    def run(m: Machine, *operands: Runtime) -> list[Runtime]:
        tensors = [lazy(m, value) for value in operands]
        if len({tensor.shape for tensor in tensors if tensor.shape}) > 1:
            raise Undefined("an elementwise op on tensors of different sizes")

        def result(position: int) -> LazyTensor:
            def compute(at: Sequence[Array]) -> Lanes:
                given = [expanded(tensor.at(m, at if tensor.shape else ()), lanes_of(at)) for tensor in tensors]
                return of_kind(Lanes, as_list(kernel(m, *given))[position])

            return LazyTensor(tensors[-1].shape, compute)

        return list(map(result, range(len(spec.results))))

    return run


@_rule("arith.constant")
def _constant(spec: Spec) -> Kernel:
    value = spec.get("value")
    if not isinstance(value, Dense) or len(value.bits) != 1:
        return _whole_operands(spec)
    sizes = [size or 0 for size in tensor_type(spec.result).shape]
    return lambda m: _filled_with(sizes, full(value.bits[0], width_of(spec.result)))


@_rule("tensor.empty", "flow.tensor.empty")
def _empty(spec: Spec) -> Kernel:
    shape, poison = tensor_type(spec.result).shape, undefined_elements(spec.result, ())
    return lambda m, *sizes: _filled_with(common_sizes(m, filled(m, shape, sizes)), poison)


@_rule("tensor.dim")
def _dim(spec: Spec) -> Kernel:
    kernel = MEANINGS[spec.name](spec)
    return lambda m, tensor, index: kernel(m, _as_sized(lazy(m, tensor)), index)


@_rule("tensor.extract")
def _extract(spec: Spec) -> Kernel:
    def run(m: Machine, value: Runtime, *given: Lanes) -> Lanes:
        tensor, indices = lazy(m, value), numbers(m, given)
        m.undefined_if(~inside(indices, tensor.shape), "an index out of bounds")
        return tensor.at(m, indices)

    return run


@_rule("flow.tensor.reshape")
def _reshape(spec: Spec) -> Kernel:
    shape, given = tensor_type(spec.result).shape, spec.segments()[2]
    return lambda m, *operands: _reshaped(
        m, lazy(m, operands[0]), common_sizes(m, filled(m, shape, all_lanes(operands[given])))
    )


def _reshaped(m: Machine, tensor: LazyTensor, sizes: Sequence[int]) -> LazyTensor:
    if math.prod(sizes) != math.prod(tensor.shape):
        raise Undefined("a reshape to another size")
    if tuple(sizes) == tensor.shape:
        return tensor
    return LazyTensor(sizes, lambda at: tensor.at(m, delinear(linear(at, sizes), tensor.shape)))


@_rule("tensor.cast")
def _cast(spec: Spec) -> Kernel:
    stated = tensor_type(spec.result).shape

    def run(m: Machine, value: Runtime) -> LazyTensor:
        tensor = lazy(m, value)
        if any(size not in (None, found) for size, found in zip(stated, tensor.shape, strict=True)):
            raise Undefined("a tensor that contradicts its type")
        return tensor

    return run


@_rule("tensor.collapse_shape")
def _collapse_shape(spec: Spec) -> Kernel:
    groups = [[number.bits for number in group] for group in spec.attr("reassociation", tuple)]

    def run(m: Machine, value: Runtime) -> LazyTensor:
        tensor = lazy(m, value)
        return _reshaped(m, tensor, [math.prod(tensor.shape[dim] for dim in group) for group in groups])

    return run


@_rule("tensor.expand_shape")
def _expand_shape(spec: Spec) -> Kernel:
    static = spec.integers("static_output_shape")
    spec.ignore("reassociation")
    return lambda m, tensor, *sizes: _reshaped(m, lazy(m, tensor), common_sizes(m, filled(m, static, sizes)))


def _part(m: Machine, whole: LazyTensor, region: Slice, lists: list[list[Array]]) -> LazyTensor:
    offsets, sizes, strides = lists[0], common_sizes(m, lists[1]), lists[2]

    def compute(at: Sequence[Array]) -> Lanes:
        indices = [offset + index * stride for offset, index, stride in zip(offsets, at, strides, strict=True)]
        return whole.at(m, indices).mark(~inside(indices, whole.shape), POISON)

    return _reshaped(m, LazyTensor(sizes, compute), region.part_shape(sizes))


def _within(at: Sequence[Array], lists: list[list[Array]]) -> tuple[list[Array], Array]:
    """From indices into a whole tensor: those into a slice of it, and the lanes that are in the slice."""
    pairs = [np.divmod(i - offset, stride + (stride == 0)) for i, offset, _, stride in zip(at, *lists, strict=True)]
    indices, within = [index for index, _ in pairs], inside([index for index, _ in pairs], lists[1])
    for _, remainder in pairs:
        within = within & (remainder == 0)
    return indices, within


def _inserted(m: Machine, value: Runtime, region: Slice, sizes: Sequence[Array]) -> LazyTensor:
    """The tensor, with the unit dimensions that the slice has."""
    part, known = lazy(m, value), common_sizes(m, sizes)
    if part.shape != region.part_shape(known):
        raise Undefined("a slice of another size than the tensor that is inserted")
    return _reshaped(m, part, known)


def _either(where: Array, at: Sequence[Array], first: Callable[[], Lanes], second: Callable[[], Lanes]) -> Lanes:
    if where.all() or not where.any():
        return first() if where.all() else second()
    lanes = lanes_of([where, *at])
    return merge(where, expanded(first(), lanes), expanded(second(), lanes))


@_rule("tensor.extract_slice")
def _extract_slice(spec: Spec) -> Kernel:
    region = Slice(spec, tensor_type(spec.result))

    def run(m: Machine, *operands: Runtime) -> LazyTensor:
        whole = lazy(m, operands[0])
        return _part(m, whole, region, region.resolve(m, _as_sized(whole), operands))

    return run


@_rule("tensor.insert_slice")
def _insert_slice(spec: Spec) -> Kernel:
    region = Slice(spec, tensor_type(spec.operands[0]))

    def run(m: Machine, *operands: Runtime) -> LazyTensor:
        whole = lazy(m, operands[1])
        lists = region.resolve(m, _as_sized(whole), operands)
        part = _inserted(m, operands[0], region, lists[1])
        # A sample would mostly miss the part, and pass on elements that nothing computed.
        if m.latitude and m.running().any() and 4 * math.prod(part.shape) < math.prod(whole.shape):
            raise Unsupported("an update of a small part of a tensor, among tensors past the limits")

        def compute(at: Sequence[Array]) -> Lanes:
            indices, within = _within(at, lists)
            return _either(within, at, lambda: part.at(m, indices), lambda: whole.at(m, at))

        return LazyTensor(whole.shape, compute)

    return run


@_rule("tensor.pad")
def _pad(spec: Spec) -> Kernel:
    static = (*spec.integers("static_low"), *spec.integers("static_high"))
    spec.ignore("nofold", "operandSegmentSizes")

    def run(m: Machine, value: Runtime, *given: Lanes) -> LazyTensor:
        tensor, amounts, block = lazy(m, value), common_sizes(m, filled(m, static, given)), m.op.regions[0][0]
        body, _ = on_demand_linalg.deferred(m, block, block.ops[-1].operands)
        low, high = amounts[: len(tensor.shape)], amounts[len(tensor.shape) :]

        def compute(at: Sequence[Array]) -> Lanes:
            inner = [index - before for index, before in zip(at, low, strict=True)]
            arguments = [Lanes(index.view(np.uint64)) for index in at]
            within = inside(inner, tensor.shape)
            return _either(within, at, lambda: tensor.at(m, inner), lambda: body(lanes_of(at), arguments, ())[0])

        return LazyTensor(list(map(sum, zip(low, tensor.shape, high, strict=True))), compute)

    return run


@_rule(LOAD)
def _load(spec: Spec) -> Kernel:
    kind, whole = dispatch_type(spec.operands[0])
    region, pitch = Slice(spec, tensor_type(spec.result)), size_of(whole.element)

    def run(m: Machine, *operands: Runtime) -> LazyTensor:
        view = of_kind(View, operands[0])
        buffer = buffer_at(m, view.aligned)
        if (STORE, buffer) in m.state and kind != "writeonly":
            raise Unsupported("a load after a store to the same binding, among tensors past the limits")
        count = (buffer.folding.window if buffer.folding else int(buffer.size.max())) // pitch
        contents = memory.read(m, memory.start_of(buffer), grid([count])[0] * pitch, width_of(whole))
        contents, start = m.allow(contents, np.full(1, kind == "writeonly")), extent(m, of_kind(Lanes, view.aligned))[0]

        def compute(at: Sequence[Array]) -> Lanes:
            return take(contents, [(start + element_offsets(view, at, whole.element)) // pitch % max(count, 1)])

        tensor = LazyTensor(common_sizes(m, numbers(m, view.sizes)), compute)
        return _part(m, tensor, region, slice_of(m, region, view, operands))

    return run


@_rule(STORE)
def _store(spec: Spec) -> Kernel:
    """Stores only those sampled elements of the binding that lie in the slice."""
    whole = dispatch_type(spec.operands[1]).tensor
    region, access = Slice(spec, tensor_type(spec.operands[0])), Access(whole.element, lane_offsets(whole.element))

    def run(m: Machine, *operands: Runtime) -> None:
        view = of_kind(View, operands[1])
        lists = slice_of(m, region, view, operands)
        part, at = _inserted(m, operands[0], region, lists[1]), _samples(m, common_sizes(m, numbers(m, view.sizes)))
        m.state[STORE, buffer_at(m, view.aligned)] = True
        indices, within = _within(at, lists)
        if m.running(within).any():
            access.write(m, view, at, _computed(m, part, indices), within)

    return run


@meaning("mxfuzz.repeat")
def repeat(spec: Spec) -> Kernel:
    """A large tensor from a small one, which has its dynamic dimensions and then one for all the static ones."""
    shape, period = tensor_type(spec.result).shape, tensor_type(spec.operands[0]).shape[-1] or 1
    static = [dim for dim, size in enumerate(shape) if size is not None]

    def run(m: Machine, value: Runtime, *given: Lanes) -> LazyTensor:
        small, sizes = lazy(m, value), common_sizes(m, filled(m, shape, given))

        def compute(at: Sequence[Array]) -> Lanes:
            position = linear([at[dim] for dim in static], [sizes[dim] for dim in static]) % period
            return small.at(m, [*(index for dim, index in enumerate(at) if dim not in static), position])

        return LazyTensor(sizes, compute)

    return run


@meaning("mxfuzz.choose_samples")
def choose_samples(spec: Spec) -> Kernel:
    count = spec.integer("count")

    def run(m: Machine, seed: Lanes) -> None:
        m.state[choose_samples] = mixed(mixed(seed.bits.astype(np.uint64)) + np.arange(count, dtype=np.uint64)[:, None])

    return run


def _samples(m: Machine, sizes: Sequence[int]) -> list[Array]:
    """The indices of the sampled elements. They depend only on the number of elements, so a reshape keeps them."""
    total = max(math.prod(sizes), 1)
    positions = (mixed(m.state[choose_samples] + np.uint64(total)) % np.uint64(total)).astype(np.int64)
    # Faults of tiling and padding show at the end.
    positions[0] = total - 1
    return delinear(positions, sizes)


def _computed(m: Machine, tensor: LazyTensor, indices: Sequence[Array]) -> Lanes:
    """A target may compute other elements than its source, in which the source would be undefined too."""
    before = m.undefined
    elements = tensor.at(m, indices)
    if not m.latitude and m.undefined is not before:
        raise Unsupported(f"undefined behaviour among tensors past the limits: {m.reasons[-1][0]}")
    return elements


@meaning("mxfuzz.sample")
def sample(spec: Spec) -> Kernel:
    lanes = [size or 0 for size in tensor_type(spec.result).shape]

    def run(m: Machine, value: Runtime) -> Lanes:
        if 0 in (tensor := lazy(m, value)).shape:
            return undefined_elements(spec.result, lanes)
        return expanded(_computed(m, tensor, _samples(m, tensor.shape)), lanes)

    return run
