"""Mutations that replace, add, move or remove an op."""

from __future__ import annotations

from mxfuzz.compiler.ir.builder import clone, make_op
from mxfuzz.compiler.ir.facts import UNKNOWN, Effect, has_effects, record_of
from mxfuzz.compiler.ir.ops import Op, Value
from mxfuzz.compiler.ir.types import Scalar, TensorType, element_of
from mxfuzz.fuzz.generators import rules_by_op
from mxfuzz.fuzz.generators.draft import Draft, Skip, scalar_of
from mxfuzz.fuzz.generators.specs import OpTypes, signatures
from mxfuzz.fuzz.mutate.parent import Parent, Use, is_data
from mxfuzz.fuzz.reduce.edit import Edit


def replace_op(p: Parent) -> Edit:
    """Another elementwise op of the same dialect, on the same types."""
    op = p.op(lambda op: record_of(op).elementwise and op.name in rules_by_op())
    wanted = OpTypes(*(tuple(map(element_of, types)) for types in (op.form.operands, op.form.results)))
    elements = tuple(dict.fromkeys(t for t in (*wanted.operands, *wanted.results) if isinstance(t, Scalar)))
    dialect, d = op.name.partition(".")[0], p.draft()
    others = (rule for name, rule in rules_by_op().items() if name.startswith(dialect) and name != op.name)
    rule = p.pick([r for r in others if r.exact and r.available(d.features) and wanted in signatures(r, elements)])
    kept = {option.key: op.attrs[option.key] for option in rule.options if option.key in op.attrs}
    edit = Edit(p.failing)
    new = make_op(rule.name, edit.ops[op].operands, op.form.results, rule.attributes(d) | kept)
    edit.splice(op, [new], new.results)
    return edit


def _joined(p: Parent, use: Use, d: Draft, result: Value) -> Edit:
    """The use takes the draft's result. One of another type is returned instead."""
    if result.type is use.value.type:
        return p.rewired(use, result, d)
    if not p.may_return or use.op not in p.program.body.ops:
        raise Skip
    return p.rewired(use, use.value, d)


def _is_portable(op: Op) -> bool:
    """Whether an op means the same in another function."""
    inner = [op, *op.walk()]
    own = {value for each in inner for region in each.regions for block in region for value in block.args}
    own.update(value for each in inner for value in each.results)
    is_pure = all(record_of(each) is not UNKNOWN and not record_of(each).effects & ~Effect.WRITE for each in inner)
    is_closed = all(own.issuperset(each.operands) for each in inner[1:])
    on_data = all(map(is_data, (*op.form.operands, *op.form.results)))
    return bool(op.results) and is_pure and is_closed and on_data and not has_effects(op)


def splice_op(p: Parent) -> Edit:
    """Copy an op from another program, with its constants, to where it takes or gives a value of this one."""
    ops = list(p.pick(p.material.donors).function.walk())
    types = {type_ for op in p.places for type_ in op.form.operands}
    fitting = [op for op in ops if op.operands and not types.isdisjoint((*op.form.operands, *op.form.results))]
    if not _is_portable(donor := p.pick(fitting)):
        raise Skip
    use, d = p.use(lambda use: use.value.type in (*donor.form.operands, *donor.form.results)), p.draft()
    constants = {op.results[0]: op for op in ops if record_of(op).constant}
    visible, values = p.visible_at(use.op), dict[Value, Value]()
    for old in donor.operands:
        alike = [value for value in visible if value.type is old.type]
        if old.type is use.value.type and use.value not in values.values():
            values[old] = use.value
        elif old in constants:
            values[old] = d.add(clone(constants[old])).results[0]
        else:
            values[old] = p.pick(alike) if alike and d.chance(0.6) else d.argument(old.type)
    d.entry.ops.append(copy := clone(donor, values))
    return _joined(p, use, d, copy.results[0])


def apply_rule(p: Parent) -> Edit:
    """Add the ops of a generator rule between a value and one of its uses."""
    use = p.use(lambda use: not isinstance(use.value.type, TensorType))
    value = use.value
    d = p.draft(list(dict.fromkeys((scalar_of(value.type), p.pick(p.material.elements)))))
    d.fixed("shape", (getattr(value.type, "shape", None),))
    d.pool += [*(other for other in p.visible_at(use.op)[-4:] if other.type is value.type), value]
    p.pick(p.material.rules)(d)
    if not any(value in op.operands for op in d.entry.ops) or not d.entry.ops[-1].results:
        raise Skip
    return _joined(p, use, d, d.entry.ops[-1].results[0])


def _touches_memory(op: Op) -> bool:
    return record_of(op) is not UNKNOWN and bool(record_of(op).effects & (Effect.READ | Effect.WRITE))


def move_effect(p: Parent) -> Edit:
    """Move a store to the end of its block or before a later op, or repeat it there."""
    op, edit = p.op(lambda op: _touches_memory(op) and not op.results), Edit(p.failing)
    ops = p.places[op][0].ops
    later = p.pick(ops[ops.index(op) + 1 :])
    edit.splice(later, [clone(edit.ops[op]), edit.ops[later]])
    if p.rng.random() < 0.6:
        edit.splice(op)
    return edit


def remove_effect(p: Parent) -> Edit:
    edit = Edit(p.failing)
    edit.splice(p.op(lambda op: _touches_memory(op) and not op.results))
    return edit
