"""One input through a kernel's source and through its compiled module."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mxfuzz.fuzz.kernels.inputs import Argument
from mxfuzz.fuzz.kernels.targets import Call, Run, Target
from mxfuzz.oracles.amd.races import KernelFault
from mxfuzz.oracles.launch.host import Tensor
from mxfuzz.oracles.launch.reference import Expected, Reference
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import ANYTHING, Array, Lanes
from mxfuzz.oracles.readings import READINGS, Semantics
from mxfuzz.oracles.refinement import wrong_lanes

# What fresh memory holds: a NaN in most formats, or a large number in all.
FILLS = 0xFF, 0x5A


class KernelJudgement(NamedTuple):
    """`wrong` has the wrong cells of each result, without a batch axis."""

    wrong: list[Array]
    fault: KernelFault | None = None
    # The contested readings under which it would be right.
    readings: tuple[str, ...] = ()
    # Whether it is right only if the target's math functions are rough approximations.
    inexact: bool = False
    left_out: int = 0

    @property
    def diverges(self) -> bool:
        return self.fault is not None or any(cells.any() for cells in self.wrong)


@dataclass(frozen=True)
class KernelComparison:
    """Each property runs when first read, and may raise `Unsupported`."""

    reference: Reference
    target: Target
    semantics: Semantics
    arguments: Sequence[Argument]
    fill: int = FILLS[0]

    def on(self, arguments: Sequence[Argument]) -> KernelComparison:
        return replace(self, arguments=arguments)

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [argument.tensor() for argument in self.arguments]

    @cached_property
    def expected(self) -> Expected:
        return self.reference.run(self.tensors, Setup(self.semantics))

    @cached_property
    def actual(self) -> Run | KernelFault:
        return self._run_target({})

    def _run_target(self, choices: Mapping[str, str]) -> Run | KernelFault:
        wanted = self.expected.results
        try:
            run = self.target.run(Call(self.reference.source, self.tensors, wanted, self.semantics, self.fill, choices))
        except KernelFault as fault:
            return fault
        for position, (want, got) in enumerate(zip(wanted, run.results, strict=True)):
            if want.shape != got.shape:
                return KernelFault(
                    "a wrong shape", f"result {position} has the shape {got.shape}, and not {want.shape}"
                )
        return run

    @cached_property
    def judgement(self) -> KernelJudgement:
        """A cell is wrong only if it is so under every accepted reading and every candidate for unknown behaviour."""
        expected = self.expected
        if not expected.results:
            return KernelJudgement([])
        if isinstance(actual := self.actual, KernelFault):
            return KernelJudgement([], actual)
        found = KernelJudgement(_wrong(expected, actual))
        consulted = {**expected.machine.consulted, **actual.consulted}
        for choices in _choices(consulted) if found.diverges else ():
            before, found = found, found._replace(wrong=self._still_wrong(found.wrong, Setup(choices=choices)))
            if not choices.keys() <= READINGS.keys():
                found = found._replace(left_out=found.left_out + _count(before.wrong) - _count(found.wrong))
        approximated = frozenset(f for f in expected.machine.calls if f.name not in actual.functions)
        if found.diverges and approximated and self.semantics.max_ulp is None:
            rough = self._still_wrong(found.wrong, Setup(approximated=approximated))
            found = found._replace(wrong=rough, inexact=True)
        for name in sorted(consulted.keys() & READINGS.keys() - {"subnormals"}) if found.diverges else ():
            for answer in READINGS[name].answers.keys() - consulted[name]:
                if not _count(self._still_wrong(found.wrong, Setup(choices={name: answer}))):
                    return found._replace(readings=(f"{name}={answer}",))
        return found

    def _still_wrong(self, cells: list[Array], setup: Setup) -> list[Array]:
        expected, actual = self.reference.run(self.tensors, replace(setup, semantics=self.semantics)), self.actual
        if isinstance(actual, Run) and setup.choices.keys() & actual.consulted:
            actual = self._run_target(setup.choices)
        if isinstance(actual, KernelFault) or not expected.results:
            return cells
        return [old & new for old, new in zip(cells, _wrong(expected, actual), strict=True)]

    @property
    def coverage(self) -> tuple[int, int]:
        """How many cells the target was really held to, and how many there are."""
        compared = total = 0
        for position, (element, value) in enumerate(self.expected.results):
            reached = ~value.marked(ANYTHING)
            if isinstance(self.actual, Run) and value.unbounded().any():
                usual = ~wrong_lanes(Lanes(value.bits), self.actual.results[position].value, element)
                reached = reached | value.unbounded() & usual
            compared += int(np.count_nonzero(np.broadcast_to(reached, value.bits.shape)))
            total += value.bits.size
        return compared, total


def _wrong(expected: Expected, actual: Run) -> list[Array]:
    pairs = zip(expected.results, actual.results, strict=True)
    return [wrong_lanes(want.value, got.value, want.element)[..., 0] for want, got in pairs]


def _count(cells: list[Array]) -> int:
    return sum(int(np.count_nonzero(array)) for array in cells)


def _choices(consulted: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """Every combination of candidates but the usual one."""
    for combination in itertools.islice(itertools.product(*consulted.values()), 1, None):
        yield {name: value for name, value in zip(consulted, combination, strict=True) if value != consulted[name][0]}
