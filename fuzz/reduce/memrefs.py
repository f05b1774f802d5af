"""Edits that simplify memref types, so that only the parts of a layout that the fault needs are left."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import DYNAMIC, TRUE, Attribute, IntArray
from mxfuzz.compiler.ir.facts import Effect, record_of
from mxfuzz.compiler.ir.ops import Form, Op, Value
from mxfuzz.compiler.ir.types import MemRefType, Strided, Type, shape_of
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram, bodies
from mxfuzz.oracles.machine.memory import View
from mxfuzz.oracles.machine.values import Lanes, signed

_WINDOW = ("static_offsets", "static_sizes", "static_strides")


def oddities(type_: Type) -> int:
    """Count the ways in which a type differs from a static, row-major memref in the default space."""
    if not isinstance(type_, MemRefType):
        return 0
    layout = (type_.layout.offset, *type_.layout.strides) if type_.layout else ()
    return (*type_.shape, *layout).count(None) + bool(layout) + any(layout[:1]) + (type_.space is not None)


def may_leave(op: Op) -> bool:
    """Whether it is a transfer that is allowed to go out of bounds."""
    flags = op.attrs.get("in_bounds")
    return isinstance(flags, tuple) and any(flag != TRUE for flag in flags)


def _number(value: Lanes) -> int:
    return int(signed(value.bits, 64).flat[0])


def _ops(failing: FailingProgram) -> list[Op]:
    return [op for block in bodies(failing.program) for op in block.ops]


def _retyped(failing: FailingProgram, types: Mapping[Value, Type]) -> Edit:
    edit = Edit(failing)
    for value, type_ in types.items():
        edit.value(value).type = type_
    for op in _ops(failing):
        edit.ops[op].form = _fitted(edit.ops[op])
    return edit


def _fitted(op: Op, **attrs: Attribute) -> Form:
    operands, results = ([value.type for value in values] for values in (op.operands, op.results))
    return Form.of(op.name, operands, results, {**op.attrs, **attrs}, op.form.discardable)


def _fix_window(op: Op, given: list[int], fixed: tuple[str, ...]) -> None:
    """Move the operands of a view, which had the values `given`, into its lists named in `fixed`."""
    pending = iter(zip(op.operands[1:], given, strict=True))
    kept, counts, lists = [op.operands[0]], [1], {}
    for name in _WINDOW:
        entries = op.attrs[name]
        assert isinstance(entries, IntArray)
        pairs = [next(pending) if entry == DYNAMIC else (None, entry) for entry in entries.values]
        operands = [] if name in fixed else [value for value, _ in pairs if value]
        lists[name] = replace(entries, values=tuple(number for _, number in pairs)) if name in fixed else entries
        kept += operands
        counts.append(len(operands))
    op.operands = kept
    op.form = _fitted(op, operandSegmentSizes=IntArray(tuple(counts), 32), **lists)


def _as_seen(type_: MemRefType, view: View, fixed: tuple[str, ...]) -> MemRefType:
    offsets, sizes, strides = (name in fixed for name in _WINDOW)
    layout = type_.layout and Strided(
        tuple(map(_number, view.strides)) if strides else type_.layout.strides,
        _number(view.offset) if offsets else type_.layout.offset,
    )
    return replace(type_, shape=tuple(map(_number, view.sizes)) if sizes else type_.shape, layout=layout)


def make_static(failing: FailingProgram) -> Iterator[Edit]:
    """Replace dynamic offsets, sizes and strides with their values on the failing input: all three kinds, or one."""
    seen = failing.seen
    views = {value: (value.type, view) for value, view in seen.items() if isinstance(value.type, MemRefType)}
    for fixed in (_WINDOW, *zip(_WINDOW, strict=True)) if views else ():
        edit = _retyped(failing, {value: _as_seen(*pair, fixed) for value, pair in views.items()})
        for op in (op for op in _ops(failing) if op.results and op.results[0] in views):
            copy = edit.ops[op]
            if _WINDOW[0] in op.attrs:
                _fix_window(copy, [_number(seen[value]) for value in op.operands[1:]], fixed)
            elif record_of(op).effects is Effect.ALLOCATE and "static_sizes" in fixed:
                copy.operands = []
                groups = len(getattr(op.attrs.get("operandSegmentSizes"), "values", ()))
                copy.form = _fitted(copy, operandSegmentSizes=IntArray((0,) * groups, 32))
        yield edit


def use_plain_layouts(failing: FailingProgram) -> Iterator[Edit]:
    """Drop an argument's layout or its offset, or drop the memory space of every memref."""
    args = failing.program.body.args
    for arg in args:
        if isinstance(type_ := arg.type, MemRefType) and type_.layout:
            yield _retyped(failing, {arg: replace(type_, layout=None)})
            yield _retyped(failing, {arg: replace(type_, layout=replace(type_.layout, offset=0))})
    values = [*args, *(value for op in _ops(failing) for value in op.results)]
    if spaced := {v: replace(v.type, space=None) for v in values if isinstance(v.type, MemRefType) and v.type.space}:
        yield _retyped(failing, spaced)


def keep_in_bounds(failing: FailingProgram) -> Iterator[Edit]:
    """Mark a transfer as in bounds, either as it is or after enlarging the argument that it accesses."""
    for op in filter(may_leave, _ops(failing)):
        shape = shape_of((op.results or op.operands)[0].type)
        edits = [Edit(failing)]
        for arg in failing.program.body.args:
            if arg in op.operands and isinstance(type_ := arg.type, MemRefType) and not type_.layout:
                roomy = tuple(size and size + max(shape) for size in type_.shape)
                edits.append(_retyped(replace(failing, inputs=None), {arg: replace(type_, shape=roomy)}))
        for edit in edits:
            edit.ops[op].form = _fitted(edit.ops[op], in_bounds=(TRUE,) * len(shape))
            yield edit
