"""The `rocdl` ops that concern the lanes of a wave, which run in lockstep."""

from __future__ import annotations

from functools import partial

import numpy as np

from mxfuzz.compiler.ir.attributes import DialectAttr
from mxfuzz.compiler.ir.types import INDEX
from mxfuzz.oracles.dialects.llvm import borrowed
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning, width_of
from mxfuzz.oracles.machine.values import (
    Lanes,
    inherit,
    spread,
    wrap,
)


@meaning("rocdl.mbcnt.lo", "rocdl.mbcnt.hi", wave=True)
def count_below(spec: Spec) -> Kernel:
    """Adds how many bits of one half of a 64-bit mask belong to lower lanes."""
    first = 32 * spec.name.endswith("hi")
    spec.ignore("arg_attrs", "res_attrs")

    def run(m: Machine, mask: Lanes, base: Lanes) -> Lanes:
        below = (1 << np.clip(m.lane() - first, 0, 32)) - 1
        return Lanes(base.bits + np.bitwise_count(mask.bits & below), spread(mask, base))

    return run


@meaning("rocdl.ds_bpermute", wave=True)
def permute(spec: Spec) -> Kernel:
    """Each lane reads the lane at a byte address. One that is not running gives 0."""

    def run(m: Machine, address: Lanes, value: Lanes) -> Lanes:
        lane = (address.bits >> 2 & 63).astype(np.intp)
        entry = np.arange(m.batch) - m.lane() + lane % m.wave
        present = (lane < m.wave) & m.running()[entry]
        return inherit(value.move(lambda a: np.broadcast_to(a, m.batch)[entry] * present), spread(address))

    return run


def launch_index(spec: Spec, name: str, axis: str) -> Kernel:
    spec.ignore("range")
    index, width = borrowed(name, (), INDEX, dimension=DialectAttr("gpu", f"dim {axis}")), width_of(spec.result)
    return lambda m: Lanes(wrap(index(m).bits, width))


_INDICES = {
    "workitem.id": "thread_id",
    "workgroup.id": "block_id",
    "workgroup.dim": "block_dim",
    "grid.dim": "grid_dim",
}
for _name, _other in _INDICES.items():
    for _axis in "xyz":
        _meaning = partial(launch_index, name=f"gpu.{_other}", axis=_axis)
        meaning(f"rocdl.{_name}.{_axis}", wave=_name == "workitem.id")(_meaning)


@meaning("rocdl.barrier", "rocdl.s.barrier", "amdgpu.lds_barrier")
def synchronize(spec: Spec) -> Kernel:
    spec.ignore(*spec.unread)
    return lambda m: m.synchronize()


@meaning("rocdl.s.waitcnt", "rocdl.sched.barrier", "amdgpu.sched_barrier", "llvm.fence")
def order(spec: Spec) -> Kernel:
    """These order one lane's own instructions, and make no lane wait for another."""
    spec.ignore(*spec.unread)
    return lambda m: None
