"""Edits that shrink loop nests: fewer loops, trips and carried values, simpler subscripts, and smaller buffers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mxfuzz.compiler.ir.affine import IntegerSet, combine, substitute, variables
from mxfuzz.compiler.ir.attributes import (
    DYNAMIC,
    AffineBinary,
    AffineExpr,
    AffineMap,
    AffineVar,
    Attribute,
    Dense,
    IntArray,
    Number,
    dense,
    integer,
    to_signed,
)
from mxfuzz.compiler.ir.builder import clone, make_constant
from mxfuzz.compiler.ir.facts import Role, carried, record_of, roles_of
from mxfuzz.compiler.ir.loops import LOOPS, MAPS, counters_of, map_operands
from mxfuzz.compiler.ir.ops import Form, Op, Program, Value, callee_name, functions
from mxfuzz.compiler.ir.types import INDEX, FunctionType, IntType, MemRefType, TensorType, Type
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.oracles.machine.values import Lanes

_LIMITS = (Role.START, Role.BOUND, Role.STEP)
# Constants past this are all as complicated.
_LARGE = 16


def _ops(failing: FailingProgram) -> list[Op]:
    return [op for block in bodies(failing.program) for op in block.ops]


def _expr_weight(expr: AffineExpr) -> int:
    if isinstance(expr, AffineBinary):
        return 4 + _expr_weight(expr.left) + _expr_weight(expr.right)
    return min(abs(expr), _LARGE) + (expr < 0) if isinstance(expr, int) else _LARGE // 4


def weight(program: Program) -> int:
    """How complicated the loops and the affine maps of a program are."""
    ops, total = list(program.module.walk()), 0
    known = {op.results[0]: op.attrs.get("value") for op in ops if record_of(op).literal}
    for op in ops:
        total += sum(1 + _expr_weight(expr) for _, map_, _ in map_operands(op) for expr in map_.results)
        if op.name in LOOPS:
            limits = [known.get(value) for value in _limits(op)] + [op.attrs.get("step")]
            total += sum(_expr_weight(limit.signed) if isinstance(limit, Number) else 0 for limit in limits)
    return total


def _limits(loop: Op) -> list[Value]:
    return [value for value, role in zip(loop.operands, roles_of(loop.form), strict=True) if role in _LIMITS]


def _rebuild(op: Op, operands: Sequence[Value], results: Sequence[Value], **attrs: Attribute) -> None:
    op.operands, op.results = operands, results
    types = [value.type for value in operands], [value.type for value in results]
    op.form = Form.of(op.name, *types, {**op.attrs, **attrs}, op.form.discardable)


def _seen_number(failing: FailingProgram, value: Value) -> int | None:
    seen = failing.seen.get(value)
    return to_signed(int(seen.bits.flat[0]), 64) if isinstance(seen, Lanes) and value.type is INDEX else None


def _smaller_numbers(number: int) -> list[int]:
    return sorted({0, 1, 2, int(number / 2), number - (number > 0) + (number < 0)} - {number}, key=abs)


def _simpler(expr: AffineExpr) -> Iterator[AffineExpr]:
    if isinstance(expr, int):
        yield from _smaller_numbers(expr)
    elif isinstance(expr, AffineVar):
        yield from (0, 1)
    else:
        yield from (0, expr.left, expr.right)
        yield from (combine(expr.operator, left, expr.right) for left in _simpler(expr.left))
        rights = (right for right in _simpler(expr.right) if expr.operator in "+*" or right != 0)
        yield from (combine(expr.operator, expr.left, right) for right in rights)


def _set_map(op: Op, name: str, results: Sequence[AffineExpr], equalities: Sequence[bool] = ()) -> None:
    """Give one of an op's maps these results, and drop the operands that it no longer uses."""
    position, (_, old, span) = next(entry for entry in enumerate(map_operands(op)) if entry[1][0] == name)
    used = sorted({v for expr in results for v in variables(expr)}, key=lambda v: (v.kind, v.position))
    dims = sum(v.kind == "d" for v in used)
    renamed = {v: AffineVar(v.kind, at if v.kind == "d" else at - dims) for at, v in enumerate(used)}
    map_ = AffineMap(dims, len(used) - dims, tuple(substitute(expr, renamed) for expr in results))
    operands = list(op.operands)
    operands[span] = [op.operands[span][v.position + old.dims * (v.kind == "s")] for v in used]
    attrs: dict[str, Attribute] = {name: map_}
    if condition := IntegerSet.of(op.attrs[name]):
        attrs[name] = IntegerSet(map_, tuple(equalities) or condition.equalities).attribute()
    if isinstance(groups := op.attrs.get("operandSegmentSizes"), IntArray):
        sizes = (*groups.values[:position], len(used), *groups.values[position + 1 :])
        attrs["operandSegmentSizes"] = replace(groups, values=sizes)
    _rebuild(op, operands, op.results, **attrs)


