"""An op as the plainer ops that a lowering is likely to make of it. A fault of one of those is not the op's own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mxfuzz.compiler.ir.attributes import Attribute
from mxfuzz.compiler.ir.formats import F8E8M0FNU, F32
from mxfuzz.compiler.ir.ops import Form
from mxfuzz.compiler.ir.types import FloatType, Type

_CASTS = ("arith.extf", "arith.truncf", "arith.convertf")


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


def _is_narrow(type_: Type) -> bool:
    return isinstance(type_, FloatType) and type_.width < F32.width


def _mode(form: Form) -> dict[str, Attribute]:
    return {name: value for name, value in form.attrs.items() if name == "roundingmode"}


def _as_documented(form: Form, recipe: _Recipe) -> None:
    (source, scale), result = form.operands, form.results[0]
    exponent = 1 if scale is F8E8M0FNU else recipe.add("arith.truncf", [1], F8E8M0FNU)
    if form.name == "arith.scaling_extf":
        recipe.add("arith.mulf", [recipe.add("arith.extf", [value], result) for value in (0, exponent)], result)
    else:
        quotient = recipe.add("arith.divf", [0, recipe.add("arith.extf", [exponent], source)], source)
        recipe.add("arith.truncf", [quotient], result, _mode(form))


def _through_f32(form: Form, recipe: _Recipe) -> None:
    result = form.results[0]
    wide = [recipe.add("arith.extf", [i], F32) if _is_narrow(type_) else i for i, type_ in enumerate(form.operands)]
    if form.name not in _CASTS:
        wide = [recipe.add(form.name, wide, F32 if _is_narrow(result) else result, form.attrs)]
    if _is_narrow(result):
        recipe.add("arith.truncf", wide, result, _mode(form))


def likely_steps(form: Form) -> list[Step]:
    """Empty where there is no plainer way."""
    recipe, narrow = _Recipe(form), list(map(_is_narrow, (*form.operands, *form.results)))
    if form.name.startswith("arith.scaling_"):
        _as_documented(form, recipe)
    elif len(form.results) == 1 and (all if form.name in _CASTS else any)(narrow) and form.name != "arith.bitcast":
        _through_f32(form, recipe)
    return recipe.steps
