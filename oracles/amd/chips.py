"""What each simulated chip has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mxfuzz.compiler.ir.facts import expand
from mxfuzz.compiler.ir.formats import F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.oracles.machine.values import Unsupported


@dataclass(frozen=True)
class Chip:
    # What "fp8" and "bf8" mean in an opcode: the opcode does not say.
    eight_bit: Mapping[str, FloatType] = field(default_factory=dict)
    # Whether it has `v_cvt_scalef32_*`.
    scaled: bool = False
    # Its matrix cores, as a key of `MATRIX_INSTRUCTIONS`. Empty where they are not simulated.
    matrix_cores: str = ""
    # The lanes of a wave, unless a kernel asks for another number.
    wave: int = 64


def _names(pattern: str) -> frozenset[str]:
    return frozenset(f"rocdl.{name}" for part in pattern.split() for name in expand(part))


_MFMA = _names(
    "mfma.f32.{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32 mfma.f64.{16x16x4,4x4x4}f64"
    " mfma.f32.{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16.1k} mfma.f32.{16x16x32,32x32x16}.{fp8,bf8}.{fp8,bf8}"
    " mfma.i32.{32x32x4,16x16x4,4x4x4,16x16x32.,32x32x16.}i8"
)
MATRIX_INSTRUCTIONS = {
    "CDNA3": _MFMA | _names("mfma.f32.{16x16x8,32x32x4}.xf32"),
    "CDNA4": _MFMA
    | _names("mfma.f32.{16x16x32,32x32x16}.{f16,bf16} mfma.i32.{16x16x64,32x32x32}.i8")
    | _names("mfma.scale.f32.{16x16x128,32x32x64}.f8f6f4"),
    "RDNA4": _names("wmma.f32.16x16x16.{f16,bf16} wmma.f32.16x16x16.{fp8,bf8}_{fp8,bf8}")
    | _names("wmma.f16.16x16x16.f16 wmma.bf16.16x16x16.bf16 wmma.i32.{16x16x16.iu8,16x16x16.iu4,16x16x32.iu4}"),
}

_FNUZ, _OCP = {"fp8": F8E4M3FNUZ, "bf8": F8E5M2FNUZ}, {"fp8": F8E4M3FN, "bf8": F8E5M2}
CHIPS: dict[str, Chip] = {
    **dict.fromkeys(("gfx908", "gfx90a"), Chip()),
    **dict.fromkeys(("gfx940", "gfx941", "gfx942"), Chip(_FNUZ, matrix_cores="CDNA3")),
    "gfx950": Chip(_OCP, scaled=True, matrix_cores="CDNA4"),
    **dict.fromkeys(("gfx1200", "gfx1201"), Chip(_OCP, matrix_cores="RDNA4", wave=32)),
}


def chip_for(target: str, op: str, scaled: bool) -> Chip:
    """The chip that runs a conversion instruction. Raises `Unsupported` where the target has none."""
    return _among(target, op, [name for name, chip in CHIPS.items() if (chip.scaled if scaled else chip.eight_bit)])


def chip_with(target: str, op: str) -> Chip:
    """The same for a matrix instruction."""
    able = [name for name, chip in CHIPS.items() if op in MATRIX_INSTRUCTIONS.get(chip.matrix_cores, ())]
    return _among(target, op, able)


def _among(target: str, op: str, able: list[str]) -> Chip:
    if target not in able:
        raise Unsupported(f"{op} on the target {target}: pass --target {' or '.join(able)}")
    return CHIPS[target]
