"""The `wave` dialect. A tile is its whole logical value, so nothing here depends on a layout."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mxfuzz.compiler.ir.types import shape_of
from mxfuzz.oracles.machine.access import Access
from mxfuzz.oracles.machine.control import Machine
from mxfuzz.oracles.machine.memory import View, grid
from mxfuzz.oracles.machine.registry import Kernel, Spec, meaning
from mxfuzz.oracles.machine.values import Array, Lanes


def _covered(m: Machine, access: Access, view: View, origin: Sequence[Lanes], shape: tuple[int, ...]) -> list[Array]:
    return [start + step for start, step in zip(access.start(m, view, origin), grid(shape), strict=True)]


@meaning("wave.load")
def load(spec: Spec) -> Kernel:
    access, shape = Access.of(spec, spec.operands[0]), shape_of(spec.result)
    return lambda m, view, *origin: access.read(m, view, _covered(m, access, view, origin, shape))


@meaning("wave.store")
def store(spec: Spec) -> Kernel:
    access, shape = Access.of(spec, spec.operands[1]), shape_of(spec.operands[0])
    return lambda m, tile, view, *origin: access.write(m, view, _covered(m, access, view, origin, shape), tile)


@meaning("wave.splat")
def splat(spec: Spec) -> Kernel:
    shape = shape_of(spec.result)
    return lambda m, value: value.move(lambda a: np.broadcast_to(a, (*shape, a.shape[-1])))


@meaning("wave.convert_layout")
def convert_layout(spec: Spec) -> Kernel:
    return lambda m, tile: tile
