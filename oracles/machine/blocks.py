"""What a run needs to know of a block or a region beforehand: its kernels, its values' last uses and its order."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mxfuzz.compiler.ir.ops import Block, Op, Program, Region, Value, per_program
from mxfuzz.oracles.machine.registry import Kernel, kernel_of
from mxfuzz.oracles.machine.values import Runtime


class Planned(NamedTuple):
    op: Op
    kernel: Kernel
    # Picks the op's operands from all values.
    operands: Callable[[Mapping[Value, Runtime]], Sequence[Runtime]]
    first_result: Value | None


def _picker(keys: Sequence[Value]) -> Callable[[Mapping[Value, Runtime]], Sequence[Runtime]]:
    if len(keys) > 1:
        return operator.itemgetter(*keys)
    return (lambda values: (values[keys[0]],)) if keys else lambda values: ()


def plan_of(block: Block) -> list[Planned]:
    return [Planned(op, kernel_of(op.form), _picker(op.operands), next(iter(op.results), None)) for op in block.ops]


def _last_uses(block: Block) -> dict[Value, Op]:
    last: dict[Value, Op] = {}
    for op in block.ops:
        for user in (op, *op.walk()) if op.regions else (op,):
            for value in user.operands:
                last[value] = op
    return last


@per_program
def _known_last_uses(program: Program) -> dict[Block, dict[Value, Op]]:
    return {}


def last_uses(program: Program, block: Block) -> Mapping[Value, Op]:
    """For each value that a block of the program uses, the last of its ops that does."""
    known = _known_last_uses(program)
    return known.get(block) or known.setdefault(block, _last_uses(block))


def reverse_postorder(entry: Block) -> dict[Block, int]:
    order: dict[Block, int] = {}
    seen, stack = {entry}, [entry]
    while stack:
        # Last successor first, which puts a loop's body before its exit.
        successor = next((block for block in reversed(stack[-1].ops[-1].successors) if block not in seen), None)
        if successor is None:
            order[stack.pop()] = -len(order)
        else:
            seen.add(successor)
            stack.append(successor)
    return order


def escaping_values(region: Region) -> dict[Block, set[Value]]:
    """For each block, the values that it defines and another block uses."""
    owners = {value: block for block in region for op in block.ops for value in (*op.results, *block.args)}
    escaping: dict[Block, set[Value]] = {block: set() for block in region}
    for block in region:
        for value in _last_uses(block):
            if owners.get(value, block) is not block:
                escaping[owners[value]].add(value)
    return escaping
