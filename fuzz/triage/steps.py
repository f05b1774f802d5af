"""Splits an op into the simpler ops that a lowering is likely to make of it, so that their faults are told apart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import Attribute
from mxfuzz.compiler.ir.builder import make_op
from mxfuzz.compiler.ir.facts import Role, record_of, roles_of
from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Type
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram


class Step(NamedTuple):
    """Each operand is a position among the original operands and then the results of the steps so far."""

    form: Form
    operands: tuple[int, ...]


class _Recipe:
    def __init__(self, form: Form) -> None:
        self.types = list(form.operands)
        self.steps: list[Step] = []

    def add(self, name: str, operands: list[int], result: Type, attrs: Mapping[str, Attribute] | None = None) -> int:
        form = Form.of(name, [self.types[position] for position in operands], [result], attrs)
        self.steps.append(Step(form, tuple(operands)))
        self.types.append(result)
        return len(self.types) - 1


def is_float_cast(form: Form) -> bool:
    types = (*form.operands, *form.results)
    return record_of(form).cast and len(types) == 2 and all(isinstance(type_, FloatType) for type_ in types)


def _is_narrow(type_: Type) -> bool:
    return isinstance(type_, FloatType) and type_.width < F32.width


def _mode(form: Form) -> dict[str, Attribute]:
    return {name: value for name, value in form.attrs.items() if name == "roundingmode"}


def _as_documented(form: Form, recipe: _Recipe) -> None:
    (source, scale), result = form.operands, form.results[0]
    exponent = 1 if scale is F8E8M0FNU else recipe.add("arith.truncf", [1], F8E8M0FNU)
    if Role.SCALED not in roles_of(form):
        recipe.add("arith.mulf", [recipe.add("arith.extf", [value], result) for value in (0, exponent)], result)
    else:
        quotient = recipe.add("arith.divf", [0, recipe.add("arith.extf", [exponent], source)], source)
        recipe.add("arith.truncf", [quotient], result, _mode(form))


def _through_f32(form: Form, recipe: _Recipe) -> None:
    result = form.results[0]
    wide = [recipe.add("arith.extf", [i], F32) if _is_narrow(type_) else i for i, type_ in enumerate(form.operands)]
    if not is_float_cast(form):
        wide = [recipe.add(form.name, wide, F32 if _is_narrow(result) else result, form.attrs)]
    if _is_narrow(result):
        recipe.add("arith.truncf", wide, result, _mode(form))


def likely_steps(form: Form) -> list[Step]:
    """The documented steps of a scaling op, or a narrow op by way of f32. Empty for any other."""
    recipe, narrow = _Recipe(form), list(map(_is_narrow, (*form.operands, *form.results)))
    if Role.SCALE in roles_of(form):
        _as_documented(form, recipe)
    elif len(form.results) == 1 and (all if is_float_cast(form) else any)(narrow) and form.name != "arith.bitcast":
        _through_f32(form, recipe)
    return recipe.steps


def steps_with_whole_scale(form: Form) -> list[Step]:
    """The steps of a scaling op that does not cut its scale to an exponent, as where those two casts fold away."""
    if Role.SCALE not in roles_of(form):
        return []
    recipe, (source, scale), result = _Recipe(form), form.operands, form.results[0]
    if Role.SCALED not in roles_of(form) and scale is result:
        recipe.add("arith.mulf", [recipe.add("arith.extf", [0], result), 1], result)
    elif Role.SCALED in roles_of(form) and scale is source:
        recipe.add("arith.truncf", [recipe.add("arith.divf", [0, 1], source)], result, _mode(form))
    return recipe.steps


def spelled_out(failing: FailingProgram) -> FailingProgram | None:
    """For one scalar op with a constant operand: the same program with the op's steps in its place."""
    op, *others = [op for op in failing.program.body.ops[:-1] if not record_of(op).literal] or failing.program.body.ops
    folds = not set(op.operands) <= set(failing.program.body.args) and record_of(op).elementwise
    if others or not folds or not (steps := likely_steps(op.form)):
        return None
    edit, made = Edit(failing), []
    values, flags = (
        list(map(edit.value, op.operands)),
        {name: op.attrs[name] for name in op.attrs.keys() & {"fastmath"}},
    )
    for form, positions in steps:
        made.append(make_op(form.name, [values[at] for at in positions], form.results, {**form.attrs, **flags}))
        values.append(made[-1].results[0])
    edit.splice(op, made, made[-1].results)
    return edit.finish()
