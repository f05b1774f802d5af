"""Lowers tiles to one vector for each lane of the wave."""

from collections.abc import Sequence

from mxfuzz.compiler.builtin.passes.emit import Int, bits_of, extract, from_lanes, index, lanes_of, scalar_of, select
from mxfuzz.compiler.builtin.passes.rewrite import Conversion, Declined, Replacement, Rewriter
from mxfuzz.compiler.ir.attributes import DYNAMIC, Dense, DialectAttr, IntArray
from mxfuzz.compiler.ir.layouts import WAVE_SIZE, owner_of, position_of, slot_count, tile_problem
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import I1, I32, I64, INDEX, TileType, Type, VectorType

_BY_INDEX = DialectAttr("gpu", "shuffle_mode idx")


def _per_lane(type_: Type) -> Type:
    if not isinstance(type_, TileType):
        return type_
    if problem := tile_problem(type_):
        raise Declined(problem)
    return VectorType((slot_count(type_),), type_.element)


_DISTRIBUTION = Conversion(_per_lane)


def _tile(type_: Type) -> TileType:
    assert isinstance(type_, TileType), type_
    return type_


def _positions(b: Rewriter, tile: TileType, origin: Sequence[Value] = ()) -> list[list[Int]]:
    """For each slot, the coordinates of the element that the running lane holds there."""
    first = position_of(tile, Int(b, b.value("gpu.lane_id", [], INDEX)), index(b, 0))
    first = [at + Int(b, start) for at, start in zip(first, origin, strict=True)] if origin else first
    steps = (position_of(tile, 0, slot) for slot in range(slot_count(tile)))
    return [[at + step for at, step in zip(first, offsets, strict=True)] for offsets in steps]


def _load(b: Rewriter, op: Op) -> Value:
    (memref, *origin), tile = op.operands, _tile(op.form.results[0])
    places = ([memref, *(at.value for at in position)] for position in _positions(b, tile, origin))
    return from_lanes(b, [b.value("memref.load", place, tile.element) for place in places])


def _store(b: Rewriter, op: Op) -> Sequence[Value]:
    value, memref, *origin = op.operands
    for slot, position in enumerate(_positions(b, _tile(op.form.operands[0]), origin)):
        b.op("memref.store", [extract(b, value, (slot,)), memref, *(at.value for at in position)])
    # A load in another layout reads what other lanes wrote.
    return b.op("gpu.barrier").results


def _shuffle(b: Rewriter, value: Value, lane: Int) -> Value:
    """Read `value` from another lane. The hardware moves 32 bits at a time."""

    def move(word: Int) -> Int:
        operands = [word.to(I32).value, lane.value, b.constant(WAVE_SIZE, I32)]
        return Int(b, b.op("gpu.shuffle", operands, [I32, I1], mode=_BY_INDEX).results[0])

    element, bits = scalar_of(value.type), bits_of(b, value)
    moved = move(bits)
    return (moved.to(I64) | move(bits >> 32).to(I64) << 32 if element.width > 32 else moved).as_type(element)


def _convert_layout(b: Rewriter, op: Op) -> Replacement:
    source, result = _tile(op.form.operands[0]), _tile(op.form.results[0])
    if scalar_of(source).width > 64:
        return None
    held, slots = lanes_of(b, op.operands[0]), []
    for slot, position in enumerate(_positions(b, result)):
        owners = [owner_of(source, position_of(result, lane, slot)) for lane in range(WAVE_SIZE)]
        stays = all(owner == lane for lane, (owner, _) in enumerate(owners))
        owner, wanted = owner_of(source, position)
        # A shuffle reads the same slot in every lane, so each slot that any lane needs takes its own shuffle.
        value = None
        for offered in sorted({offered for _, offered in owners}):
            moved = held[offered] if stays else _shuffle(b, held[offered], owner.to(I32))
            value = select(wanted.compare("eq", offered), moved, value) if value else moved
        assert value
        slots.append(value)
    return from_lanes(b, slots)


def _constant(b: Rewriter, op: Op) -> Replacement:
    value = op.attrs["value"]
    if not (isinstance(value, Dense) and isinstance(tile := value.type, TileType)):
        return None
    if len(value.bits) == 1:
        return b.constant(value.bits[0], _per_lane(tile))
    table, slots = b.constant(value.bits, VectorType((tile.size,), tile.element)), []
    for position in _positions(b, tile):
        flat = index(b, 0)
        for at, size in zip(position, tile.shape, strict=True):
            flat = flat * size + at
        slots.append(b.value("vector.extract", [table, flat.value], tile.element, static_position=IntArray((DYNAMIC,))))
    return from_lanes(b, slots)


def convert_wave_to_gpu(module: Op) -> None:
    """Lower each tile to a vector of the lane's slots.

    Elementwise ops only change type, and layout conversions become shuffles.
    """
    patterns = {
        "wave.load": _load,
        "wave.store": _store,
        "wave.splat": lambda b, op: b.value("vector.broadcast", op.operands, _per_lane(op.form.results[0])),
        "wave.convert_layout": _convert_layout,
        "arith.constant": _constant,
    }
    carriers = dict.fromkeys(("arith", "math", "ub", "func", "scf", "cf"), _DISTRIBUTION.retype)
    _DISTRIBUTION.apply(module, carriers | {name: _DISTRIBUTION.adapt(pattern) for name, pattern in patterns.items()})
