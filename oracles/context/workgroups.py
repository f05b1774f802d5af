"""Runs every workgroup of a function that the passes distributed, one after another."""

from __future__ import annotations

from mxfuzz.compiler.ir.attributes import Symbol
from mxfuzz.compiler.ir.builder import Builder, clone, make_op
from mxfuzz.compiler.ir.facts import has_effects
from mxfuzz.compiler.ir.ops import Block, Op, Value
from mxfuzz.compiler.ir.types import INDEX
from mxfuzz.oracles.context.rewriting import Copy, Pair
from mxfuzz.oracles.machine.values import Unsupported


def exports_of(copy: Copy) -> list[Op]:
    """The ops that say how the function is launched. Their first region computes the number of workgroups."""
    name = copy.program.entry[-1]
    return [
        op
        for op in copy.program.module.walk()
        if (op.name == "hal.executable.export" and op.attrs.get("sym_name") == name)
        or op.attrs.get("function_ref") == Symbol((name,))
    ]


def _workload(source: Copy, ordinal: int, builder: Builder, values: dict[Value, Value]) -> Value:
    """Copy the source's computation of one value of the workload."""
    definitions = {result: op for op in source.body.ops for result in op.results}

    def copied(value: Value) -> Value:
        if value not in values:
            if (op := definitions.get(value)) is None or op.regions or has_effects(op):
                raise Unsupported("a workload that does not follow from the push constants")
            for operand in op.operands:
                copied(operand)
            builder.add(clone(op, values))
        return values[value]

    for op in source.ops("iree_tensor_ext.dispatch.workload.ordinal"):
        if getattr(op.attrs.get("ordinal"), "bits", None) == ordinal:
            return copied(op.operands[0])
    raise Unsupported("a workload that the source does not state")


def run_every_workgroup(pair: Pair) -> tuple[list[Value], list[Value]]:
    """Put the target's body in a loop over its workgroups. Returns their id and their number along x, y and z."""
    target, builder, values = pair.target, Builder(), dict[Value, Value]()
    counting = next((block for op in exports_of(target) for region in op.regions[:1] for block in region), None)
    if counting is None or len(target.function.regions[0]) > 1 or target.body.ops[-1].operands:
        raise Unsupported("a function that the passes distribute over an unknown number of workgroups")
    used = {value for op in counting.ops for user in (op, *op.walk()) for value in user.operands}
    workload = [argument for argument in counting.args if argument.type is INDEX]
    if not used.isdisjoint(set(counting.args) - set(workload)):
        raise Unsupported("a number of workgroups that depends on the device")
    for ordinal, argument in enumerate(workload):
        if argument in used:
            values[argument] = _workload(pair.source, ordinal, builder, values)
    for op in counting.ops[:-1]:
        builder.add(clone(op, values))
    counts, ids = [values[value] for value in counting.ops[-1].operands], [Value(INDEX) for _ in range(3)]
    zero, one = builder.constant(0, INDEX), builder.constant(1, INDEX)
    *inner, end = target.body.ops
    for count, id_ in zip(counts, ids, strict=True):
        inner = [make_op("scf.for", [zero, count, one], regions=[[Block([id_], [*inner, make_op("scf.yield")])]])]
    target.body.ops = [*builder.block.ops, *inner, end]
    return ids, counts
