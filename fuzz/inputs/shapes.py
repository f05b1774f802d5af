"""What the ops of a program demand of its dynamic sizes, such as that a matmul's operands fit together.

Each size is a formula over the axes of the arguments and the arguments that give sizes. A size that depends on anything
else is `None`, and demands nothing.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from mxfuzz.compiler.ir.affine import evaluate
from mxfuzz.compiler.ir.attributes import DYNAMIC, AffineExpr, AffineMap, AffineVar, IntArray, Number
from mxfuzz.compiler.ir.facts import Role, carried, operands_with, record_of
from mxfuzz.compiler.ir.limits import LIMITS
from mxfuzz.compiler.ir.linalg import IterationSpace, iteration_space
from mxfuzz.compiler.ir.ops import Op, Program, Value, callee_name, functions
from mxfuzz.compiler.ir.types import MemRefType, TensorType
from mxfuzz.fuzz.inputs.hints import Axis, Hints

Unknown: TypeAlias = Axis | Value


class Formula(NamedTuple):
    compute: Callable[..., int]
    operands: tuple[Size, ...]
    # How many formulas it holds, with itself.
    length: int = 1


Size: TypeAlias = int | Axis | Value | Formula
Shape: TypeAlias = Sequence[Size | None]


class Demand(NamedTuple):
    """`large` must equal `small`, or unless `exact` be larger."""

    large: Size
    small: Size
    exact: bool


def _divide(a: int, b: int) -> int:
    return a // max(b, 1)


def _ceil_divide(a: int, b: int) -> int:
    return -(-a // max(b, 1))


def _product(*factors: int) -> int:
    return math.prod(factors)


def _sum(*terms: int) -> int:
    return sum(terms)


_ARITHMETIC: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("arith.addi", "index.add"), operator.add),
    **dict.fromkeys(("arith.subi", "index.sub"), operator.sub),
    **dict.fromkeys(("arith.muli", "index.mul"), operator.mul),
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.floordivsi", "index.divs", "index.divu"), _divide),
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "index.ceildivs", "index.ceildivu"), _ceil_divide),
    **dict.fromkeys(("arith.minsi", "arith.minui", "index.mins", "index.minu"), min),
    **dict.fromkeys(("arith.maxsi", "arith.maxui", "index.maxs", "index.maxu"), max),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "index.casts", "index.castu"), int),
}


def value_of(size: Size, chosen: Callable[[Unknown], int]) -> int:
    if isinstance(size, Formula):
        return size.compute(*(value_of(operand, chosen) for operand in size.operands))
    return size if isinstance(size, int) else chosen(size)


def unknowns_in(size: Size) -> Iterator[Unknown]:
    if isinstance(size, Formula):
        for operand in size.operands:
            yield from unknowns_in(operand)
    elif not isinstance(size, int):
        yield size


def _formula(compute: Callable[..., int], *operands: Size | None) -> Size | None:
    known = tuple(operand for operand in operands if operand is not None)
    length = 1 + sum(size.length for size in known if isinstance(size, Formula))
    if len(known) < len(operands) or length > LIMITS.nesting:
        return None
    return compute(*known) if all(isinstance(size, int) for size in known) else Formula(compute, known, length)


def _integers(op: Op, name: str) -> Sequence[int]:
    found = op.attrs.get(name)
    return found.values if isinstance(found, IntArray) else ()


def _groups(op: Op) -> list[list[int]]:
    listed = op.attrs.get("reassociation")
    groups = [group for group in listed if isinstance(group, tuple)] if isinstance(listed, tuple) else []
    return [[number.bits for number in group if isinstance(number, Number)] for group in groups]


def _reach(expr: AffineExpr, *extents: int) -> int:
    """The size that an index needs."""
    return evaluate(expr, [extent - 1 for extent in extents]) + 1


def _applied(map_: AffineMap, pick: Callable[..., int], *operands: int) -> int:
    try:
        return pick(evaluate(result, operands[: map_.dims], operands[map_.dims :]) for result in map_.results)
    except ZeroDivisionError:
        # The program is undefined at these sizes.
        return 0


def _is_shaped(value: Value) -> bool:
    return isinstance(value.type, TensorType | MemRefType)


class ShapeDemands:
    """Reads the demands from a program. `counts` are the arguments whose value a batch chooses."""

    def __init__(self, program: Program, hints: Hints, counts: Collection[Value]) -> None:
        self.demands: list[Demand] = []
        # The number of points of each structured op, and of elements in each tensor.
        self.volumes: list[Size] = []
        self._hints, self._arguments = hints, set(program.body.args)
        self._numbers: dict[Value, Size | None] = {count: count for count in counts}
        self._shapes: dict[Value, Shape] = {}
        for argument in filter(_is_shaped, program.body.args):
            self._define(argument, [Axis(argument, at) for at, _ in enumerate(self._shape(argument))], False)
        self._uncalled = {path[-1]: op for path, op in functions(program.module) if path != program.entry}
        self._read(program.function)

    def _shape(self, value: Value) -> Shape:
        stated: Shape = value.type.shape if isinstance(value.type, TensorType | MemRefType) else ()
        return self._shapes.get(value, stated)

    def _define(self, value: Value, shape: Shape, demands: bool = True) -> None:
        """With `demands`, a size that the type states must be the one found."""
        stated = getattr(value.type, "shape", ())
        if not _is_shaped(value) or len(shape) != len(stated):
            return
        if demands:
            self._equal(stated, shape)
        self._shapes[value] = [found if size is None else size for size, found in zip(stated, shape, strict=True)]
        if isinstance(value.type, TensorType):
            self._note_volume(self._shapes[value])

    def _note_volume(self, shape: Shape) -> None:
        if (volume := _formula(_product, *shape)) is not None:
            self.volumes.append(volume)

    def _demand(self, large: Size | None, small: Size | None, exact: bool = True) -> None:
        if (
            large is not None
            and small is not None
            and large != small
            and any(unknowns_in(Formula(max, (large, small))))
        ):
            self.demands.append(Demand(large, small, exact))

    def _equal(self, first: Shape, second: Shape) -> None:
        for a, b in zip(first, second, strict=False):
            self._demand(a, b)

    def _number(self, value: Value) -> Size | None:
        literal = self._hints.literal(value)
        return self._numbers.get(value) if literal is None else literal

    def _filled(self, static: Sequence[int | None], operands: Sequence[Value]) -> Shape:
        given = map(self._number, operands)
        return [next(given, None) if size in (None, DYNAMIC) else size for size in static]

    def _read(self, outer: Op) -> None:
        for op in outer.children():
            if op.regions and op.regions[0] and (initial := carried(op)):
                for argument, value in zip(op.regions[0][0].args[-len(initial) :], initial, strict=False):
                    self._define(argument, self._shape(value))
            self._read(op)
            if len(op.results) == 1 and not _is_shaped(op.results[0]):
                self._numbers[op.results[0]] = self._computed(op)
            for result, shape in zip(op.results, self._result_shapes(op), strict=False):
                self._define(result, shape)

    def _computed(self, op: Op) -> Size | None:
        if record_of(op).measures:
            dim, shape = self._hints.literal(op.operands[1]), self._shape(op.operands[0])
            return shape[dim] if dim is not None and 0 <= dim < len(shape) else None
        compute, map_ = _ARITHMETIC.get(op.name), op.attrs.get("map")
        if op.name in ("affine.apply", "affine.min", "affine.max") and isinstance(map_, AffineMap):
            compute = partial(_applied, map_, min if op.name == "affine.min" else max)
        return compute and _formula(compute, *map(self._number, op.operands))

    def _result_shapes(self, op: Op) -> Sequence[Shape]:
        record, shapes = record_of(op), [self._shape(value) for value in op.operands if _is_shaped(value)]
        if space := iteration_space(op.form):
            return self._structured(op, space)
        if rule := _RULES.get(op.name.partition(".")[2]) if shapes and op.name.startswith(_DIALECTS) else None:
            return [rule(self, op, shapes)]
        if (record.elementwise or record.same_sizes) and shapes:
            for other in shapes[1:]:
                self._equal(shapes[0], other)
            return [shapes[0]] * len(op.results)
        if callee := callee_name(op.form):
            return self._called(op, self._uncalled.pop(callee, None))
        if initial := carried(op):
            return list(map(self._shape, initial))
        if op.name in ("scf.if", "scf.execute_region") and op.results:
            return list(map(self._shape, op.regions[0][-1].ops[-1].operands))
        if len(op.results) != 1 or not _is_shaped(result := op.results[0]):
            return ()
        # An update returns a tensor like its destination.
        same = [value for value in op.operands if value.type is result.type and isinstance(value.type, TensorType)]
        return [
            self._shape(same[-1])
            if same
            else self._filled(getattr(result.type, "shape", ()), operands_with(Role.SIZE, op))
        ]

    def _called(self, call: Op, callee: Op | None) -> Sequence[Shape]:
        """Only the first call of a function is followed."""
        if callee is None:
            return ()
        for parameter, value in zip(callee.regions[0][0].args, call.operands, strict=False):
            self._numbers[parameter] = self._number(value)
            self._define(parameter, self._shape(value))
        self._read(callee)
        return list(map(self._shape, callee.regions[0][-1].ops[-1].operands))

    def _structured(self, op: Op, space: IterationSpace) -> Sequence[Shape]:
        shapes, extents = list(map(self._shape, op.operands)), []
        for loop in range(space.loops):
            sizes = [size for at, dim in space.extents_of(loop) if (size := shapes[at][dim]) is not None]
            self._equal(sizes, sizes[1:])
            extents.append(sizes[0] if sizes else None)
        for map_, shape in zip(space.maps, shapes, strict=True):
            for result, size in zip(map_.results, shape, strict=True):
                if not isinstance(result, AffineVar):
                    self._demand(size, _formula(partial(_reach, result), *extents), exact=False)
        self._note_volume(extents)
        return shapes[space.inputs :]

    def _slice(self, op: Op, whole: Shape, part: Value) -> Shape:
        """The shape of the part. An offset that is not known counts as 0, and such a stride as 1."""
        counts, lists = _integers(op, "operandSegmentSizes")[-3:], []
        operands = iter(op.operands[len(op.operands) - sum(counts) :])
        for name, count in zip(("offsets", "sizes", "strides"), counts, strict=True):
            lists.append(self._filled(_integers(op, f"static_{name}"), [next(operands) for _ in range(count)]))
        moves = not self._arguments.isdisjoint(operands_with(Role.INDEX, op))
        for bound, offset, size, stride in zip(whole, *lists, strict=False):
            if offset is None and moves and not isinstance(bound, int):
                # Each input has its own offset, so leave room for many.
                offset = _formula(_product, size, 2)
            end = _formula(lambda first, n, step: first + (n - 1) * step + 1, offset or 0, size, stride or 1)
            self._demand(bound, end, exact=False)
            self._demand(size, 0, exact=False)
        dynamic = (
            size for size, static in zip(lists[1], _integers(op, "static_sizes"), strict=True) if static == DYNAMIC
        )
        return [next(dynamic, None) if size is None else size for size in getattr(part.type, "shape", ())]

    def extract_slice(self, op: Op, shapes: list[Shape]) -> Shape:
        return self._slice(op, shapes[0], op.results[0])

    def insert_slice(self, op: Op, shapes: list[Shape]) -> Shape:
        self._equal(shapes[0], self._slice(op, shapes[1], op.operands[0]))
        return shapes[1]

    def pad(self, op: Op, shapes: list[Shape]) -> Shape:
        amounts = self._filled([*_integers(op, "static_low"), *_integers(op, "static_high")], op.operands[1:])
        for amount in amounts:
            self._demand(amount, 0, exact=False)
        return [_formula(_sum, *parts) for parts in zip(shapes[0], amounts, amounts[len(shapes[0]) :], strict=False)]

    def concat(self, op: Op, shapes: list[Shape]) -> Shape:
        axis, joined = getattr(op.attrs.get("dim"), "bits", 0), []
        for dim, sizes in enumerate(zip(*shapes, strict=True)):
            self._equal(sizes, () if dim == axis else sizes[1:])
            joined.append(_formula(_sum, *sizes) if dim == axis else sizes[0])
        return joined

    def collapse_shape(self, op: Op, shapes: list[Shape]) -> Shape:
        return [_formula(_product, *(shapes[0][dim] for dim in group)) for group in _groups(op)]

    def expand_shape(self, op: Op, shapes: list[Shape]) -> Shape:
        sizes = self._filled(_integers(op, "static_output_shape"), op.operands[1:])
        self._equal(shapes[0], self.collapse_shape(op, [sizes]))
        return sizes

    def reshape(self, op: Op, shapes: list[Shape]) -> Shape:
        listing = self._hints.definitions.get(op.operands[1])
        listed = listing and listing.name == "tensor.from_elements"
        sizes = list(map(self._number, listing.operands)) if listing and listed else self._shape(op.results[0])
        self._demand(_formula(_product, *shapes[0]), _formula(_product, *sizes))
        return sizes

    def bitcast(self, op: Op, shapes: list[Shape]) -> Shape:
        """IREE's lists the dynamic sizes of its source, and then those of its result."""
        stated = getattr(op.results[0].type, "shape", ())
        if op.name == "tensor.bitcast":
            return shapes[0]
        self._equal(shapes[0], self._filled(getattr(op.operands[0].type, "shape", ()), op.operands[1:]))
        return self._filled(stated, op.operands[len(op.operands) - stated.count(None) :])

    def _tiled(self, op: Op, plain: Shape, packed: Shape, whole_tiles: bool) -> None:
        static = _integers(op, "static_inner_tiles")
        sizes = self._filled(static, op.operands[len(op.operands) - static.count(DYNAMIC) :])
        self._equal(packed[len(plain) :], sizes)
        tiles = dict(zip(_integers(op, "inner_dims_pos"), sizes, strict=True))
        for outer, dim in zip(packed, _integers(op, "outer_dims_perm") or range(len(plain)), strict=False):
            if dim not in tiles:
                self._demand(outer, plain[dim])
            elif whole_tiles:
                self._demand(plain[dim], _formula(_product, outer, tiles[dim]))
            else:
                self._demand(outer, _formula(_ceil_divide, plain[dim], tiles[dim]))

    def pack(self, op: Op, shapes: list[Shape]) -> Shape:
        self._tiled(op, shapes[0], shapes[1], whole_tiles=_integers(op, "operandSegmentSizes")[2:3] == (0,))
        return shapes[1]

    def unpack(self, op: Op, shapes: list[Shape]) -> Shape:
        self._tiled(op, shapes[1], shapes[0], whole_tiles=False)
        return shapes[1]


_DIALECTS = ("tensor.", "memref.", "linalg.", "iree_tensor_ext.")
# By an op's name in any of those dialects. A rule gets the shapes of the op's tensors and memrefs.
_RULES: dict[str, Callable[[ShapeDemands, Op, list[Shape]], Shape]] = {
    **{name: getattr(ShapeDemands, name) for name in ("extract_slice", "insert_slice", "pad", "concat", "reshape")},
    **{name: getattr(ShapeDemands, name) for name in ("collapse_shape", "expand_shape", "pack", "unpack", "bitcast")},
    **dict.fromkeys(("subview", "dispatch.tensor.load"), ShapeDemands.extract_slice),
    "dispatch.tensor.store": ShapeDemands.insert_slice,
    "parallel_insert_slice": ShapeDemands.insert_slice,
}
