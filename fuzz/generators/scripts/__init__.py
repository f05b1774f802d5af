"""Transform scripts that fit a program: a short chain of steps on one of its ops, or on the whole function."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Op, Program
from mxfuzz.compiler.ir.types import I1
from mxfuzz.compiler.pipelines.scripts import MATCH, sequences
from mxfuzz.compiler.pipelines.stock import Pipeline
from mxfuzz.fuzz.generators.draft import Skip
from mxfuzz.fuzz.generators.scripts import others, structured, vectors
from mxfuzz.fuzz.generators.scripts.handles import Script, ScriptTarget, target_of

# How often to draw again when a step does not fit.
_TRIES = 12


def _try_step(s: Script, target: ScriptTarget, steps: Sequence[structured.Step]) -> tuple[ScriptTarget, bool] | None:
    """Add one of the steps. Returns what became of the op and whether more can follow, or `None` if none fits."""
    for _ in range(_TRIES):
        length = len(s.block.ops)
        changed = replace(target, extents=list(target.extents), loops=list(target.loops))
        try:
            return changed, s.pick(steps)(s, changed)
        except Skip:
            del s.block.ops[length:]
    return None


def _structured_target(s: Script, op: Op) -> ScriptTarget:
    if (target := target_of(s, op)) is None:
        raise Skip
    producers = [other for other in _ops(s) if record_of(other).structured and set(other.results) & set(op.operands)]
    target.producer = s.find(s.pick(producers)) if producers else None
    return target


def _ops(s: Script) -> list[Op]:
    return list(s.payload.function.walk())


def _pick_op(s: Script, fits: Callable[[Op], bool]) -> Op:
    """Mostly the last, which has producers."""
    ops = list(filter(fits, _ops(s)))
    return s.pick(ops[-1:] if s.chance(0.6) else ops)


def _chain(s: Script) -> None:
    op = _pick_op(s, lambda op: record_of(op).structured or op.name in others.OTHER_OPS)
    if not record_of(op).structured:
        others.on_other_op(s, op)
        return
    target, goes_on, length = _structured_target(s, op), True, len(s.block.ops)
    for _ in range(s.pick((1, 1, 2, 2, 3))):
        target, goes_on = (goes_on and _try_step(s, target, structured.STEPS)) or (target, False)
    if len(s.block.ops) == length:
        raise Skip
    if s.chance(0.15):
        s.pick((others.clean_up, others.clean_up, structured.vectorize_all))(s)


def _any(s: Script) -> None:
    s.pick((*[_chain] * 8, others.apply_patterns, others.vectorize_function, others.hoist_transfers))(s)


def _vectorizing(s: Script) -> None:
    with suppress(Skip):
        target = _structured_target(s, _pick_op(s, lambda op: record_of(op).structured))
        for _ in range(s.between(1, 2)):
            target, _ = _try_step(s, target, structured.RESHAPING) or (target, False)
        # LLVM packs the lanes of a vector of i1 and a memref does not, so that lowering has no one meaning.
        if I1 not in target.elements:
            _try_step(s, target, [structured.vectorize])
    others.prepare_for_bufferization(s)


# By the name that a pipeline gives in `scripts`.
_KINDS = {"any": _any, "vectorizing": _vectorizing, "vectors": vectors.apply_vector_patterns}


def _drop_unused_matches(s: Script) -> None:
    used = {value for op in s.block.ops for value in op.operands}
    s.block.ops = [op for op in s.block.ops if op.name != MATCH or op.results[0] in used]


def add_script(program: Program, kind: str, rng: random.Random, features: frozenset[str]) -> Program:
    """The program with a script for `--transform-interpreter`. The script is empty if no transform fits."""
    for _ in range(2 * _TRIES):
        s = Script(program, rng, features)
        with suppress(Skip):
            _KINDS[kind](s)
            _drop_unused_matches(s)
            return s.finished()
    return Script(program, rng, features).finished()


def prepared(program: Program, pipeline: Pipeline, rng: random.Random, features: frozenset[str]) -> Program:
    """The program as the pipeline takes it. It gets a script if the pipeline wants one and it has none."""
    if pipeline.scripts and not any(sequences(program.module)):
        program = add_script(program, pipeline.scripts, rng, features)
    return pipeline.prepare(program)
