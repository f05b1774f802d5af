"""Reduce a failing program: keep the smallest so far, and ask the proposals for smaller ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from mxfuzz.compiler.ir.attributes import Number
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import INDEX, element_of
from mxfuzz.fuzz.reduce import loops, scripts, shapes, structured
from mxfuzz.fuzz.reduce import memrefs as m
from mxfuzz.fuzz.reduce import proposals as p
from mxfuzz.fuzz.reduce import retyping as r
from mxfuzz.fuzz.reduce.accesses import drop_permutations, is_permuted, skip_views
from mxfuzz.fuzz.reduce.edit import Edit, FailingProgram

# Takes the best case so far and some candidates. Returns the first candidate that fails in the same way.
Predicate = Callable[[FailingProgram, Sequence[FailingProgram]], FailingProgram | None]

# A stage is one compiler process. Those that remove the most come first.
_STAGES: list[list[Callable[[FailingProgram], Iterator[Edit]]]] = [
    [p.isolate_each_op, p.return_one_value, p.enter_callees, scripts.drop_script, structured.replace_by_body],
    [
        p.remove_effects,
        p.results_to_arguments,
        p.values_to_constants,
        p.bypass_ops,
        p.inline_regions,
        scripts.drop_steps,
        structured.drop_operands,
        shapes.make_tensors_static,
        *loops.COARSE,
    ],
    [
        shapes.drop_dimensions,
        shapes.shrink_dimensions,
        shapes.simplify_windows,
        structured.use_plain_maps,
        scripts.simplify_steps,
        scripts.drop_tags,
        *loops.FINE,
    ],
    [
        r.to_scalars,
        p.reuse_equal_values,
        skip_views,
        drop_permutations,
        p.use_plainer_ops,
        p.drop_attributes,
        p.lower_indices,
        p.use_finite_constants,
        m.make_static,
        m.use_plain_layouts,
        m.keep_in_bounds,
        r.use_usual_types,
        r.use_usual_widths,
        r.shrink_shapes,
    ],
]
# The most candidates from one proposal in one round, so that a round on a huge function ends.
_CANDIDATES = 200
_ROUNDS = 150


def size(program: Program) -> tuple[int, ...]:
    """Rank a program by simplicity. An index is simpler as a constant, and any other operand as an argument."""
    ops = list(program.module.walk())
    leaves = [op for op in ops if record_of(op).literal]
    known = {op.results[0]: op.attrs.get("value") for op in leaves}
    addressing = (op for op in ops if not record_of(op).elementwise)
    indices = [known.get(value) for op in addressing for value in op.operands if value.type is INDEX]
    types = r.types_in(program)
    sizes = [shape for type_ in types if (shape := getattr(type_, "shape", None)) is not None]
    return (
        len(ops) - len(leaves),
        sum((op.name in p.PLAINER) + is_permuted(op) + m.may_leave(op) for op in ops),
        sum(len(op.attrs) + len(op.operands) for op in ops if not record_of(op).literal),
        sum(r.type_rank(element) for element in set(map(element_of, types))),
        sum(map(m.oddities, types)) + sum(map(structured.irregularities, ops)) + scripts.script_weight(program),
        sum(map(p.is_special, leaves)),
        loops.weight(program),
        sum(len(shape) + math.prod(n or 16 for n in shape) for shape in sizes),
        sum(min(index.bits, 2) if isinstance(index, Number) else 3 for index in indices),
        2 * len(leaves) + len(program.body.args),
    )


def reduce(best: FailingProgram, predicate: Predicate) -> FailingProgram:
    tried: set[str] = set()
    stage, idle = 0, 0
    for _ in range(_ROUNDS):
        edits = (edit for propose in _STAGES[stage] for edit in islice(propose(best), _CANDIDATES))
        limit = size(best.program)
        sized = [(size(found.program), found) for edit in edits if (found := edit.finish())]
        fresh = {print_generic(s.program.module): s for n, s in sorted(sized, key=lambda pair: pair[0]) if n < limit}
        candidates = [failing for text, failing in fresh.items() if text not in tried]
        better = predicate(best, candidates) if candidates else None
        if better:
            # Smaller candidates than the winner were rejected. Larger ones were not tried.
            tried.update(text for text, failing in fresh.items() if size(failing.program) < size(better.program))
            best, stage, idle = better, max(stage, 1), 0
        elif (idle := idle + 1) == len(_STAGES):
            break
        else:
            tried.update(fresh)
            stage = (stage + 1) % len(_STAGES)
    return best
