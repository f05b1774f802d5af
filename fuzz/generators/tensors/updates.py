"""Updates that keep a tensor's type, which bufferization may do in place: transfers, slices, loops and calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mxfuzz.compiler.ir.attributes import FALSE, TRUE, AffineMap, Attribute, IntArray, Symbol, integer
from mxfuzz.compiler.ir.builder import make_function, make_op
from mxfuzz.compiler.ir.ops import Block, Value
from mxfuzz.compiler.ir.types import I1, INDEX, FloatType, MemRefType, TensorType, VectorType
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of, segments
from mxfuzz.fuzz.generators.masks import mask
from mxfuzz.fuzz.generators.tensors import movement as m
from mxfuzz.fuzz.generators.tensors import terms as t
from mxfuzz.fuzz.generators.tensors import values as v
from mxfuzz.fuzz.generators.tensors.structured import in_place, loops_of

Step = Callable[[Draft, Value], Value]
_UNSIGNED_LESS = integer(6)


class Transfer:
    """A place in a tensor or a buffer for vector transfers. It may be masked, permuted, or reach past the end."""

    def __init__(self, d: Draft, tensor: Value, vector: VectorType | None = None) -> None:
        lengths = [v.extent(size) for size in v.sizes_of(d, tensor)]
        rank = len(vector.shape) if vector else min(len(lengths), d.pick((1, 1, 2, 2, 3)))
        if not 0 < rank <= len(lengths):
            raise Skip
        dims = list(range(len(lengths)))
        dims = d.shuffled(dims)[:rank] if d.sometimes("permutations", 0.35) else dims[-rank:]
        shape = vector.shape if vector else tuple(self._length(d, lengths[dim]) for dim in dims)
        rooms = [(length or 1) - (shape[dims.index(dim)] if dim in dims else 1) for dim, length in enumerate(lengths)]
        self.places = [v.as_value(d, v.position(d, room) if room > 0 else 0) for room in rooms]
        self.type = VectorType(shape, scalar_of(tensor.type))
        self.attrs: dict[str, Attribute] = {
            "permutation_map": AffineMap(len(lengths), 0, loops_of(dims)),
            "in_bounds": tuple(TRUE if rooms[dim] >= 0 and lengths[dim] and d.chance(0.8) else FALSE for dim in dims),
        }
        # A mask has the order of the tensor's dimensions.
        self._mask_shape = tuple(shape[dims.index(dim)] for dim in sorted(dims))
        self._is_masked = d.sometimes("masked transfers", 0.35)
        self._masks: list[Value] = []

    @staticmethod
    def _length(d: Draft, length: int | None) -> int:
        if length is None or d.sometimes("past the end", 0.15):
            return d.between(1, 4)
        return length if d.chance(0.6) else d.between(1, length)

    def _lanes(self, d: Draft) -> list[Value]:
        """The mask, if there is one. It is mostly that of the last transfer."""
        if self._is_masked and (not self._masks or d.chance(0.3)):
            with d.at_entry():
                self._masks = [mask(d, self._mask_shape)]
        return self._masks

    def read(self, d: Draft, tensor: Value) -> Value:
        groups = [[tensor], self.places, [v.scalar(d, scalar_of(self.type))], self._lanes(d)]
        return d.grouped("vector.transfer_read", groups, [self.type], **self.attrs).results[0]

    def write(self, d: Draft, vector: Value, tensor: Value) -> Value:
        groups, lanes = [[vector], [tensor], self.places], self._lanes(d)
        types = [] if isinstance(tensor.type, MemRefType) else [tensor.type]
        if lanes and d.sometimes("vector.mask", 0.3):
            with d.inside() as body:
                d.op("vector.yield", d.grouped("vector.transfer_write", [*groups, []], types, **self.attrs).results)
            op = d.add(make_op("vector.mask", lanes, types, regions=[[body]]))
        else:
            op = d.grouped("vector.transfer_write", [*groups, lanes], types, **self.attrs)
        return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor)) if types else tensor


def changed(d: Draft, value: Value) -> Value:
    """A scalar or a vector after one arithmetic op."""
    names = ("addf", "subf", "mulf") if isinstance(scalar_of(value.type), FloatType) else ("addi", "subi", "xori")
    return d.value(f"arith.{d.pick(names)}", [value, d.shared(value.type)])


def accumulated(d: Draft, total: Value, value: Value) -> Value:
    term = t.add(t.leaf(total, scalar_of(total.type)), t.leaf(value, scalar_of(total.type)), logical=False)
    return t.emit(d, [term], ())[0]


def transfer_read(d: Draft, tensor: Value) -> Value:
    return Transfer(d, tensor).read(d, tensor)


def transfer_write(d: Draft, tensor: Value) -> Value:
    place = Transfer(d, tensor)
    return place.write(d, d.shared(place.type), tensor)


def transfer_update(d: Draft, tensor: Value) -> Value:
    """Read a vector, mostly change it, and write it to the same place or to another."""
    place = Transfer(d, tensor)
    vector = place.read(d, tensor)
    vector = changed(d, vector) if d.chance(0.8) else vector
    return (place if d.chance(0.75) else Transfer(d, tensor, place.type)).write(d, vector, tensor)


def write_then_use(d: Draft, tensor: Value) -> Value:
    """Write a vector, then read or write the same place or another."""
    place = Transfer(d, tensor)
    tensor = place.write(d, d.shared(place.type), tensor)
    place = place if d.chance(0.5) else Transfer(d, tensor, place.type if d.chance(0.5) else None)
    return place.read(d, tensor) if d.chance(0.6) else place.write(d, d.argument(place.type), tensor)


def slice_update(d: Draft, tensor: Value) -> Value:
    """Take a slice, update it, and put it back in the same place or, as in a shift, in another."""
    part = m.some_slice(d, tensor)
    piece = part.read(d, tensor)
    if d.chance(0.85):
        piece = d.pick((in_place, in_place, _refill, *((transfer_write, m.insert) if part.shape else ())))(d, piece)
    if d.chance(0.25):
        part.offsets = [0 if isinstance(offset, int) else offset for offset in part.offsets]
    return part.write(d, piece, tensor)


def _refill(d: Draft, tensor: Value) -> Value:
    return v.fill(d, v.scalar(d, scalar_of(tensor.type)), tensor)


def _materialize(d: Draft, tensor: Value) -> Value:
    """Compute a new tensor and ask for it to be in this one's buffer, which must then be the function's own."""
    sizes = v.sizes_of(d, tensor)
    operands = [tensor, v.empty(d, sizes, scalar_of(tensor.type))]
    return v.with_sizes(d, d.value("bufferization.materialize_in_destination", operands), sizes)


def own_copy(d: Draft, tensor: Value) -> Value:
    op = d.grouped("bufferization.alloc_tensor", [[], [tensor], []], [tensor.type])
    return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor))


def _like(d: Draft, tensor: Value) -> Value:
    return v.source(d, v.sizes_of(d, tensor), scalar_of(tensor.type))


def _select(d: Draft, tensor: Value) -> Value:
    operands = [d.shared(I1), *d.shuffled([tensor, _like(d, tensor)])]
    return v.with_sizes(d, d.value("arith.select", operands), v.sizes_of(d, tensor))


_PLAIN: tuple[Step, ...] = (
    *(m.insert, in_place, slice_update, transfer_write, transfer_update) * 2,
    m.overwrite_slice,
    _refill,
)


def _inner_update(d: Draft, tensor: Value) -> Value:
    nests = len([value for value in d.pool if value.type is INDEX]) < 2 and d.chance(0.15)
    return d.pick((branch, loop))(d, tensor) if nests else d.swarm("update", _PLAIN, 3)(d, tensor)


def branch(d: Draft, tensor: Value) -> Value:
    blocks = []
    others: tuple[Step, ...] = (_inner_update, _like, lambda _, same: same)
    for step in d.shuffled([_inner_update, d.pick(others)]):
        with d.inside() as body:
            d.op("scf.yield", [step(d, tensor)])
        blocks.append([body])
    op = d.add(make_op("scf.if", [d.shared(I1)], [tensor.type], regions=blocks))
    return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor))


def _trips(d: Draft) -> Value:
    if d.sometimes("varying trips", 0.4):
        with d.at_entry():
            return d.value("arith.remui", [d.shared(INDEX), d.index(4)])
    return v.index(d, d.pick((0, 1, 2, 2, 3, 3, 4)))


def _trip(d: Draft, carried: Sequence[Value], outer: Value) -> list[Value]:
    """The body of a loop that carries tensors like `outer`, and last, if it is no tensor, a sum of what it reads."""
    tensors = [v.with_sizes(d, value, v.sizes_of(d, outer)) for value in carried if value.type is outer.type]
    updated = [_inner_update(d, tensor) for tensor in tensors]
    if len(updated) == len(carried):
        return updated[::-1] if d.sometimes("swapped yields", 0.3) else updated
    seen = [*tensors, *updated]
    if not tensors or d.chance(0.3):
        # A tensor that each trip starts from afresh, and writes to.
        fresh = outer if d.chance(0.3) else v.built(d, v.sizes_of(d, outer), scalar_of(outer.type))
        before = [m.extract(d, fresh)] if d.chance(0.6) else []
        reads = [*before, m.extract(d, _inner_update(d, fresh))]
    else:
        reads = [m.extract(d, d.pick(seen))]
    total = carried[-1]
    for value in reads:
        total = accumulated(d, total, value)
    return [*updated, total]


def _carried(d: Draft, tensor: Value, at_least: int = 1) -> list[Value]:
    """At the top of a function a loop may have several results, since all are returned."""
    if d.block is not d.entry:
        return [tensor]
    tensors = [tensor, *([tensor if d.chance(0.3) else _like(d, tensor)] if d.chance(0.25) else [])]
    sums = [v.scalar(d, scalar_of(tensor.type))] if at_least == 0 or d.chance(0.3) else []
    return [*tensors[: 2 * at_least], *sums]


def loop(d: Draft, tensor: Value, carries: int = 1) -> Value:
    first = _carried(d, tensor, carries)
    bounds = [v.index(d, 0), _trips(d), v.index(d, 1)]
    with d.inside(INDEX, *(value.type for value in first)) as body:
        d.keep(body.args[0])
        d.op("scf.yield", _trip(d, body.args[1:], tensor))
    op = d.add(make_op("scf.for", [*bounds, *first], [value.type for value in first], regions=[[body]]))
    return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor)) if carries else op.results[0]


def subset_loop(d: Draft, tensor: Value) -> Value:
    """A loop whose trips all update the same one or two parts of a tensor. The parts may overlap."""
    with d.at_entry():
        parts = [m.some_slice(d, tensor) if d.chance(0.5) else Transfer(d, tensor) for _ in range(d.pick((1, 1, 2)))]
    operands = [v.index(d, 0), _trips(d), v.index(d, 1), tensor]
    with d.inside(INDEX, tensor.type) as body:
        first = current = v.with_sizes(d, body.args[1], v.sizes_of(d, tensor))
        for part in parts:
            piece = part.read(d, first if d.chance(0.5) else current)
            piece = changed(d, piece) if isinstance(part, Transfer) else in_place(d, piece)
            current = part.write(d, piece, current)
        d.op("scf.yield", [_inner_update(d, current) if d.chance(0.15) else current])
    op = d.add(make_op("scf.for", operands, [tensor.type], regions=[[body]]))
    return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor))


def loop_of_temporaries(d: Draft, tensor: Value) -> Value:
    return loop(d, tensor, carries=0)


def while_loop(d: Draft, tensor: Value) -> Value:
    first, limit = [*_carried(d, tensor), v.index(d, 0)], _trips(d)
    types = [value.type for value in first]
    with d.inside(*types) as before:
        goes_on = d.value("arith.cmpi", [before.args[-1], limit], I1, predicate=_UNSIGNED_LESS)
        d.op("scf.condition", [goes_on, *before.args])
    with d.inside(*types) as after:
        d.keep(after.args[-1])
        d.op("scf.yield", [*_trip(d, after.args[:-1], tensor), d.value("arith.addi", [after.args[-1], v.index(d, 1)])])
    op = d.add(make_op("scf.while", first, types, regions=[[before], [after]]))
    return v.with_sizes(d, op.results[0], v.sizes_of(d, tensor))


def forall(d: Draft, tensor: Value) -> Value:
    """Each thread writes its own row or column of each shared output."""
    sizes, element = v.sizes_of(d, tensor), scalar_of(tensor.type)
    dim = d.pick(range(len(sizes)))
    threads = d.pick((1, v.known(sizes[dim]), d.between(1, v.known(sizes[dim]))))
    outs = [tensor, *([_like(d, tensor)] if d.chance(0.4) else [])]
    shape = [1 if at == dim else size for at, size in enumerate(sizes)]
    with d.inside(INDEX, *(value.type for value in outs)) as body:
        offsets: list[int | Value] = [body.args[0] if at == dim else 0 for at in range(len(sizes))]
        row = m.Slice(offsets, [v.size_item(d, size) for size in shape], [1] * len(sizes), shape)
        pieces = []
        for shared in body.args[1:]:
            v.with_sizes(d, shared, sizes)
            kind = d.between(0, 2)
            piece = row.read(d, shared if kind else _like(d, tensor)) if kind < 2 else v.source(d, shape, element)
            pieces.append((in_place(d, piece) if kind == 1 else piece, shared))
        with d.inside() as writes:
            for piece, shared in d.shuffled(pieces):
                row.apply(d, "tensor.parallel_insert_slice", [piece, shared])
        d.add(make_op("scf.forall.in_parallel", regions=[[writes]]))
    attrs: dict[str, Attribute] = {
        "staticLowerBound": IntArray((0,)),
        "staticUpperBound": IntArray((threads,)),
        "staticStep": IntArray((1,)),
        "operandSegmentSizes": segments(0, 0, 0, len(outs)),
    }
    op = d.add(make_op("scf.forall", outs, [value.type for value in outs], attrs, [[body]]))
    return v.with_sizes(d, op.results[0], sizes)


def call(d: Draft, tensor: Value) -> Value:
    """Update a tensor in a private function, which may also return its argument."""
    if not isinstance(tensor.type, TensorType) or not tensor.type.is_static:
        raise Skip
    inner = Draft(d.rng, d.features, d.types)
    inner.once("dynamic sizes", lambda: False)
    parameter = inner.argument(tensor.type)
    results = [d.pick(_PLAIN)(inner, parameter), *([parameter] if d.chance(0.2) else [])]
    inner.op("func.return", results)
    name, types = f"update{len(d.helpers)}", [value.type for value in results]
    body: list[Block] = [inner.entry]
    d.helpers.append(make_function(name, body, types, sym_visibility="private"))
    others = [tensor if arg.type is tensor.type and d.chance(0.5) else d.shared(arg.type) for arg in body[0].args[1:]]
    return d.op("func.call", [tensor, *others], types, callee=Symbol((name,))).results[0]


def written(step: Step) -> Step:
    """The step, after which the old tensor may still be needed."""

    def rule(d: Draft, tensor: Value) -> Value:
        v.use_again(d, tensor)
        return step(d, tensor)

    return rule


PLAIN = tuple(map(written, (*_PLAIN, transfer_write, _materialize, own_copy, _select)))
CONTROL = (*map(written, (loop, loop, loop, branch, while_loop, forall, forall, call)), *[loop_of_temporaries] * 2)
