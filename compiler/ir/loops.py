"""The parts of loops and of affine ops: which block arguments are counters, and which operands feed which map."""

from __future__ import annotations

from collections.abc import Sequence

from mxfuzz.compiler.ir.affine import IntegerSet
from mxfuzz.compiler.ir.attributes import AffineMap
from mxfuzz.compiler.ir.ops import Op, Value

PARALLEL_LOOPS = frozenset({"scf.parallel", "scf.forall", "affine.parallel"})
LOOPS = PARALLEL_LOOPS | {"scf.for", "scf.while", "affine.for"}
# For each op: how many operands come before those of its maps, and the attributes that hold the maps.
MAPS = {
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), (0, ("map",))),
    **dict.fromkeys(("affine.load", "affine.vector_load"), (1, ("map",))),
    **dict.fromkeys(("affine.store", "affine.vector_store"), (2, ("map",))),
    "affine.for": (0, ("lowerBoundMap", "upperBoundMap")),
    "affine.parallel": (0, ("lowerBoundsMap", "upperBoundsMap")),
    "affine.if": (0, ("condition",)),
}


def counters_of(loop: Op) -> Sequence[Value]:
    """Empty for `scf.while`."""
    arguments = loop.regions[0][0].args
    if loop.name in ("scf.parallel", "affine.parallel"):
        return arguments
    return [] if loop.name == "scf.while" else arguments[: len(arguments) - len(loop.results)]


def map_operands(op: Op) -> list[tuple[str, AffineMap, slice]]:
    """Each map of an affine op, or its set as a map: the attribute's name, the map, and where its operands are."""
    start, names = MAPS.get(op.name, (0, ()))
    found = []
    for name in names:
        map_ = condition.map if (condition := IntegerSet.of(op.attrs.get(name))) else op.attrs.get(name)
        if isinstance(map_, AffineMap):
            found.append((name, map_, slice(start, start := start + map_.dims + map_.symbols)))
    return found