def simplify_maps(failing: FailingProgram) -> Iterator[Edit]:
    """In a bound, a subscript or a condition: fix a variable at its value, simplify a part, or drop an alternative."""
    for op in _ops(failing):
        for name, map_, span in map_operands(op):
            results, options = map_.results, list[tuple[Sequence[AffineExpr], Sequence[bool]]]()
            for at, operand in enumerate(op.operands[span]):
                variable = AffineVar("d", at) if at < map_.dims else AffineVar("s", at - map_.dims)
                if (number := _seen_number(failing, operand)) is not None:
                    options.append(([substitute(expr, {variable: number}) for expr in results], ()))
            for at, expr in enumerate(results):
                options += [((*results[:at], new, *results[at + 1 :]), ()) for new in dict.fromkeys(_simpler(expr))]
                if len(results) > 1 and op.name in ("affine.for", "affine.if", "affine.min", "affine.max"):
                    flags = condition.equalities if (condition := IntegerSet.of(op.attrs[name])) else ()
                    options.append((results[:at] + results[at + 1 :], flags[:at] + flags[at + 1 :]))
            for option in options:
                edit = Edit(failing)
                _set_map(edit.ops[op], name, *option)
                yield edit


def shorten_loops(failing: FailingProgram) -> Iterator[Edit]:
    """Make a constant bound or step smaller: in one loop, or in all that have it, so that they keep one range."""
    loops = [op for op in _ops(failing) if op.name in LOOPS]
    for op in _ops(failing):
        value = op.attrs.get("value" if record_of(op).literal else "step")
        if not isinstance(value, Number) or not (value.type is INDEX or isinstance(value.type, IntType)):
            continue
        if op in loops:
            edit = Edit(failing)
            _rebuild(copy := edit.ops[op], copy.operands, copy.results, step=integer(1, INDEX))
            yield edit
        users = [loop for loop in loops if op.results and op.results[0] in _limits(loop)]
        for number in _smaller_numbers(value.signed) if users else ():
            for chosen in dict.fromkeys([tuple(users), *zip(users, strict=True)]):
                edit = Edit(failing)
                old, new = edit.value(op.results[0]), edit.prepend(make_constant(number, value.type))
                for loop in map(edit.ops.__getitem__, chosen):
                    loop.operands = [new if operand is old else operand for operand in loop.operands]
                yield edit
    ends = [(op, op.attrs["upperBoundMap"]) for op in loops if op.name == "affine.for"]
    for end in dict.fromkeys(end for _, end in ends):
        if isinstance(end, AffineMap) and isinstance(limit := end.results[0], int):
            for smaller in _smaller_numbers(limit):
                edit = Edit(failing)
                for op in (op for op, own in ends if own == end):
                    _set_map(edit.ops[op], "upperBoundMap", [smaller])
                yield edit


def start_at_zero(failing: FailingProgram) -> Iterator[Edit]:
    """Shift the range of an `affine.for` to start at 0, and the maps that use its counter the other way."""
    for op in (op for op in _ops(failing) if op.name == "affine.for"):
        (_, lower, _), (_, upper, _) = map_operands(op)
        if isinstance(start := lower.results[0], int) and start:
            edit = Edit(failing)
            loop = edit.ops[op]
            _set_map(loop, "lowerBoundMap", [0])
            _set_map(loop, "upperBoundMap", [combine("+", end, -start) for end in upper.results])
            for user in loop.walk():
                for position in range(len(map_operands(user))):
                    name, map_, span = map_operands(user)[position]
                    dims = (AffineVar("d", at) for at, v in enumerate(user.operands[span]) if v in counters_of(loop))
                    shift = {dim: combine("+", dim, start) for dim in dims}
                    _set_map(user, name, [substitute(expr, shift) for expr in map_.results])
            yield edit


