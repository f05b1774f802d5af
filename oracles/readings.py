"""Switches for what upstream has not decided."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import FORMATS


@dataclass(frozen=True)
class Reading:
    """An open question about an op's meaning.

    `answers` maps each value, the default first, to what a target that follows it did.
    """

    question: str
    answers: dict[str, str]
    # How many of the answers pass by default. With none, a target must be right under all of them.
    accepted: int = 1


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
        accepted=2,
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
            "allowed": "the target has a vector.load that reaches past its allocation, and does not use those lanes",
            "undefined": "the target's vector loads stayed inside their allocations",
        },
    ),
    "subgroup-size": Reading(
        "How many lanes does a subgroup have, where neither the flags nor the target say?",
        {size: f"the target is right only for subgroups of {size} lanes" for size in ("64", "32")},
        accepted=0,
    ),
}

# The types that a pass may compute a narrower type in.
WIDER_FORMATS = ("f16", "bf16", "f32", "f64")

# What a pass, an option or the user asks for, with the values that each takes. Unlike a reading, one that is not given
# is never offered as an explanation.
PERMISSIONS: dict[str, Collection[str]] = {
    "fp8-overflow": ("saturate",),
    "f16-rounding": ("toward-zero",),
    "excess-precision": FORMATS,
    # Only the casts to and from `index` are narrow.
    "index-bits": ("8", "16", "32"),
    # So is all arithmetic on it.
    "index-bitwidth": ("8", "16", "32"),
    **{f"through-{wider}": FORMATS for wider in WIDER_FORMATS},
    "contract-casts": FORMATS,
    "fast-math": ("nnan", "ninf", "nsz", "reassoc", "contract", "arcp", "afn"),
    "extrema": ("ignore-nan",),
    "aliasing": ("none",),
    "alignment": ("assumed",),
    # The passes free every buffer, so a leak is a fault.
    "deallocation": ("complete",),
    # These two define what is otherwise undefined behaviour, so they make the check stricter.
    "remsi-overflow": ("zero",),
    "transfer-below-zero": ("padded",),
}
MAX_ULP = "max-ulp"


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
            if name == MAX_ULP:
                if not (values.isascii() and values.isdigit() and len(values) < 19):
                    raise InputError(f"bad reading '{reading}': {name} takes a whole number below 10^18")
                continue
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
        return {
            name: given[name].split(",") if name in given else list(reading.answers)[: reading.accepted]
            for name, reading in READINGS.items()
        }

    @cached_property
    def loosens_floats(self) -> bool:
        """Whether a permission lets float arithmetic give other results."""
        return bool(self.permitted["fast-math"] or self.permitted["excess-precision"] or self.wider_formats)

    def given(self, name: str) -> str | None:
        return dict(reading.split("=") for reading in self.readings).get(name)

    @cached_property
    def max_ulp(self) -> int | None:
        """The accuracy that the user asks of approximated ops."""
        bound = self.given(MAX_ULP)
        return None if bound is None else int(bound)

    @cached_property
    def wider_formats(self) -> dict[str, list[str]]:
        """For each format that a pass computes in wider ones, those formats."""
        through = {wider: self.permitted[f"through-{wider}"] for wider in WIDER_FORMATS}
        return {name: [w for w in through if name in through[w]] for names in through.values() for name in names}

    def under(self, readings: Iterable[str]) -> Semantics:
        """The same semantics, with `readings` in place of those of the same names."""
        latest = {reading.partition("=")[0]: reading for reading in (*self.readings, *readings)}
        return Semantics(self.target, tuple(sorted(latest.values())))
