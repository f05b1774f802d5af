"""The `llvm` dialect in memory: layout, addresses, loads and stores, globals and atomics."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from mxfuzz.compiler.ir.attributes import Symbol, to_signed
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.compiler.ir.types import ArrayType, FloatType, StructType, Type, VectorType, element_of, shape_of
from mxfuzz.oracles.amd.buffers import Resource
from mxfuzz.oracles.dialects.control import truth
from mxfuzz.oracles.dialects.llvm import BUFFER_POINTERS, borrowed, constant_value, members
from mxfuzz.oracles.machine import memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import Pointer, extent
from mxfuzz.oracles.machine.registry import Kernel, LaneKernel, Results, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    POISON,
    Array,
    Lanes,
    Runtime,
    Unsupported,
    as_bits,
    full,
    inherit,
    members_of,
    merge,
    of_kind,
    repack,
    signed,
    spread,
    uniform,
    wrap,
)

# They cannot change what one thread reads.
HINTS = (
    *("ordering", "success_ordering", "failure_ordering", "syncscope", "volatile_", "isVolatile", "weak"),
    *("nontemporal", "invariant", "invariantGroup", "access_groups", "alias_scopes", "noalias_scopes", "tbaa"),
    *("arg_attrs", "res_attrs"),
)
HERE = np.zeros(1, np.int64)
# In `rawConstantIndices`, an index that an operand gives.
_DYNAMIC = -(1 << 31)
_INBOUNDS, _NO_UNSIGNED_WRAP = 1, 4


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


@lru_cache(maxsize=1024)
def _layout(type_: Type) -> tuple[int, int, tuple[int, ...]]:
    """Size, alignment, and the offsets of a struct's members."""
    if isinstance(type_, ArrayType):
        size, alignment, _ = _layout(type_.element)
        return size * type_.length, alignment, ()
    if isinstance(type_, StructType):
        end, alignment, offsets = 0, 1, []
        for size, aligned, _ in map(_layout, type_.members):
            offsets.append(_round_up(end, aligned))
            end, alignment = offsets[-1] + size, max(alignment, aligned)
        return _round_up(end, alignment), alignment, tuple(offsets)
    if type_ in BUFFER_POINTERS or width_of(type_) > 64:
        raise Unsupported(f"{type_} in memory")
    size = 1 << ((math.prod(shape_of(type_)) * width_of(type_) - 1) // 8).bit_length()
    return size, size, ()


def size_in_memory(type_: Type) -> int:
    return _layout(type_)[0]


def _is_packed(type_: Type) -> bool:
    """Whether LLVM puts a vector's lanes closer together than a memref puts its elements."""
    return isinstance(type_, VectorType) and type_.size > 1 and width_of(type_) not in (8, 16, 32, 64)


def _mixed_layouts(type_: Type) -> Unsupported:
    return Unsupported(f"{type_} in a buffer of scalars: LLVM packs its lanes, and a memref does not")


def _lane_offsets(type_: Type) -> Array:
    if _is_packed(type_):
        raise _mixed_layouts(type_)
    return memory.lane_offsets(type_)


def _parts(type_: StructType | ArrayType) -> list[tuple[Type, int]]:
    offsets = _layout(type_)[2]
    return [(member, offsets[i] if offsets else i * _layout(member)[0]) for i, member in enumerate(members(type_))]


def _packed_bytes(m: Machine, pointer: Pointer, type_: Type) -> Array:
    """The offsets of a packed vector's bytes. Only a buffer that was allocated for such vectors can hold one."""
    homes = m.state.get(_packed_bytes, ())
    if not isinstance(pointer, Lanes):
        raise _mixed_layouts(type_)
    # To use a poison pointer is undefined, wherever it points.
    if m.running(~np.isin(signed(pointer.bits, 64) - extent(m, pointer)[0], homes) & ~pointer.marked(POISON)).any():
        raise _mixed_layouts(type_)
    return np.arange(-(-shape_of(type_)[0] * width_of(type_) // 8))[:, None]


def reader(type_: Type, start: int = 0) -> Callable[[Machine, Pointer], Runtime]:
    if isinstance(type_, StructType | ArrayType):
        readers = [reader(member, start + offset) for member, offset in _parts(type_)]
        return lambda m, pointer: tuple(read(m, pointer) for read in readers)
    _layout(type_)
    width = width_of(type_)
    if not _is_packed(type_):
        offsets = start + _lane_offsets(type_)
        if isinstance(element_of(type_), FloatType):
            return lambda m, pointer: memory.read(m, pointer, offsets, width)
        return lambda m, pointer: as_bits(memory.read(m, pointer, offsets, width))

    def read_packed(m: Machine, pointer: Pointer) -> Lanes:
        data = memory.read(m, pointer, start + _packed_bytes(m, pointer, type_), 8)
        bits = repack(data, 8, 1, (-1,)).move(lambda a: a[: shape_of(type_)[0] * width])
        return repack(bits, 1, width, shape_of(type_))

    return read_packed


def _write(m: Machine, pointer: Pointer, value: Runtime, type_: Type, start: int = 0) -> None:
    if isinstance(type_, StructType | ArrayType):
        for part, (member, offset) in zip(members_of(value), _parts(type_), strict=True):
            _write(m, pointer, part, member, start + offset)
    elif _is_packed(type_):
        bits = repack(of_kind(Lanes, value), width_of(type_), 1, (-1,)).move(
            lambda a: np.pad(a, ((0, -len(a) % 8), (0, 0)))
        )
        memory.write(m, pointer, start + _packed_bytes(m, pointer, type_), repack(bits, 1, 8, (-1,)))
    else:
        memory.write(m, pointer, start + _lane_offsets(type_), of_kind(Lanes, value))


def _accessing(spec: Spec, position: int, kernel: Kernel) -> Kernel:
    """Adds the check that the pointer at `position` is as aligned as the op says. A gather's mask follows it."""
    spec.ignore(*HINTS)
    alignment = spec.integer("alignment", 1)

    def run(m: Machine, *operands: Runtime) -> Results:
        if isinstance(pointer := operands[position], Lanes):
            active = truth(m, of_kind(Lanes, operands[position + 1])) if pointer.bits.ndim > 1 else True
            memory.require_alignment(m, signed(pointer.bits, 64), alignment, active)
        return kernel(m, *operands)

    return run if alignment > 1 else kernel


@meaning("llvm.load")
def load(spec: Spec) -> Kernel:
    return _accessing(spec, 0, reader(spec.result))


@meaning("llvm.store")
def store(spec: Spec) -> Kernel:
    _layout(spec.operands[0])
    return _accessing(spec, 1, lambda m, value, pointer: _write(m, pointer, value, spec.operands[0]))


def _enabled_offsets(spec: Spec, vector: Type) -> Callable[[Array], Array]:
    """Make a function from the mask of a masked access to each lane's offset from its pointer."""
    if spec.name.endswith(("gather", "scatter")):
        return lambda mask: HERE
    offsets = _lane_offsets(vector)
    if spec.name.endswith(("expandload", "compressstore")):
        return lambda mask: (np.cumsum(mask, 0) - mask) * (width_of(vector) + 7 >> 3)
    return lambda mask: offsets


@meaning("llvm.intr.masked.load", "llvm.intr.masked.gather", "llvm.intr.masked.expandload")
def masked_load(spec: Spec) -> Kernel:
    offsets, width = _enabled_offsets(spec, spec.result), width_of(spec.result)
    poison = full(0, width, shape_of(spec.result), POISON)

    def run(m: Machine, pointer: Pointer, mask: Lanes, others: Lanes = poison) -> Lanes:
        enabled = truth(m, mask)
        return merge(enabled, memory.read(m, pointer, offsets(enabled), width, enabled), others)

    return _accessing(spec, 0, run)


@meaning("llvm.intr.masked.store", "llvm.intr.masked.scatter", "llvm.intr.masked.compressstore")
def masked_store(spec: Spec) -> Kernel:
    offsets = _enabled_offsets(spec, spec.operands[0])

    def run(m: Machine, value: Lanes, pointer: Pointer, mask: Lanes) -> None:
        enabled = truth(m, mask)
        memory.write(m, pointer, offsets(enabled), value, enabled)

    return _accessing(spec, 1, run)


def _strides(spec: Spec) -> tuple[int, list[int]]:
    """The constant byte offset of a `getelementptr`, and the bytes for each step of each index operand."""
    type_: Type = ArrayType(0, spec.attr("elem_type", Type))
    fixed, strides = 0, []
    for index in spec.integers("rawConstantIndices"):
        if isinstance(type_, StructType):
            type_, offset = _parts(type_)[index]
            fixed += offset
        elif isinstance(type_, ArrayType | VectorType):
            type_ = type_.element
            if index == _DYNAMIC:
                strides.append(_layout(type_)[0])
            else:
                fixed += index * _layout(type_)[0]
    return fixed, strides


@meaning("llvm.getelementptr")
def getelementptr(spec: Spec) -> Kernel:
    (fixed, strides), widths = _strides(spec), [width_of(type_) for type_ in spec.operands[1:]]
    flags = spec.integer("noWrapFlags", 0) | _INBOUNDS * spec.has("inbounds")
    is_scalar = not shape_of(spec.result)

    def run(m: Machine, base: Lanes | Resource, *indices: Lanes) -> Lanes | Resource:
        if type(base) is Lanes and is_scalar and (found := uniform((base, *indices))):
            steps = map(to_signed, found[1:], widths)
            if moved := memory.moved_inside(m, found[0], fixed + sum(map(operator.mul, steps, strides))):
                return Lanes(np.array([moved], np.uint64))
        offset = HERE + fixed
        for index, width, stride in zip(indices, widths, strides, strict=True):
            offset = offset + signed(index.bits, width).astype(np.int64, copy=False) * stride
        if isinstance(base, Resource):
            total = Lanes(base.offset.bits + wrap(offset, 32))
            return base._replace(offset=inherit(total, spread(base.offset, *indices)))
        result = inherit(Lanes(base.bits + offset.view(np.uint64)), spread(base, *indices))
        if flags & _NO_UNSIGNED_WRAP:
            result = result.mark(offset < 0, POISON)
        if flags & _INBOUNDS:
            start, size = extent(m, base)
            result = result.mark((offset != 0) & ((start + offset < 0) | (start + offset > size)), POISON)
        return result

    return run


def _allocate(m: Machine, type_: Type, count: Array, shared: bool) -> Lanes:
    pointer = memory.allocate(m, count * _layout(type_)[0], shared, "run" if shared else "function")
    while isinstance(type_, ArrayType):
        type_ = type_.element
    if _is_packed(type_):
        m.state.setdefault(_packed_bytes, []).append(int(pointer.bits[0]))
    return pointer


@meaning("llvm.alloca")
def alloca(spec: Spec) -> Kernel:
    type_, width = spec.attr("elem_type", Type), width_of(spec.operands[0])
    alignment = spec.integer("alignment", 0)

    def run(m: Machine, count: Lanes) -> Lanes:
        pointer = _allocate(m, type_, signed(m.known(count, "a size"), width).astype(np.int64), False)
        memory.buffer_at(m, pointer).sure_alignment = alignment or _layout(type_)[1]
        return pointer

    return run


@meaning("llvm.intr.stacksave", "llvm.intr.stackrestore", "llvm.intr.lifetime.start", "llvm.intr.lifetime.end")
def stack_marker(spec: Spec) -> Kernel:
    """Stack buffers stay alive to the end of their function."""
    spec.ignore("size")
    return lambda m, *operands: full(0, 64)


def _initialize(m: Machine, op: Op) -> Lanes:
    type_, value = op.attrs.get("global_type"), op.attrs.get("value")
    if not isinstance(type_, Type):
        raise Unsupported("the address of a function")
    pointer = _allocate(m, type_, HERE + 1, shared=True)
    with m.before_the_call():
        if op.regions and op.regions[0]:
            _write(m, pointer, m.run(op.regions[0])[0], type_)
        elif isinstance(value, str):
            _write(m, pointer, tuple(full(byte, 8) for byte in value.encode(errors="surrogateescape")), type_)
        elif value is not None:
            _write(m, pointer, constant_value(value, type_), type_)
    buffer = memory.buffer_at(m, pointer)
    buffer.constant = "constant" in op.attrs
    if getattr(op.attrs.get("addr_space"), "bits", None) == memory.LDS:
        buffer.watch_for_races()
    return pointer


def global_address(m: Machine, definition: Op) -> Lanes:
    if definition not in m.state:
        m.state[definition] = _initialize(m, definition)
    pointer: Lanes = m.state[definition]
    return pointer


@meaning("llvm.mlir.addressof")
def addressof(spec: Spec) -> Kernel:
    symbol = spec.attr("global_name", Symbol)
    return lambda m: global_address(m, m.lookup(symbol))


def counted(m: Machine, count: Lanes) -> tuple[Array, Array]:
    """Indices up to the largest count, and for each input those below its own."""
    wanted = m.known(count, "a size").astype(np.uint64)
    m.give_up(wanted > 8 * LIMITS.memref_elements)
    indices = np.arange(int((wanted * m.running()).max()))[:, None]
    return indices, indices < wanted


@meaning("llvm.intr.memcpy", "llvm.intr.memmove", "llvm.intr.memset")
def copy_or_fill(spec: Spec) -> Kernel:
    spec.ignore(*HINTS)
    fills = spec.name.endswith("memset")

    def run(m: Machine, destination: Pointer, source: Pointer, length: Lanes) -> None:
        offsets, mask = counted(m, length)
        memory.write(
            m, destination, offsets, of_kind(Lanes, source) if fills else memory.read(m, source, offsets, 8, mask), mask
        )

    return run


# By `bin_op`. 0 is an exchange.
_ATOMICS = {
    1: "addi",
    2: "subi",
    3: "andi",
    5: "ori",
    6: "xori",
    7: "maxsi",
    8: "minsi",
    9: "maxui",
    10: "minui",
    11: "addf",
    12: "subf",
    13: "maxnumf",
    14: "minnumf",
    19: "maximumf",
    20: "minimumf",
}


def atomic(type_: Type, update: LaneKernel) -> LaneKernel:
    """The kernel of an atomic op, which returns the old value.

    It takes a pointer, and what `update` takes after the old value.
    """
    read = reader(type_)

    def run(m: Machine, pointer: Pointer, *operands: Lanes) -> Lanes:
        if m.wave > 1:
            raise Unsupported("an atomic op that the lanes of a wave run together")

        def exchange() -> Lanes:
            old = of_kind(Lanes, read(m, pointer))
            _write(m, pointer, update(m, old, *operands), type_)
            return old

        return memory.atomically(m, m.op.name, exchange)

    return run


def swap_if_equal(m: Machine, old: Lanes, expected: Lanes, new: Lanes) -> Lanes:
    return inherit(merge(old.bits == expected.bits, new, old), spread(old, expected, by_bits=True))


@meaning("llvm.atomicrmw")
def atomicrmw(spec: Spec) -> Kernel:
    type_, number = spec.result, spec.integer("bin_op")
    if number and number not in _ATOMICS:
        raise Unsupported(f"operation {number} on llvm.atomicrmw")
    update = borrowed(f"arith.{_ATOMICS[number]}", [type_] * 2, type_) if number else lambda m, old, new: new
    return _accessing(spec, 0, atomic(type_, update))


@meaning("llvm.cmpxchg")
def cmpxchg(spec: Spec) -> Kernel:
    exchange = atomic(spec.operands[1], swap_if_equal)

    def run(m: Machine, pointer: Pointer, expected: Lanes, new: Lanes) -> tuple[Lanes, Lanes]:
        old = exchange(m, pointer, expected, new)
        return old, Lanes((old.bits == expected.bits).view(np.uint8), spread(old, expected))

    return _accessing(spec, 0, run)
