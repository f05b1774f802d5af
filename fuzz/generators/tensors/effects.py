"""Tensors beside memory: bodies that load and store, tensors that become buffers, and loops of transfers."""

from __future__ import annotations

from mxfuzz.compiler.ir.attributes import UNIT, IntArray, integer
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import INDEX, IntType, MemRefType, Strided, TensorType
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of
from mxfuzz.fuzz.generators.tensors import movement as m
from mxfuzz.fuzz.generators.tensors import named, structured
from mxfuzz.fuzz.generators.tensors import values as v
from mxfuzz.fuzz.generators.tensors.updates import Transfer, accumulated, changed, own_copy

# `addi` among the kinds of `memref.atomic_rmw`.
_ATOMIC_ADD = integer(1)


def _shape(d: Draft) -> tuple[int, ...]:
    return d.once("buffer shape", lambda: tuple(d.between(1, 3) for _ in range(d.pick((1, 1, 2)))))


def _buffer(d: Draft) -> Value:
    """The function's one memref argument. With only one, nothing else can be an alias of it."""
    return d.once("buffer", lambda: d.argument(MemRefType(_shape(d), d.types[0])))


def _tensor(d: Draft) -> Value:
    """Mostly the newest tensor of the buffer's shape."""
    type_ = TensorType(_shape(d), d.types[0])
    return d.recent(lambda other: other is type_) or v.source(d, _shape(d), d.types[0])


def _access(d: Draft, buffer: Value) -> None:
    if d.chance(0.5):
        d.op("memref.store", [d.shared(d.types[0]), buffer, *v.indices(d, buffer)])
    else:
        d.value("memref.load", [buffer, *v.indices(d, buffer)], d.types[0])


def access(d: Draft) -> None:
    _access(d, _buffer(d))


def _then_use(d: Draft, tensor: Value) -> None:
    """Mostly touch the buffer, and then use the tensor. A rewrite that moves its computation there is wrong."""
    d.keep(tensor)
    if d.chance(0.8):
        access(d)
    if d.chance(0.5):
        m.extract(d, tensor)
    elif d.chance(0.7):
        d.pool += structured.build(d, structured.elementwise(d, tensor))


def generate_from_buffer(d: Draft) -> None:
    buffer, shape = _buffer(d), _shape(d)
    with d.inside(*[INDEX] * len(shape)) as body:
        d.op("tensor.yield", [d.value("memref.load", [buffer, *body.args], d.types[0])])
    _then_use(d, d.add(make_op("tensor.generate", [], [TensorType(shape, d.types[0])], regions=[[body]])).results[0])


def _add_effect(d: Draft, op: Op) -> None:
    """Let a body load, store or add to the cell of its own point, so that no order of the points matters."""
    buffer, body = _buffer(d), op.regions[0][0]
    result, kind = body.ops[-1].operands[0], d.between(0, 2)
    with d.inside() as added:
        cell = [d.value("linalg.index", [], INDEX, dim=integer(dim)) for dim in range(len(_shape(d)))]
        if kind == 0:
            d.op("memref.store", [result, buffer, *cell])
        elif kind == 1 and isinstance(result.type, IntType) and result.type.width >= 8:
            result = d.value("memref.atomic_rmw", [result, buffer, *cell], result.type, kind=_ATOMIC_ADD)
        else:
            result = accumulated(d, result, d.value("memref.load", [buffer, *cell], result.type))
    body.ops[-1:] = [*added.ops, make_op("linalg.yield", [result])]


def body_with_effect(d: Draft) -> None:
    description = named.map_(d, _tensor(d))
    if d.chance(0.5):
        description.name = structured.GENERIC
    if description.outs[0].element is not d.types[0]:
        raise Skip
    (result,) = structured.build(d, description)
    _add_effect(d, d.block.ops[-1])
    if d.chance(0.3):
        # Only the effect is left when a fold sees that this needs nothing but the shape.
        m.dim(d, result)
    else:
        _then_use(d, result)


def materialize(d: Draft) -> None:
    """Compute a tensor, perhaps touch the buffer, and then store the tensor in it."""
    tensor = structured.in_place(d, v.filled(d, _shape(d), d.types[0])) if d.chance(0.5) else _tensor(d)
    if d.chance(0.6):
        access(d)
    # `restrict` promises that no other op makes a tensor of the buffer.
    first = not any("restrict" in op.attrs for op in d.entry.ops)
    flags = {"restrict": UNIT} if first and d.chance(0.6) else {}
    d.op("bufferization.materialize_in_destination", [tensor, _buffer(d)], [], writable=UNIT, **flags)


def through_buffer(d: Draft) -> None:
    """Work on the buffer of a tensor that nothing else uses."""
    name = "bufferization.to_buffer" if "bufferization.to_buffer" in d.features else "bufferization.to_memref"
    buffer = d.value(name, [own_copy(d, _tensor(d))], MemRefType(_shape(d), d.types[0]))
    for _ in range(d.between(0, 2)):
        _access(d, buffer)
    d.value("memref.load", [buffer, *v.indices(d, buffer)], d.types[0])


def _alias(d: Draft, buffer: Value) -> Value:
    assert isinstance(buffer.type, MemRefType)
    shape, element = tuple(map(v.known, v.sizes_of(d, buffer))), buffer.type.element
    if d.chance(0.3):
        hidden = d.value("memref.cast", [buffer], MemRefType((None,) * len(shape), element))
        return v.with_sizes(d, hidden, [v.Hidden(size) for size in shape])
    sizes = tuple(d.between(1, size) for size in shape)
    return d.grouped(
        "memref.subview",
        [[buffer], [], [], []],
        [MemRefType(sizes, element, Strided(buffer.type.strided.strides))],
        static_offsets=IntArray((0,) * len(shape)),
        static_sizes=IntArray(sizes),
        static_strides=IntArray((1,) * len(shape)),
    ).results[0]


def transfer_loop(d: Draft) -> None:
    """A loop that updates one place of a buffer on each trip, and may touch the buffer otherwise, or through a view."""
    buffer = _buffer(d)
    other = d.pick((None, buffer)) if d.chance(0.5) else _alias(d, buffer)
    place, element = Transfer(d, buffer), scalar_of(buffer.type)
    trips = d.index(d.between(2, 3)) if d.chance(0.7) else d.value("arith.remui", [d.shared(INDEX), d.index(3)])
    operands = [d.index(0), trips, d.index(1), v.scalar(d, element)]
    with d.inside(INDEX, element) as body:
        place.write(d, changed(d, place.read(d, buffer)), buffer)
        total = changed(d, body.args[1])
        if other and d.chance(0.7):
            total = accumulated(d, total, d.value("memref.load", [other, *v.indices(d, other)], element))
        elif other:
            d.op("memref.store", [total, other, *v.indices(d, other)])
        d.op("scf.yield", [total])
    d.add(make_op("scf.for", operands, [element], regions=[[body]]))
