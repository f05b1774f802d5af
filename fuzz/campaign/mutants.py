"""The programs of a batch that come from a team's own tests."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mxfuzz.compiler.interface import Compiler, Failure
from mxfuzz.compiler.ir import formats as f
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I8, I16, I32, I64, IntType
from mxfuzz.fuzz.generators import chaining_rules
from mxfuzz.fuzz.generators.profile import among
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.fuzz.judging.context import InContext
from mxfuzz.fuzz.judging.subject import INPUTS, Lowered
from mxfuzz.fuzz.mutate import Material, mutant
from mxfuzz.fuzz.mutate.shapes import volume
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

_ELEMENTS = among(
    *(I8, I16, I32, I64, f.F16, f.BF16, f.F32) * 2,
    *(IntType(4), f.F64, f.F8E4M3FN, f.F8E5M2, f.F8E4M3FNUZ, f.F8E5M2FNUZ, f.F4E2M1FN),
)
# How often a mutant that the compiler cannot read is drawn again. Each round is one process.
_ROUNDS = 3
# The elements or iterations of all the inputs of one mutant, unless that leaves it too few inputs.
_VOLUME, _FEWEST_INPUTS = 1 << 16, 8
_PROBING_INPUTS, _MOST_STEPS = 128, 300


class Seed(NamedTuple):
    program: Program
    # Its share of its pipeline's mutants, before anything is learned.
    weight: float
    # Whether to compare one mutant takes a good part of a second.
    is_slow: bool


def for_seeds(rng: random.Random, features: frozenset[str], donors: Sequence[Program]) -> Material:
    return Material(rng, features, _ELEMENTS(features), chaining_rules(None), donors)


def judged_lightly(lowered: Lowered) -> InContext:
    """With its context, and on fewer inputs if it is large."""
    return InContext.of(lowered, max(_FEWEST_INPUTS, min(INPUTS, _VOLUME // volume(lowered.source))))


def declined_if_undefined(lowered: Lowered) -> Lowered:
    """Invalid IR is no finding where the mutant itself could never run."""
    declined = Failure("rejected", "the mutant is undefined on every input, and the passes make that show")
    return replace(lowered, target=declined) if lowered.is_invalid_by_its_source else lowered


def is_endless(mutant: Program) -> bool:
    """Whether a mutation may have cut a loop's way out. To run such a loop up to the usual limit takes seconds."""
    if not any(op.name == "scf.while" or op.successors for op in mutant.function.walk()):
        return False
    try:
        outcome = execute(
            mutant, make_inputs(mutant, 0, _PROBING_INPUTS), Setup(Semantics(), steps=_MOST_STEPS, work=0)
        )
    except Unsupported:
        return False
    return outcome.machine.out_of_steps


def mutants(seeds: Sequence[Program], material: Material, compiler: Compiler, counts: Counter[str]) -> list[Program]:
    """A mutant of each seed that the compiler can read and whose loops end, or the seed itself if none was found.

    They are taken as the compiler prints them, so that its defaults and its spelling do not count as a change.
    """
    found = dict(enumerate(seeds))
    pending = list(found)
    for _ in range(_ROUNDS):
        drawn = {at: mutant(seeds[at], material) for at in pending}
        read = zip(drawn, compiler.compile(list(drawn.values()), ()) if drawn else (), strict=True)
        valid = {at: program for at, program in read if isinstance(program, Program) and not is_endless(program)}
        counts.update(mutants=len(drawn), mutants_invalid=len(drawn) - len(valid))
        found |= valid
        pending = [at for at in pending if at not in valid]
    return list(found.values())
