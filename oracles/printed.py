"""What a function prints is an output: for each type, the numbers in the order of printing, without the text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op, Program, callee_name, functions, per_program
from mxfuzz.compiler.ir.types import Scalar, element_of
from mxfuzz.oracles.dialects.printing import Printed, printed_as, printed_by
from mxfuzz.oracles.machine.values import Array, Lanes, Unsupported, combine, full, merge, resized


@per_program
def printed_types(source: Program) -> tuple[Scalar, ...]:
    """The types of the numbers that a function and its callees may print."""
    if source.names.isdisjoint(("vector.print", "func.call", "llvm.call")):
        return ()
    defined = {path[-1]: function for path, function in functions(source.module) if any(function.regions)}

    def printed_in(outer: Op) -> Iterator[Scalar]:
        for op in outer.walk():
            if op.name == "vector.print" and op.operands:
                yield printed_as(element_of(op.operands[0].type))
            elif (name := callee_name(op.form)) in defined and name not in entered:
                entered.add(name)
                yield from printed_in(defined[name])
            elif name not in defined and (element := printed_by(name)):
                yield printed_as(element)

    entered: set[str] = set()
    types = tuple(dict.fromkeys(printed_in(source.function)))
    for op in source.module.walk() if types else ():
        entered.clear()
        if record_of(op).structured and any(printed_in(op)):
            raise Unsupported("a print in a linalg op, whose iterations have no fixed order")
    return types


def in_order(prints: Sequence[Printed], type_: Scalar, room: int | None) -> tuple[Lanes, Array]:
    """Each input's numbers, followed by zeros, and how many it printed. `room` is the length, if that is given."""
    if not prints:
        return full(0, type_.width, (room or 1,)), np.zeros(1, np.int64)
    values = combine(np.concatenate, [one.values for one in prints])
    shown = np.concatenate([one.shown for one in prints])
    counts = shown.sum(axis=0)
    room = room or max(1, int(counts.max()))
    if not shown.all():
        order = np.argsort(~shown, axis=0, kind="stable")
        values = values.move(lambda a: np.take_along_axis(np.broadcast_to(a, shown.shape), order, 0))
    return merge(np.arange(room)[:, None] < counts, resized(values, [room]), full(0, type_.width, (room,))), counts
