"""What a launched kernel sees: its place in the launch, device memory and LDS."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import MemRefType, Type
from mxfuzz.oracles.dialects import control, gpu, memref
from mxfuzz.oracles.dialects.llvm_memory import size_in_memory
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import LDS, size_of
from mxfuzz.oracles.machine.registry import Kernel, Results, Spec, meaning
from mxfuzz.oracles.machine.storage import Buffer
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, wrap

meaning("gpu.return")(control.yields)

# Where `Machine.state` holds the running thread's answer to each query, along x, y and z.
THREAD = "launched thread"
MOST_LDS_BYTES = 1 << 21
# Lets a lane that is masked off read at offset 0 of an empty buffer.
_SPARE_BYTES = 8


def _synchronous(spec: Spec, operands: int, results: int) -> None:
    if (len(spec.operands), len(spec.results)) != (operands, results):
        raise Unsupported(f"an asynchronous {spec.name}")


@meaning("gpu.alloc")
def alloc(spec: Spec) -> Kernel:
    _, sizes, _ = spec.segments()
    _synchronous(spec, sizes.stop - sizes.start, 1)
    spec.ignore("hostShared")
    return memref.alloc(spec)


@meaning("gpu.dealloc")
def dealloc(spec: Spec) -> Kernel:
    _synchronous(spec, 1, 0)
    return memref.dealloc(spec)


@meaning("gpu.memcpy")
def memcpy(spec: Spec) -> Kernel:
    _synchronous(spec, 2, 0)
    copy = memref.copy(spec)
    return lambda m, target, source: copy(m, source, target)


@meaning("gpu.thread_id", "gpu.block_id", "gpu.block_dim", "gpu.grid_dim")
def query(spec: Spec) -> Kernel:
    """An id or a size of the launch.

    Outside a launch, a function is one workgroup of one wave, and only `thread_id` has an answer.
    """
    axis, bound = "xyz".index(spec.keyword("dimension")), spec.integer("upper_bound", 1 << 31)
    in_wave = gpu.lane_id(spec) if spec.name == "gpu.thread_id" else None

    def run(m: Machine) -> Results:
        if THREAD not in m.state:
            if in_wave is None:
                raise Unsupported(f"{spec.name} outside a launch")
            return in_wave(m)
        thread = m.state[THREAD]
        extent = thread["gpu.block_dim" if spec.name in ("gpu.thread_id", "gpu.block_dim") else "gpu.grid_dim"]
        m.undefined_if(extent[axis] > bound, "a launch beyond an upper_bound")
        return Lanes(wrap(thread[spec.name][axis], 64))

    return run


def launch_size(query: str) -> Kernel:
    """A function of AMD's device library that takes an axis, and answers as `query` does."""

    def run(m: Machine, axis: Lanes) -> Lanes:
        if THREAD not in m.state or axis.bits.size > 1 or axis.bits[0] > 2:
            raise Unsupported(f"a call for {query} outside a launch, or without a constant axis")
        return Lanes(wrap(m.state[THREAD][query][int(axis.bits[0])], 64))

    return run


def coordinates(numbers: Array, sizes: Sequence[int]) -> list[Array]:
    """Along x, y and z, of which x varies fastest."""
    found = []
    for size in sizes:
        numbers, index = np.divmod(numbers, size)
        found.append(index if size > 1 else np.zeros(1, np.int64))
    return found


def thread_state(groups: Sequence[int], group_size: Sequence[int], group: Array, item: Array) -> dict[str, list[Array]]:
    """For `THREAD`, given the number of each entry's workgroup, and its own number in that."""
    return {
        "gpu.grid_dim": [np.array([size]) for size in groups],
        "gpu.block_dim": [np.array([size]) for size in group_size],
        "gpu.block_id": coordinates(group[:1] if (group == group[0]).all() else group, groups),
        "gpu.thread_id": coordinates(item, group_size),
    }


def fresh_buffer(size: int, fill: int, copies: int = 1) -> Buffer:
    data = np.full((copies, size + _SPARE_BYTES), fill, np.uint8)
    return Buffer(data, None, np.zeros(1, np.int64), np.array([size]), 0, "run", np.ones(1, bool))


def lds_name(definition: Op | Value, shared: Mapping[Op | Value, int]) -> str:
    name = definition.attrs.get("sym_name") if isinstance(definition, Op) else None
    return f"@{name} in LDS" if name else f"allocation {list(shared).index(definition) + 1} in LDS"


def shared_memory(module: Op, ops: Iterable[Op], attributions: Sequence[Value] = ()) -> dict[Op | Value, int]:
    """The globals, allocations and attributions that are in LDS, with their sizes in bytes."""
    types: dict[Op | Value, object] = {value: value.type for value in attributions}
    types |= {op: op.results[0].type for op in ops if op.name == "memref.alloc"}
    types |= {op: op.attrs["type"] for op in module.children() if op.name == "memref.global"}
    found = {}
    for definition, type_ in types.items():
        if isinstance(type_, MemRefType) and type_.space in memref.WORKGROUP:
            if type_.layout or None in type_.shape:
                raise Unsupported(f"LDS of the type {type_}")
            found[definition] = math.prod(size or 0 for size in type_.shape) * size_of(type_.element)
    for op in module.children():
        space, held = op.attrs.get("addr_space"), op.attrs.get("global_type")
        if op.name == "llvm.mlir.global" and isinstance(space, Number) and space.bits == LDS:
            assert isinstance(held, Type)
            found[op] = size_in_memory(held)
    if not all(0 < size <= MOST_LDS_BYTES for size in found.values()):
        raise Unsupported(f"LDS of a dynamic size, or of more than {MOST_LDS_BYTES:,} bytes")
    return found
