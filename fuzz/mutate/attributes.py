"""Mutations of attributes. Those that tell a pass what to do, such as tile sizes, are left alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from mxfuzz.compiler.ir.attributes import (
    DYNAMIC,
    FALSE,
    TRUE,
    AffineBinary,
    AffineExpr,
    AffineMap,
    Attribute,
    DialectAttr,
    IntArray,
    Number,
    integer,
)
from mxfuzz.compiler.ir.ops import Form, Op
from mxfuzz.compiler.ir.types import FloatType, element_of
from mxfuzz.fuzz.generators import rules_by_op
from mxfuzz.fuzz.generators.draft import Skip
from mxfuzz.fuzz.generators.reductions import FLOAT_KINDS, INT_KINDS
from mxfuzz.fuzz.mutate.operands import nearby
from mxfuzz.fuzz.mutate.parent import Parent
from mxfuzz.fuzz.reduce.edit import Edit


def _in_expression(p: Parent, expr: AffineExpr) -> AffineExpr:
    if isinstance(expr, int):
        return nearby(p, expr)
    if not isinstance(expr, AffineBinary):
        return AffineBinary(p.pick(("+", "*", "floordiv", "mod")), expr, p.pick((2, 3)))
    if p.rng.random() < 0.4:
        return replace(expr, left=_in_expression(p, expr.left))
    if expr.operator in ("+", "*"):
        return replace(expr, right=_in_expression(p, expr.right))
    divisor = max(1, nearby(p, expr.right)) if isinstance(expr.right, int) else expr.right
    return AffineBinary(p.pick((expr.operator, "floordiv", "ceildiv", "mod")), expr.left, divisor)


def _one_changed(p: Parent, value: Attribute) -> Attribute:
    """Change one number or truth value in an attribute."""
    if isinstance(value, Number):
        return {TRUE: FALSE, FALSE: TRUE}.get(value) or replace(value, bits=max(0, nearby(p, value.signed)))
    if isinstance(value, tuple):
        at = p.pick(range(len(value)))
        return (*value[:at], _one_changed(p, value[at]), *value[at + 1 :])
    if isinstance(value, IntArray):
        at, old = p.pick([item for item in enumerate(value.values) if item[1] != DYNAMIC])
        return replace(value, values=(*value.values[:at], max(0, nearby(p, old)), *value.values[at + 1 :]))
    if isinstance(value, AffineMap):
        at, results = p.pick(range(len(value.results))), value.results
        return replace(value, results=(*results[:at], _in_expression(p, results[at]), *results[at + 1 :]))
    raise Skip


def _permuted(p: Parent, value: Attribute) -> Attribute:
    if isinstance(value, IntArray):
        return replace(value, values=tuple(p.rng.sample(value.values, len(value.values))))
    if isinstance(value, AffineMap):
        return replace(value, results=tuple(p.rng.sample(value.results, len(value.results))))
    if isinstance(value, tuple):
        at = p.pick(range(len(value)))
        return (*value[:at], _permuted(p, value[at]), *value[at + 1 :])
    raise Skip


def _step(p: Parent, value: Attribute) -> Attribute:
    if not isinstance(value, Number) or isinstance(value.type, FloatType):
        raise Skip
    return integer(max(1, nearby(p, value.signed)), value.type)


_NUMBERS = (
    "static_position static_offsets offsets mask mask_dim_sizes in_bounds inclusive map lowerBoundMap upperBoundMap"
)
_CHANGES: dict[str, Callable[[Parent, Attribute], Attribute]] = {
    **dict.fromkeys(_NUMBERS.split(), _one_changed),
    **dict.fromkeys(("permutation", "permutation_map", "indexing_maps", "outer_dims_perm"), _permuted),
    "step": _step,
}


def _keys(op: Op) -> list[str]:
    """The attributes that can change. Of a named `linalg` op, the maps follow from the name."""
    options = [option.key for option in rule.options] if (rule := rules_by_op().get(op.name)) else []
    fixed = () if op.name in ("linalg.generic", "vector.contract") else ("indexing_maps",)
    kind = ["kind"] if getattr(op.attrs.get("kind"), "name", "") == "vector.kind" else []
    return kind or [*options, *(key for key in op.attrs if key in _CHANGES and key not in fixed)]


def _new_value(p: Parent, op: Op, key: str) -> Attribute | None:
    """`None` takes the attribute away."""
    if key == "kind":
        is_float = isinstance(element_of(op.form.operands[0]), FloatType)
        return DialectAttr("vector.kind", p.pick(FLOAT_KINDS if is_float else INT_KINDS))
    if key in _CHANGES:
        return _CHANGES[key](p, op.attrs[key])
    option = p.pick([o for o in rules_by_op()[op.name].options if o.key == key and o.available(p.material.features)])
    return None if key in op.attrs and option.share < 1 and p.rng.random() < 0.5 else p.pick(option.values)


def change_attribute(p: Parent) -> Edit:
    op = p.op(_keys)
    key, form, edit = p.pick(_keys(op)), op.form, Edit(p.failing)
    attrs = {name: value for name, value in {**op.attrs, key: _new_value(p, op, key)}.items() if value is not None}
    edit.ops[op].form = Form.of(op.name, form.operands, form.results, attrs, form.discardable)
    return edit
