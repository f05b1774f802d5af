"""Programs for the built-in compiler's designs: tiles, kernel launches, carried types and short transfers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.attributes import FALSE, TRUE, UNIT, AffineMap, Attribute, DialectAttr, Symbol
from mxfuzz.compiler.ir.builder import Builder, make_function, make_op
from mxfuzz.compiler.ir.layouts import WAVE_SIZE, tile_problem
from mxfuzz.compiler.ir.ops import Block, Form, Op, Value
from mxfuzz.compiler.ir.types import (
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    BlockedLayout,
    FunctionType,
    IntType,
    MemRefType,
    MfmaLayout,
    TileType,
    Type,
    VectorType,
    element_of,
    with_element,
)
from mxfuzz.fuzz.generators import floats, integers, maths
from mxfuzz.fuzz.generators.draft import Draft, Shape, segments, shaped
from mxfuzz.fuzz.generators.masks import mask
from mxfuzz.fuzz.generators.profile import Profile, among
from mxfuzz.fuzz.generators.specs import SELECT, OpRule, signatures
from mxfuzz.fuzz.generators.views import argument_buffer, pick_buffer, subview

_TILE_SHAPES: tuple[Shape, ...] = (
    (64,),
    (128,),
    (256,),
    (8, 8),
    (8, 16),
    *[(16, 16)] * 4,
    (32, 16),
    (32, 32),
    (2, 8, 8),
)
_RULES = [rule for family in (floats, integers, maths) for profile in family.PROFILES for rule in profile.rules]
_SPECS = dict.fromkeys([SELECT, *(rule for rule in _RULES if isinstance(rule, OpRule))])
_ELEMENTWISE = [spec for spec in _SPECS if spec.on_vectors and spec.exact and not spec.domain]


def _layout(d: Draft, shape: Shape) -> BlockedLayout | MfmaLayout:
    mfma = [MfmaLayout(size) for size in (16, 32) if not tile_problem(TileType(shape, I32, MfmaLayout(size)))]
    if mfma and d.chance(0.45):
        return d.pick(mfma)
    lanes = [1] * len(shape)
    while math.prod(lanes) < WAVE_SIZE:
        lanes[d.pick([dim for dim, size in enumerate(shape) if lanes[dim] < size])] *= 2
    per_lane = [d.pick([n for n in (1, 2, 4) if n * count <= size]) for size, count in zip(shape, lanes, strict=True)]
    return BlockedLayout(tuple(per_lane), tuple(lanes))


def _new_tile_type(d: Draft, element: Type) -> TileType:
    shape = d.fixed("tile shape", _TILE_SHAPES)
    return TileType(shape, element, _layout(d, shape))


def _tile_place(d: Draft, tile: TileType) -> list[Value]:
    """Pick a position in one of two buffers, so that loads also see what other lanes stored."""
    margin = d.fixed("margin", (0, 1, 3))
    type_ = MemRefType(tuple(size + margin for size in tile.shape), tile.element)
    buffer = d.once((type_, d.between(0, 1)), lambda: d.argument(type_))
    return [buffer, *(d.bounded(margin, raw=0) for _ in tile.shape)]


def _tile(d: Draft, type_: TileType) -> Value:
    known = [value for value in d.pool if value.type is type_]
    if known and d.chance(0.7):
        return known[-1] if d.chance(0.6) else d.pick(known)
    if d.chance(0.15):
        return d.special(type_) if d.chance(0.6) else d.constant(range(type_.size), type_)
    if d.chance(0.2):
        return d.emit("wave.splat", [d.operand(type_.element)], type_)
    return d.emit("wave.load", _tile_place(d, type_), type_)


def _latest_tile(d: Draft) -> tuple[Value, TileType]:
    value = d.recent(lambda type_: isinstance(type_, TileType)) or _tile(d, _new_tile_type(d, d.pick(d.types)))
    assert isinstance(value.type, TileType)
    return value, value.type


def _map_tiles(d: Draft) -> None:
    first, type_ = _latest_tile(d)
    spec = d.pick([spec for spec in _ELEMENTWISE if spec.takes(d, type_)])
    operands, results = d.pick([s for s in signatures(spec, d.types) if s.operands[0] is type_.element])
    others = [_tile(d, replace(type_, element=element)) for element in operands[1:]]
    spec.build(d, [first, *others], [with_element(type_, element) for element in results], spec.attributes(d))


def _convert_layout(d: Draft) -> None:
    value, type_ = _latest_tile(d)
    d.emit("wave.convert_layout", [value], _new_tile_type(d, type_.element))


def _store_tile(d: Draft) -> None:
    value, type_ = _latest_tile(d)
    d.op("wave.store", [value, *_tile_place(d, type_)])


def _store_unused_tiles(d: Draft) -> None:
    """Lanes hold different parts of a tile, so it can only be compared in memory."""
    for value in d.unused():
        if isinstance(tile := value.type, TileType):
            origin = [d.index(0) for _ in tile.shape]
            d.op("wave.store", [value, d.argument(MemRefType(tile.shape, tile.element)), *origin])


def _update(d: Draft, b: Builder, buffer: Value, at: Value, operand: Value) -> Value:
    """Combine an element or a vector in memory with `operand` and a constant, and give its old value."""
    type_ = operand.type
    dialect = "vector" if isinstance(type_, VectorType) else "memref"
    value = old = b.value(f"{dialect}.load", [buffer, at], type_)
    names = ("addi", "xori") if isinstance(element_of(type_), IntType) else ("addf", "mulf", "maximumf")
    for other in (operand, b.constant(d.rng.getrandbits(8), type_))[: d.between(0, 2)]:
        value = b.value(f"arith.{d.pick(names)}", [value, other])
    b.op(f"{dialect}.store", [operand if value is old else value, buffer, at])
    return old


def _helper(d: Draft, name: str, buffer: Type, type_: Type) -> Op:
    b = Builder()
    b.op("func.return", [_update(d, b, b.argument(buffer), b.argument(INDEX), b.argument(type_))])
    return make_function(name, [b.block], [type_])


def _call(d: Draft) -> None:
    length, name = d.pick((None, None, 2, 3, 4)), f"update{len(d.helpers)}"
    buffer = d.once(("buffer", d.between(0, 1)), lambda: d.argument(MemRefType((d.pick((5, 8)),), d.types[0])))
    type_ = shaped((length,) if length else None, d.types[0])
    d.helpers.append(_helper(d, name, buffer.type, type_))
    d.emit("func.call", [buffer, d.bounded(5 - (length or 1)), d.latest(type_)], type_, callee=Symbol((name,)))


def _choose(d: Draft) -> None:
    type_ = (d.recent(lambda type_: element_of(type_) is d.types[0]) or d.variable(d.types[0])).type
    arms = [[Block([], [make_op("scf.yield", [value])])] for value in (d.latest(type_), d.operand(type_))]
    d.keep(d.add(make_op("scf.if", [d.variable(I1)], [type_], regions=arms)).results[0])


def _kernel_module(d: Draft, name: str, arguments: Sequence[Type], threads: int) -> Op:
    """Each thread updates its own element of the first buffer, and saves the old value in the second."""
    b = Builder()
    data, saved, operand = map(b.argument, arguments)

    def query(name: str) -> Value:
        return b.value(f"gpu.{name}", [], INDEX, dimension=DialectAttr("gpu", "dim x"))

    at = query("block_id")
    if threads > 1:
        at = b.value("arith.addi", [b.value("arith.muli", [at, query("block_dim")]), query("thread_id")])
    helpers = [_helper(d, "update", data.type, operand.type)] if d.chance(0.4) else []
    if helpers:
        old = b.value("func.call", [data, at, operand], callee=Symbol(("update",)))
    else:
        old = _update(d, b, data, at, operand)
    b.op("memref.store", [old, saved, at])
    b.op("gpu.return")
    attrs: dict[str, Attribute] = {"function_type": FunctionType(tuple(arguments), ()), "sym_name": "kernel"}
    form = Form.of("gpu.func", (), (), {**attrs, "gpu.kernel": UNIT}, frozenset({"sym_name", "gpu.kernel"}))
    body = Block([], [*helpers, Op(form, (), (), [[b.block]])])
    return make_op("gpu.module", attrs={"sym_name": name}, regions=[[body]])


def _launch(d: Draft) -> None:
    blocks, threads, name = d.between(1, 3), d.pick((1, 1, 2, 3)), f"device{len(d.helpers)}"
    count = blocks * threads + d.between(0, 2)
    sizes = [d.index(count)] if d.chance(0.3) else []
    host, device = MemRefType((count,), d.types[0]), MemRefType((None if sizes else count,), d.types[0])
    on_gpu = d.chance(0.6)
    dialect, counts = ("gpu", segments(0, len(sizes), 0)) if on_gpu else ("memref", segments(len(sizes), 0))

    def copy(source: Value, target: Value) -> None:
        d.op(*(("gpu.memcpy", [target, source]) if on_gpu else ("memref.copy", [source, target])))

    arrays = [d.argument(host) for _ in range(2)]
    arrays = [d.value("memref.cast", [array], device) if sizes else array for array in arrays]
    buffers = [d.value(f"{dialect}.alloc", sizes, device, operandSegmentSizes=counts) for _ in arrays]
    for array, buffer in zip(arrays, buffers, strict=True):
        copy(array, buffer)
    arguments = [*buffers, d.operand(d.types[0])]
    d.helpers.append(_kernel_module(d, name, [value.type for value in arguments], threads))
    grid = [d.index(size) for size in (blocks, 1, 1, threads, 1, 1)]
    groups = segments(0, *[1] * 6, 0, 0, 0, 0, len(arguments), 0)
    d.op("gpu.launch_func", [*grid, *arguments], kernel=Symbol((name, "kernel")), operandSegmentSizes=groups)
    for array, buffer in zip(arrays, buffers, strict=True):
        copy(buffer, array)
        d.op(f"{dialect}.dealloc", [buffer])


def _transfer_buffer(d: Draft) -> None:
    argument_buffer(d, d.pick(((3,), (4,), (6,), (8,), (2, 5), (3, 4))), d.pick((None, None, "1", "1", "3")))
    if d.chance(0.2):
        subview(d)


def _short_transfer(d: Draft) -> None:
    """1-D along the last dimension, mostly of 2 or 4 elements, and starting anywhere up to the end of the row."""
    buffer = pick_buffer(d)
    (*outer, extent), type_ = buffer.extents, VectorType((d.pick((2, 2, 4, 4, 4, 3)),), buffer.type.element)
    inside = type_.size <= extent and d.chance(0.2)
    start = d.bounded(extent - type_.size if inside else extent, raw=0)
    place, rank = [buffer.value, *(d.bounded(size - 1, raw=0) for size in outer), start], len(buffer.extents)
    lanes = [mask(d, type_.shape)] if d.sometimes("masks", 0.2) else []
    attrs: dict[str, Attribute] = {
        "permutation_map": AffineMap.minor_identity(rank, 1),
        "in_bounds": (TRUE if inside else FALSE,),
    }
    if d.chance(0.6):
        operands, counts = [*place, d.operand(type_.element), *lanes], segments(1, rank, 1, len(lanes))
        d.emit("vector.transfer_read", operands, type_, operandSegmentSizes=counts, **attrs)
    else:
        operands, counts = [d.latest(type_), *place, *lanes], segments(1, 1, rank, len(lanes))
        d.op("vector.transfer_write", operands, (), operandSegmentSizes=counts, **attrs)


PROFILES = (
    Profile(
        "tiles",
        "Loads, stores, layout conversions and elementwise ops on tiles spread over a wave",
        ("wave.load",),
        (among(f.F32, f.F32, f.F16, f.BF16, f.F64, f.F8E4M3FN, f.F4E2M1FN), among(f.F32, I8, I16, I32, I32, I64)),
        (_map_tiles, _map_tiles, _convert_layout, _convert_layout, _store_tile),
        longest=10,
        finish=_store_unused_tiles,
    ),
    Profile(
        "carriers",
        "Narrow floats through calls, branches, constants, vectors and memrefs",
        ("func.call",),
        (among(f.BF16, f.BF16, *floats.MX_ELEMENTS, f.F4E2M1FN, IntType(4), IntType(2)),),
        (_call, _call, _choose),
        longest=8,
    ),
    Profile(
        "launches",
        "A host that allocates buffers of narrow floats, copies them and launches a kernel on them",
        ("gpu.launch_func",),
        (among(f.BF16, f.BF16, f.F8E4M3FN, f.F8E5M2),),
        (_launch,),
        longest=20,
        # A launch is only valid in a module that says it holds kernels.
        module_attrs={"gpu.container_module": UNIT},
    ),
    Profile(
        "short-transfers",
        "1-D transfers of a few elements in global or shared memory, up to and past the end of a row",
        ("vector.transfer_read",),
        (among(f.F32, f.F32, f.F32, I32, I32, f.F16, I8, I64, f.F8E4M3FN),),
        (_short_transfer,),
        longest=10,
        start=_transfer_buffer,
    ),
)
