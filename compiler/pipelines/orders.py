"""Draws an order of passes that fits some programs, for a pipeline that lists its passes as a menu."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import replace

from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.ops import Program, same_ir
from mxfuzz.compiler.pipelines.stock import Pipeline

_LENGTHS = (2, 3, 3, 4, 5)
# Each pass that is tried costs a compiler process.
_MOST_TRIES, _SAMPLE = 7, 8


def drawn_order(pipeline: Pipeline, programs: Sequence[Program], compiler: Compiler, rng: random.Random) -> Pipeline:
    """A few of the pipeline's passes. Each rewrites ops that the ones before it leave in a sample of the programs.

    A pass is passed over if it changes none of them, or declines most.
    """
    current, chosen, length = rng.sample(programs, min(_SAMPLE, len(programs))), list[str](), rng.choice(_LENGTHS)
    menu = dict(zip(pipeline.flags, pipeline.rewrites, strict=True))
    for _ in range(_MOST_TRIES):
        names = {form.name for program in current for form in program.forms}
        fitting = [
            flag for flag, ops in menu.items() if flag not in chosen[-1:] and any(n.startswith(ops) for n in names)
        ]
        if len(chosen) == length or not fitting:
            break
        flag = rng.choice(fitting)
        outputs = compiler.compile(current, (flag,))
        pairs = [(old, new) for old, new in zip(current, outputs, strict=True) if isinstance(new, Program)]
        if 2 * len(pairs) > len(current) and not all(same_ir(old.module, new.module) for old, new in pairs):
            current = [new for _, new in pairs]
            chosen.append(flag)
        else:
            del menu[flag]
    flags = tuple(chosen) or pipeline.flags[:1]
    return replace(pipeline, flags=flags, rewrites=(), readings=()).declared_by(compiler)
