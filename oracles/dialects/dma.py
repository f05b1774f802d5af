"""DMA transfers of `affine` and `memref`. A transfer is complete when it starts, so a missing wait does not show."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.attributes import AffineMap
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.types import MemRefType, Scalar
from mxfuzz.oracles.dialects.affine import Map
from mxfuzz.oracles.machine.access import memref_type, numbers
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, element_offsets, read, size_of, write
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import Lanes, Runtime, Unsupported, all_lanes, of_kind


def _space(type_: MemRefType) -> int:
    number = (type_.space or "0").partition(" ")[0]
    if not number.isdigit():
        raise Unsupported(f"a DMA transfer in the memory space {type_.space}")
    return int(number)


@meaning("affine.dma_start", "memref.dma_start")
def start(spec: Spec) -> Kernel:
    """It moves consecutive elements. With a stride, the slower memory has them in runs of a given length."""
    first, second, third = (at for at, type_ in enumerate(spec.operands) if isinstance(type_, MemRefType))
    types = [memref_type(spec.operands[at]) for at in (first, second)]
    if not isinstance(element := types[0].element, Scalar):
        raise Unsupported(f"a DMA transfer of {element}")
    maps: list[Map] = []
    if spec.name == "affine.dma_start":
        maps = [Map(spec.attr(f"{name}_map", AffineMap)) for name in ("src", "dst", "tag")]
        count_at = third + 1 + maps[2].inputs
        strides_at = count_at + 1
    else:
        count_at, strides_at = third - 1, third + 1 + len(memref_type(spec.operands[third]).shape)
    slower = int(_space(types[0]) > _space(types[1])) if strides_at < len(spec.operands) else None

    def indices(m: Machine, side: int, operands: Sequence[Runtime]) -> Sequence[Lanes]:
        given = operands[(first, second)[side] + 1 :]
        if maps:
            return maps[side].results(m, all_lanes(given[: maps[side].inputs]))
        return all_lanes(given[: len(types[side].shape)])

    def run(m: Machine, *operands: Runtime) -> None:
        count, *strides = numbers(m, all_lanes([operands[count_at], *operands[strides_at:]]), "a size")
        m.give_up(count > LIMITS.memref_elements // m.batch)
        moved = np.arange(np.max(count * m.running(), initial=0))[:, None]
        views, offsets = [of_kind(View, operands[at]) for at in (first, second)], []
        for side, view in enumerate(views):
            steps = moved // strides[1] * strides[0] + moved % strides[1] if side == slower else moved
            begin = element_offsets(view, numbers(m, indices(m, side, operands)), element)
            offsets.append(begin + steps * size_of(element))
        value = read(m, views[0].aligned, offsets[0], element.width, moved < count)
        write(m, views[1].aligned, offsets[1], value, moved < count)

    return run


@meaning("affine.dma_wait", "memref.dma_wait")
def wait(spec: Spec) -> Kernel:
    spec.ignore("tag_map")
    return lambda m, *operands: None
