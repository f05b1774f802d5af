"""Mutations of constants, and of which values an op takes."""

from __future__ import annotations

from itertools import combinations

from mxfuzz.compiler.ir.attributes import Dense, Number, to_signed
from mxfuzz.compiler.ir.builder import make_constant
from mxfuzz.compiler.ir.facts import Role, record_of, roles_of
from mxfuzz.compiler.ir.types import INDEX, TensorType, Type, VectorType
from mxfuzz.fuzz.generators.constants import specials
from mxfuzz.fuzz.generators.draft import Skip, scalar_of
from mxfuzz.fuzz.mutate.parent import Parent, Use, is_data
from mxfuzz.fuzz.reduce.edit import Edit
from mxfuzz.fuzz.reduce.shapes import refit

# A larger constant keeps one value in all its lanes.
_MOST_LANES = 64


def nearby(p: Parent, number: int) -> int:
    """A number for a position, a size or a bound."""
    return p.pick((number + 1, number + 1, number - 1, 2 * number, number // 2, 0, 1, p.rng.randint(2, 5)))


def _lane(p: Parent, type_: Type, old: int) -> int:
    """An index that counts or addresses stays small, since a huge one makes nearly every input undefined."""
    element = scalar_of(type_)
    only_computes = all(record_of(op).elementwise or record_of(op).terminator or not op.operands for op in p.places)
    if (element is INDEX and not only_computes) or p.rng.random() < 0.25:
        number = to_signed(old, element.width)
        return max(nearby(p, number), min(number, 0)) % (1 << element.width)
    return p.pick(specials(element)[: p.pick((5, None))])


def change_constant(p: Parent) -> Edit:
    op = p.op(lambda op: record_of(op).literal and isinstance(op.attrs.get("value"), Number | Dense))
    value, edit = op.attrs["value"], Edit(p.failing)
    assert isinstance(value, Number | Dense)
    lanes = [value.bits] if isinstance(value, Number) else list(value.bits)
    if len(lanes) == 1 and isinstance(value, Dense) and value.type.size <= _MOST_LANES and p.rng.random() < 0.4:
        lanes *= value.type.size
    if not lanes:
        raise Skip
    for at in p.rng.choices(range(len(lanes)), k=1 + len(lanes) // 2):
        lanes[at] = _lane(p, value.type, lanes[at])
    refit(edit.ops[op], value=make_constant(lanes, value.type).attrs["value"])
    return edit


def _is_operand(use: Use) -> bool:
    """Whether an op computes on it, and does not just pass it out of a region."""
    return not record_of(use.op).terminator


def use_constant(p: Parent) -> Edit:
    use, d = p.use(_is_operand), p.draft()
    type_ = use.value.type
    varies = isinstance(type_, VectorType | TensorType) and type_.size <= _MOST_LANES and p.rng.random() < 0.5
    lanes = [_lane(p, type_, 1) for _ in range(getattr(type_, "size", 1) if varies else 1)]
    return p.rewired(use, d.constant(lanes, type_), d)


def use_argument(p: Parent) -> Edit:
    """A position or a bound becomes a small number that the compiler does not know."""
    use, d = p.use(_is_operand), p.draft()
    value = d.argument(use.value.type)
    if value.type is INDEX and roles_of(use.op.form)[use.position] is not Role.DATA:
        value = d.value("arith.remui", [value, d.index(p.pick((2, 3, 4)))])
    return p.rewired(use, value, d)


def use_other_value(p: Parent) -> Edit:
    """This may also make two accesses share a buffer."""
    op = p.op(lambda op: op.operands and not record_of(op).returns)
    use = Use(op, p.rng.randrange(len(op.operands)))
    return p.rewired(use, p.pick([v for v in p.visible_at(op) if v.type is use.value.type and v is not use.value]))


def swap_operands(p: Parent) -> Edit:
    op, edit = p.op(lambda op: len(set(op.form.operands)) < len(op.operands)), Edit(p.failing)
    types, operands = op.form.operands, list(edit.ops[op].operands)
    a, b = p.pick([(a, b) for a, b in combinations(range(len(types)), 2) if types[a] is types[b]])
    operands[a], operands[b] = operands[b], operands[a]
    edit.ops[op].operands = operands
    return edit


def return_value(p: Parent) -> Edit:
    """Give a result a second use, which many rewrites must check for."""
    if not p.may_return:
        raise Skip
    *ops, end = p.program.body.ops
    values = [value for op in ops if op.operands for value in op.results if is_data(value.type)]
    edit = Edit(p.failing)
    edit.returning([*end.operands, p.pick([value for value in values if value not in end.operands])])
    return edit
