"""Switches for what upstream has not decided."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS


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
    "load-past-end": Reading(
        "May a target's vector.load reach past its allocation, if it does not use those lanes?",
        {
            "undefined": "the target's vector loads stayed inside their allocations",
            "allowed": "the target has a vector.load that reaches past its allocation, and does not use those lanes",
        },
    ),
}

# What a pass or an option asks for, with the values that each takes. Unlike a reading, one that is not given is never
# offered as an explanation.
PERMISSIONS: dict[str, Collection[str]] = {
    "fp8-overflow": ("saturate",),
    "f16-rounding": ("toward-zero",),
    "excess-precision": FORMATS,
    "index-bits": ("8", "16", "32"),
}


def describe(reading: str) -> str:
    """What a target did that follows `name=value`."""
    name, _, value = reading.partition("=")
    return READINGS[name].answers[value]


@dataclass(frozen=True)
class Semantics:
    """The simulated chip, and `name=value,value` for each permission and each reading off its default."""

    target: str = "cpu"
    readings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = {**{name: reading.answers for name, reading in READINGS.items()}, **PERMISSIONS}
        for reading in self.readings:
            name, _, values = reading.partition("=")
            if name not in known:
                raise InputError(f"unknown reading '{name}': choose from {', '.join(known)}")
            if not set(values.split(",")) <= set(known[name]):
                raise InputError(f"bad reading '{reading}': {name} takes {', '.join(known[name])}")

    @cached_property
    def permitted(self) -> dict[str, list[str]]:
        """For each permission the values given."""
        given = {name: values.split(",") for name, values in (reading.split("=") for reading in self.readings)}
        return {name: given.get(name, []) for name in PERMISSIONS}

    @cached_property
    def accepted(self) -> dict[str, list[str]]:
        """For each reading the values that pass. The first is the one that the reference follows."""
        given = dict(reading.split("=") for reading in self.readings)
        return {name: given.get(name, next(iter(r.answers))).split(",") for name, r in READINGS.items()}

    def under(self, readings: Iterable[str]) -> Semantics:
        """With `readings` in place of those of the same names."""
        latest = {reading.partition("=")[0]: reading for reading in (*self.readings, *readings)}
        return Semantics(self.target, tuple(sorted(latest.values())))
