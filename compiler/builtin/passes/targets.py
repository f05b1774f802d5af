"""What each target has in hardware, from `targets.toml`."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from mxfuzz.compiler.builtin.passes.softfloat import Mode, fits
from mxfuzz.compiler.ir.formats import F32
from mxfuzz.compiler.ir.types import FloatType


@dataclass(frozen=True)
class Target:
    name: str
    arithmetic: Sequence[str]
    packed: Mapping[str, str] = field(default_factory=dict)
    scaled: Mapping[str, str] = field(default_factory=dict)
    scaled_to: Sequence[str] = ()

    def computes(self, fmt: FloatType) -> bool:
        return fmt.name in self.arithmetic

    def packs(self, source: FloatType, result: FloatType, mode: Mode) -> bool:
        """Whether a packed instruction does this cast. It goes through f32, so the source must fit there."""
        narrow, wide = sorted((source, result), key=lambda fmt: fmt.width)
        return mode is Mode.NEAREST_EVEN and narrow.name in self.packed and self.computes(wide) and fits(source, F32)

    def converts(self, source: FloatType, result: FloatType, mode: Mode) -> bool:
        native = mode is Mode.NEAREST_EVEN and self.computes(source) and self.computes(result)
        return native or self.packs(source, result, mode)


TARGETS = {
    name: Target(name, **fields)
    for name, fields in tomllib.loads(files(__package__).joinpath("targets.toml").read_text("utf-8")).items()
}
