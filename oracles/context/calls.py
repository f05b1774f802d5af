"""Gives a meaning to the functions that a source calls but does not define, and an argument to log the calls in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from mxfuzz.compiler.ir.attributes import UNIT, IntArray
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op, callee_name
from mxfuzz.compiler.ir.types import I64, INDEX, MemRefType, Type
from mxfuzz.oracles.context.rewriting import OWN_BUFFER, Copy, Pair
from mxfuzz.oracles.dialects.printing import is_printing
from mxfuzz.oracles.dialects.unknown_calls import LOG
from mxfuzz.oracles.machine.values import Unsupported

_CALLS = ("func.call", "util.call")
_PURE = ("nosideeffects", "llvm.readnone")


def _unknown_calls(copy: Copy, names: tuple[str, ...]) -> dict[str, list[Op]]:
    found = defaultdict(list)
    for op in copy.program.module.walk():
        if op.name in names and (name := callee_name(op.form)):
            callee = copy.symbol(name)
            if callee and not any(callee.regions) and not is_printing(name):
                found[name].append(op)
    return found


def _passed_as(type_: Type) -> Hashable:
    """What a lowering must keep of a type, for the callee to see the same values."""
    return (len(type_.shape), type_.element) if isinstance(type_, MemRefType) else I64 if type_ is INDEX else type_


def _replace(copy: Copy, op: Op, name: str, pure: bool, skipped: int = 0, kept: int | None = None) -> None:
    builder, operands = Builder(), op.operands[skipped:][:kept]
    call = builder.op("mxfuzz.call", operands, op.form.results, function=name, **({"pure": UNIT} if pure else {}))
    copy.replace(op, builder, call.results)


def lift_calls(pair: Pair) -> None:
    """Functions that only the target declares are its runtime, such as `malloc`, and keep their own meanings."""
    before, after = _unknown_calls(pair.source, _CALLS), _unknown_calls(pair.target, (*_CALLS, "llvm.call"))
    in_bodies = {
        op for outer in pair.source.program.module.walk() if record_of(outer).structured for op in outer.walk()
    }
    uses_math = any(op.name.startswith(("math.", "memref.alloc")) for op in pair.source.program.module.walk())
    logged = False
    for name, calls in before.items():
        callee = pair.source.symbol(name)
        pure = callee is not None and any(key in callee.attrs for key in _PURE)
        types = {tuple(map(_passed_as, (*op.form.operands, *op.form.results))) for op in (*calls, *after[name])}
        if len(types) > 1:
            raise Unsupported(f"a call of @{name}, which has no body, and whose signature the passes change")
        if not pure and not in_bodies.isdisjoint(calls):
            raise Unsupported(f"a call of @{name}, which has no body, in a linalg op")
        if (uses_math and len(after[name]) > len(calls)) or (not after[name] and after.keys() - before.keys()):
            raise Unsupported(f"a call of @{name}, which has no body, beside calls that the passes add")
        logged |= not pure
        for copy, own in ((pair.source, calls), (pair.target, after[name])):
            for op in own:
                _replace(copy, op, name, pure)
    if logged:
        meaning = "the log of calls: a row for each, with hashes of its values and of its memory"
        for copy, log in pair.add_argument(meaning, LOG, None, OWN_BUFFER).items():
            copy.prologue.op("mxfuzz.log_calls", [log])


def lift_dispatches(pair: Pair) -> None:
    """A `flow.dispatch` of an executable that is not in the file is an unknown function of its arguments."""
    for copy in pair:
        for op in copy.ops("flow.dispatch"):
            entries, segments = op.attrs.get("entry_points"), op.attrs.get("operandSegmentSizes")
            path = getattr(entries[0], "path", ()) if isinstance(entries, tuple) and len(entries) == 1 else ()
            if path and isinstance(segments, IntArray) and not any(side.symbol(path[0]) for side in pair):
                _replace(copy, op, "::".join(path), True, *segments.values[:2])
