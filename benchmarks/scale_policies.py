"""Print, as a Markdown table, how often each gfx950 scale policy disagrees with each reading of a scale.

Every scaling op that gfx950 has an instruction for is lowered to rocdl and run on the simulator.
"""

import itertools

import numpy as np

from mxfuzz.compiler.builtin.driver import BuiltinCompiler
from mxfuzz.compiler.builtin.passes.targets import TARGETS
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import BF16, F8E8M0FNU, F16, F32, FORMATS
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.compare import Comparison
from mxfuzz.oracles.readings import READINGS, Semantics

INPUTS = 16_384
POLICIES = ("guarded", "approximate", "unguarded")
SCALES = {"E8M0": (F8E8M0FNU,), "f32, f16, bf16": (F32, F16, BF16)}


def programs(scales: tuple[FloatType, ...]) -> list[Program]:
    chip, found = TARGETS["gfx950"], []
    for narrow, wide, scale in itertools.product(chip.scaled, chip.scaled_to, scales):
        for name, source, result in (("extf", narrow, wide), ("truncf", wide, narrow)):
            b = Builder()
            operands = [b.argument(FORMATS[source]), b.argument(scale)]
            found.append(b.finish([b.value(f"arith.scaling_{name}", operands, FORMATS[result])]))
    return found


def cell(sources: list[Program], flags: tuple[str, ...], reading: str) -> str:
    compiler, wrong, checked = BuiltinCompiler(), 0, 0
    for source in sources:
        target = Program(compiler.run(source.module, flags))
        comparison = Comparison(source, target, make_inputs(source, 0, INPUTS), Semantics("gfx950", (reading,)))
        wrong += int(np.count_nonzero(comparison.judgement.wrong))
        checked += int(np.count_nonzero(np.broadcast_to(comparison.checked, comparison.differs.shape)))
    declared = (compiler.declared_readings(flags) or ("scale=value",)) == (reading,)
    text = f"{wrong / checked:.1%}" if wrong else "0"
    return f"**{text}**" if declared else text


def main() -> None:
    readings = [f"scale={value}" for value in READINGS["scale"].answers]
    print(f"| Scale type | Policy | {' | '.join(f'`{reading}`' for reading in readings)} |")
    print("|---" * (2 + len(readings)) + "|")
    for (label, scales), policy in itertools.product(SCALES.items(), POLICIES):
        flags = (f"--convert-arith-to-amdgpu=scale-policy={policy}", "--convert-amdgpu-to-rocdl")
        print(f"| {label} | `{policy}` | {' | '.join(cell(programs(scales), flags, r) for r in readings)} |")


if __name__ == "__main__":
    main()