def run_one_trip(failing: FailingProgram) -> Iterator[Edit]:
    """Replace a counted loop with its body, at the counters of its last trip, or with all at 0 or at 1."""
    for op in (op for op in _ops(failing) if op.name in LOOPS and op.name != "scf.while"):
        counters = counters_of(op)
        last = tuple(_seen_number(failing, counter) or 0 for counter in counters)
        for numbers in dict.fromkeys([last, (0,) * len(last), (1,) * len(last)]):
            edit = Edit(failing)
            body = edit.ops[op].regions[0][0]
            given = [edit.prepend(make_constant(n, c.type)) for n, c in zip(numbers, counters, strict=True)]
            if len(body.args) == len(given) + len(carried(op)) and len(body.ops[-1].operands) == len(op.results):
                for argument, value in zip(body.args, [*given, *carried(op)], strict=True):
                    edit.replace_uses(argument, value)
                edit.splice(op, body.ops[:-1], body.ops[-1].operands)
                yield edit


def _without(items: Sequence[Value], *positions: int) -> list[Value]:
    return [item for at, item in enumerate(items) if at not in positions]


def drop_carried_values(failing: FailingProgram) -> Iterator[Edit]:
    """Stop carrying one value round a loop. Its uses get its first value."""
    for op in _ops(failing):
        count = len(op.results) if op.name in ("scf.for", "affine.for", "scf.while") else 0
        if len(carried(op)) != count:
            continue
        for position in range(-count, 0):
            edit = Edit(failing)
            loop = edit.ops[op]
            first = loop.operands[position]
            for (block,) in loop.regions:
                edit.replace_uses(block.args.pop(position), first)
                end = block.ops[-1]
                _rebuild(end, _without(end.operands, len(end.operands) + position), ())
            edit.replace_uses(loop.results[position], first)
            attrs: dict[str, Attribute] = {}
            if isinstance(groups := op.attrs.get("operandSegmentSizes"), IntArray):
                attrs["operandSegmentSizes"] = replace(groups, values=(*groups.values[:-1], count - 1))
            operands = _without(loop.operands, len(loop.operands) + position)
            _rebuild(loop, operands, _without(loop.results, count + position), **attrs)
            yield edit


def _drop_affine_axis(loop: Op, axis: int) -> None:
    for end in ("lower", "upper"):
        groups, map_ = loop.attrs[f"{end}BoundsGroups"], loop.attrs[f"{end}BoundsMap"]
        assert isinstance(groups, Dense) and isinstance(groups.type, TensorType) and isinstance(map_, AffineMap)
        sizes = list(groups.bits * (groups.type.shape[0] or 1) if len(groups.bits) == 1 else groups.bits)
        start, count = sum(sizes[:axis]), sizes.pop(axis)
        _set_map(loop, f"{end}BoundsMap", map_.results[:start] + map_.results[start + count :])
        kept = dense(tuple(sizes), replace(groups.type, shape=(len(sizes),)))
        _rebuild(loop, loop.operands, loop.results, **{f"{end}BoundsGroups": kept})
    steps = loop.attrs["steps"]
    assert isinstance(steps, tuple)
    _rebuild(loop, loop.operands, loop.results, steps=steps[:axis] + steps[axis + 1 :])


def _drop_forall_axis(loop: Op, axis: int) -> None:
    operands, sizes = iter(loop.operands), list[int]()
    kept: list[Value] = []
    attrs: dict[str, Attribute] = {}
    for name in ("staticLowerBound", "staticUpperBound", "staticStep"):
        static = loop.attrs[name]
        assert isinstance(static, IntArray)
        given = {at: next(operands) for at, number in enumerate(static.values) if number == DYNAMIC}
        given.pop(axis, None)
        kept += given.values()
        sizes.append(len(given))
        attrs[name] = replace(static, values=static.values[:axis] + static.values[axis + 1 :])
    attrs["operandSegmentSizes"] = IntArray((*sizes, len(loop.results)), 32)
    _rebuild(loop, [*kept, *operands], loop.results, **attrs)


