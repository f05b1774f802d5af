"""Switches for what upstream has not decided."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from compiler.ir.errors import InputError


@dataclass(frozen=True)
class Reading:
    """`answers` maps each value, the default first, to what a target that follows it did."""

    question: str
    answers: dict[str, str]


READINGS = {
    "scale": Reading(
        "What does a scale that is not E8M0 mean?",
        {
            "value": "the target used the scale's whole value",
            "exponent": "the target used only the scale's exponent",
            "nearest": "the target rounded the scale to the nearest power of two",
        },
    ),
    "scale-math": Reading(
        "Does a scaling op round once, or follow its documented steps in the working type?",
        {
            "exact": "the target rounded once",
            "stepwise": "the target took the documented steps, rounding each in the working type",
        },
    ),
    "e8m0-rounding": Reading(
        "What does a truncf to E8M0 with no rounding mode do?",
        {
            "nearest": "the target rounded to the nearest power of two",
            "exponent": "the target kept the exponent and dropped the mantissa",
        },
    ),
    "subnormals": Reading(
        "Are subnormals of 16 bits and more kept?",
        {"keep": "the target kept subnormals", "flush": "the target flushed subnormals to zero"},
    ),
}


def describe(reading: str) -> str:
    """What a target did that follows `name=value`."""
    name, _, value = reading.partition("=")
    return READINGS[name].answers[value]


@dataclass(frozen=True)
class Semantics:
    """The simulated chip, and `name=value,value` for each reading that differs from its default."""

    target: str = "cpu"
    readings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for reading in self.readings:
            name, _, values = reading.partition("=")
            if name not in READINGS:
                raise InputError(f"unknown reading '{name}': choose from {', '.join(READINGS)}")
            if not set(values.split(",")) <= set(READINGS[name].answers):
                raise InputError(f"bad reading '{reading}': {name} takes {', '.join(READINGS[name].answers)}")

    @cached_property
    def accepted(self) -> dict[str, list[str]]:
        """For each reading the values that pass. The first is the one that the reference follows."""
        given = dict(reading.split("=") for reading in self.readings)
        return {name: given.get(name, next(iter(r.answers))).split(",") for name, r in READINGS.items()}

    def under(self, readings: Iterable[str]) -> Semantics:
        """With `readings` in place of those of the same names."""
        latest = {reading.partition("=")[0]: reading for reading in (*self.readings, *readings)}
        return Semantics(self.target, tuple(sorted(latest.values())))
