"""What each simulated chip has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mxfuzz.compiler.ir.formats import F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.machine.values import Unsupported


@dataclass(frozen=True)
class Chip:
    # What "fp8" and "bf8" mean in an opcode: the opcode does not say.
    eight_bit: Mapping[str, FloatType] = field(default_factory=dict)
    # Whether it has `v_cvt_scalef32_*`.
    scaled: bool = False


CHIPS: dict[str, Chip] = {
    **dict.fromkeys(("gfx908", "gfx90a"), Chip()),
    **dict.fromkeys(("gfx940", "gfx941", "gfx942"), Chip({"fp8": F8E4M3FNUZ, "bf8": F8E5M2FNUZ})),
    "gfx950": Chip({"fp8": F8E4M3FN, "bf8": F8E5M2}, scaled=True),
}


def chip_for(target: str, op: str, scaled: bool) -> Chip:
    """The chip that runs a conversion instruction. Raises `Unsupported` where the target has none."""
    able = [name for name, chip in CHIPS.items() if (chip.scaled if scaled else chip.eight_bit)]
    if target not in able:
        raise Unsupported(f"{op} on the target {target}: pass --target {' or '.join(able)}")
    return CHIPS[target]
