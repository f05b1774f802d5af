"""The iteration space of a structured `linalg` op, as its generic form states it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mxfuzz.compiler.ir.attributes import AffineBinary, AffineExpr, AffineMap, AffineVar, DialectAttr, IntArray
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import MemRefType, TensorType, Type


@dataclass(frozen=True)
class IterationSpace:
    """`maps` has one map for each operand: first the `inputs`, then the outputs."""

    maps: tuple[AffineMap, ...]
    inputs: int
    reductions: frozenset[int]

    @property
    def loops(self) -> int:
        return self.maps[0].dims

    def extents_of(self, loop: int) -> list[tuple[int, int]]:
        """Each operand, with the dimension of it, whose size is that of the loop."""
        return [
            (operand, dim)
            for operand, map_ in enumerate(self.maps)
            for dim, result in enumerate(map_.results)
            if result == AffineVar("d", loop)
        ]


def loops_in(expr: AffineExpr) -> set[int]:
    """The loops on which an index depends."""
    if isinstance(expr, AffineBinary):
        return loops_in(expr.left) | loops_in(expr.right)
    return {expr.position} if isinstance(expr, AffineVar) else set()


def _rank(type_: Type) -> int:
    return len(type_.shape) if isinstance(type_, TensorType | MemRefType) else 0


def _integers(form: Form, name: str) -> tuple[int, ...] | None:
    found = form.attrs.get(name)
    return found.values if isinstance(found, IntArray) else None


def _projection(loops: int, used: Sequence[int]) -> AffineMap:
    return AffineMap(loops, 0, tuple(AffineVar("d", loop) for loop in used))


def _maps(form: Form, inputs: int) -> tuple[AffineMap, ...]:
    stated = form.attrs.get("indexing_maps") or form.attrs.get("linalg.memoized_indexing_maps")
    if isinstance(stated, tuple):
        return tuple(map_ for map_ in stated if isinstance(map_, AffineMap))
    if record_of(form).has_own_maps:
        return ()
    ranks = list(map(_rank, form.operands))
    loops = max(ranks)
    whole = _projection(loops, range(loops))
    if (permutation := _integers(form, "permutation")) is not None:
        return _projection(loops, sorted(range(len(permutation)), key=permutation.__getitem__)), whole
    if (lacking := _integers(form, "dimensions")) is not None:
        part = _projection(loops, [loop for loop in range(loops) if loop not in lacking])
        return (part, whole) if form.name == "linalg.broadcast" else (whole,) * inputs + (part,) * inputs
    return tuple(whole if rank else _projection(loops, ()) for rank in ranks)


def iteration_space(form: Form) -> IterationSpace | None:
    """`None` if the op is not structured, or if it lacks maps that fit its operands."""
    if not record_of(form).structured or not form.operands:
        return None
    count, segments = len(form.operands), _integers(form, "operandSegmentSizes")
    inputs = segments[0] if segments else count // 2 if form.name == "linalg.reduce" else count - 1
    maps = _maps(form, inputs)
    ranks_fit = [len(map_.results) for map_ in maps] == list(map(_rank, form.operands))
    if not ranks_fit or any(map_.symbols or map_.dims != maps[0].dims for map_ in maps):
        return None
    if isinstance(kinds := form.attrs.get("iterator_types"), tuple):
        reductions = {at for at, kind in enumerate(kinds) if isinstance(kind, DialectAttr) and kind.body != "parallel"}
    else:
        written = (loops_in(result) for map_ in maps[inputs:] for result in map_.results)
        reductions = set(range(maps[0].dims)).difference(*written)
    space = IterationSpace(maps, inputs, frozenset(reductions))
    return space if all(map(space.extents_of, range(space.loops))) else None
