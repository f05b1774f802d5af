"""The scenarios in which a target that is right on an ordinary call could still be wrong."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from mxfuzz.compiler.ir.kernels import is_kernel_of
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import TensorType, VectorType
from mxfuzz.oracles.abi.buffers import ArgumentBuffer
from mxfuzz.oracles.amd.matrix import matrix_wave
from mxfuzz.oracles.machine.memory import buffer_at
from mxfuzz.oracles.machine.setup import Misalignment, Overlap, Scenario
from mxfuzz.oracles.trial import Trial

# Each costs a run of both programs. This is every overlap of up to four memrefs.
_MOST_OVERLAPS = 18
# The usual byte of unwritten memory can pass for the start of a maximum, or vanish in a product with zero. The first of
# these has its opposite bits, and makes large positive numbers. The second makes NaNs.
_OTHER_UNWRITTEN = (0x5A, 0xFF)


def _shifts(a: ArgumentBuffer, b: ArgumentBuffer, reinterpreted: bool) -> tuple[int, ...]:
    """How far apart two arguments may start in one buffer. A shift of one shows a dependence between iterations."""
    if a.type.element is not b.type.element or a.type.space != b.type.space or not a.count or not b.count:
        return ()
    if a.pitch != b.pitch or a.unit != b.unit:
        return ()
    if a.unit > 1:
        # Packed elements share their bytes, so both must be packed alike.
        return (0,) if a.type is b.type and a.count == b.count else ()
    # A view of bytes as wider elements needs their alignment.
    return (0,) if reinterpreted else (0, 1, -1)


def _overlaps(trial: Trial) -> list[Overlap]:
    source, target = trial.expected, trial.actual
    arguments = trial.source.body.args
    used = {value for op in trial.source.function.walk() for value in op.operands}
    written = {position for position, buffer in source.arguments.items() if buffer.was_written(source.machine)}
    found = [
        Overlap(i, j, shift)
        for i, j in itertools.combinations(target.arguments, 2)
        if written & {i, j} and arguments[i] in used and arguments[j] in used
        for shift in _shifts(target.arguments[i], target.arguments[j], source.machine.punned)
    ]
    return sorted(found, key=lambda overlap: abs(overlap.shift))[:_MOST_OVERLAPS]


def _misalignments(trial: Trial) -> Iterator[Misalignment]:
    """An argument is only sure to be aligned as its elements are. Where a target claims more, give it half of that."""
    for position, buffer in trial.actual.arguments.items() if not trial.expected.machine.punned else ():
        claimed = buffer_at(trial.actual.machine, buffer.pointer).alignment
        if claimed > buffer.unit * buffer.pitch // 8:
            yield Misalignment(position, claimed // 2)


def _vector_shapes(program: Program) -> list[tuple[int | None, ...]]:
    """Of the arguments with one dimension, which a lowering to LLVM keeps."""
    types = (argument.type for argument in program.body.args)
    return [type_.shape for type_ in types if isinstance(type_, VectorType | TensorType) and len(type_.shape) == 1]


def other_scenarios(trial: Trial) -> Iterator[Scenario]:
    """Those that could change what the programs did in `trial`."""
    if trial.actual.machine.had_freedom:
        yield replace(trial.scenario, second_choice=True)
    if trial.actual.machine.read_unwritten:
        yield from (replace(trial.scenario, unwritten=byte) for byte in _OTHER_UNWRITTEN)
    # Where all lanes hold the same values, a matrix op could read any of them.
    if matrix_wave(trial.source) and _vector_shapes(trial.source) == _vector_shapes(trial.target) != []:
        yield replace(trial.scenario, lanes_differ=True)
    # A kernel's runtime chooses its buffers.
    if trial.expected.arguments and not is_kernel_of(trial.target, trial.source):
        yield from (replace(trial.scenario, misalignment=found) for found in _misalignments(trial))
        if not trial.semantics.permitted["aliasing"]:
            yield from (replace(trial.scenario, overlap=found) for found in _overlaps(trial))
