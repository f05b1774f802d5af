"""Kernel launches and device memory. Threads run one after another, which is legal where they never meet."""

from __future__ import annotations

import math

import numpy as np

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.ops import Op
from mxfuzz.oracles.dialects import control, gpu, memref
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import (
    WAVE_OPS,
    Kernel,
    Results,
    Spec,
    meaning,
    width_of,
)
from mxfuzz.oracles.machine.values import (
    Array,
    Lanes,
    Runtime,
    Unsupported,
    all_lanes,
    signed,
    wrap,
)

meaning("gpu.return")(control.yields)

# Where `Machine.state` holds the running thread's answer to each query, along x, y and z.
THREAD = "launched thread"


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
    """Outside a launch, a function is one workgroup of one wave, and only `thread_id` has an answer."""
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


def _require_independent_threads(module: Op) -> None:
    meeting = WAVE_OPS - {"gpu.thread_id"} | {"gpu.barrier"}
    for op in module.walk():
        if op.name in meeting or op.name.startswith("wave."):
            raise Unsupported(f"{op.name} in a launched kernel")


@meaning("gpu.launch_func")
def launch_func(spec: Spec) -> Kernel:
    name, groups = spec.attr("kernel", Symbol), spec.segments()
    passed = len(spec.operands[groups[-2]])
    if len(spec.operands) != 6 + passed or spec.results:
        raise Unsupported("a gpu.launch_func that is asynchronous, or has clusters or dynamic shared memory")
    width = width_of(spec.operands[0])

    def run(m: Machine, *operands: Runtime) -> None:
        kernel = m.lookup(name)
        _require_independent_threads(m.lookup(Symbol(name.path[:-1])))
        if [arg.type for block in kernel.regions[0][:1] for arg in block.args] != list(spec.operands[6:]):
            raise Unsupported("a kernel with workgroup or private memory, or a lowered signature")
        sizes: list[Array] = [
            signed(m.known(size, "a launch size"), width).astype(np.int64) for size in all_lanes(operands[:6])
        ]
        for size in sizes:
            m.undefined_if(size < 1, "a launch size that is not positive")
        for level, given in (("grid", sizes[:3]), ("block", sizes[3:])):
            for size, known in zip(given, gpu.known_size(kernel, level), strict=False):
                m.undefined_if(size != known, f"a launch that contradicts known_{level}_size")
        count = math.prod(sizes, start=np.ones(1))
        m.give_up(count > m.setup.steps - m.steps)
        for number in range(m.setup.steps):
            if not (mask := m.running(count > number)).any():
                break
            rest, ids = np.array([number]), []
            for size in sizes:
                rest, index = np.divmod(rest, np.maximum(size, 1))
                ids.append(index)
            dims = {"gpu.grid_dim": sizes[:3], "gpu.block_dim": sizes[3:]}
            m.state[THREAD] = {**dims, "gpu.block_id": ids[:3], "gpu.thread_id": ids[3:]}
            with m.only(mask):
                m.call(kernel, operands[6:])
        m.state.pop(THREAD, None)

    return run