def drop_axes(failing: FailingProgram) -> Iterator[Edit]:
    """Take one counter from a parallel loop, and fix it at its last value."""
    for op in (op for op in _ops(failing) if op.name in LOOPS):
        rank = len(counters_of(op))
        for axis in range(rank) if rank > 1 else ():
            edit = Edit(failing)
            loop, number = edit.ops[op], _seen_number(failing, counters_of(op)[axis]) or 0
            edit.replace_uses(loop.regions[0][0].args.pop(axis), edit.prepend(make_constant(number, INDEX)))
            if op.name == "scf.parallel":
                operands = _without(loop.operands, axis, rank + axis, 2 * rank + axis)
                sizes = IntArray((*[rank - 1] * 3, len(op.results)), 32)
                _rebuild(loop, operands, loop.results, operandSegmentSizes=sizes)
            else:
                (_drop_forall_axis if op.name == "scf.forall" else _drop_affine_axis)(loop, axis)
            yield edit


def inline_calls(failing: FailingProgram) -> Iterator[Edit]:
    defined = {path[-1]: function.regions[0] for path, function in functions(failing.program.module)}
    for op in _ops(failing):
        if (callee := callee_name(op.form)) and len(body := defined.get(callee, [])) == 1:
            edit = Edit(failing)
            values = dict(zip(body[0].args, edit.ops[op].operands, strict=False))
            *copies, last = (clone(inner, values) for inner in body[0].ops)
            edit.splice(op, copies, last.operands)
            yield edit


def _resized(failing: FailingProgram, old: MemRefType, shape: Sequence[int]) -> Edit:
    """Give every memref of one type a smaller shape. An argument keeps the first of its elements."""
    edit, new = Edit(failing), replace(old, shape=tuple(shape))

    def change(type_: Type) -> Type:
        if isinstance(type_, FunctionType):
            return FunctionType(tuple(map(change, type_.inputs)), tuple(map(change, type_.results)))
        return new if type_ is old else type_

    for argument, bits in edit.inputs.items():
        if argument.type is old:
            edit.inputs[argument] = np.ascontiguousarray(bits[tuple(map(slice, shape))])
    for op in edit.program.module.walk():
        for value in [*op.results, *(arg for region in op.regions for block in region for arg in block.args)]:
            value.type = change(value.type)
    for op in edit.program.module.walk():
        types = {name: change(value) for name, value in op.attrs.items() if isinstance(value, FunctionType)}
        _rebuild(op, op.operands, op.results, **types)
    return edit


def _plain_memrefs(failing: FailingProgram) -> dict[MemRefType, list[int]]:
    """The static row-major types with their sizes, in a program with loops or affine ops."""
    if not any(form.name in LOOPS or form.name in MAPS for form in failing.program.forms):
        return {}
    types = (type_ for form in failing.program.forms for type_ in form.operands if isinstance(type_, MemRefType))
    return {t: [size or 0 for size in t.shape] for t in types if not t.layout and None not in t.shape}


def shrink_buffers(failing: FailingProgram) -> Iterator[Edit]:
    for type_, shape in _plain_memrefs(failing).items():
        for dim, size in enumerate(shape):
            for smaller in range(1, size) if size <= _LARGE else (1, 2, size // 2, size - 1):
                yield _resized(failing, type_, [*shape[:dim], smaller, *shape[dim + 1 :]])


def drop_dimensions(failing: FailingProgram) -> Iterator[Edit]:
    """Take one dimension from an argument that only plain loads and stores use."""
    for argument in failing.program.body.args:
        type_, users = argument.type, [op for op in _ops(failing) if argument in op.operands]
        if not isinstance(type_, MemRefType) or type_ not in _plain_memrefs(failing) or len(type_.shape) < 2:
            continue
        if not all(op.name in ("affine.load", "affine.store", "memref.load", "memref.store") for op in users):
            continue
        for dim in range(len(type_.shape)):
            edit = Edit(failing)
            value = edit.value(argument)
            value.type = replace(type_, shape=type_.shape[:dim] + type_.shape[dim + 1 :])
            if value in edit.inputs:
                edit.inputs[value] = edit.inputs[value].take(0, dim)
            for user in map(edit.ops.__getitem__, users):
                if isinstance(map_ := user.attrs.get("map"), AffineMap):
                    _set_map(user, "map", map_.results[:dim] + map_.results[dim + 1 :])
                else:
                    _rebuild(user, _without(user.operands, user.operands.index(value) + 1 + dim), user.results)
            yield edit


# The first remove whole ops, and the others make what is left simpler.
COARSE = (run_one_trip, drop_carried_values, drop_axes, inline_calls)
FINE = (simplify_maps, shorten_loops, start_at_zero, drop_dimensions, shrink_buffers)
