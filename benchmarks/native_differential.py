"""Hold the simulator against this CPU: run generated programs, lowered to llvm, on both, and print any difference.

With `--sources` the evaluator runs each program as it was generated, and only the CPU runs it lowered. That tests the
meanings of tensors, linalg and loops. A difference may then be a fault of the passes that lower it, too.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.formats import BF16
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import element_of
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.execute import Inputs, Outcome, count_of, execute, subset
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import POISON, Lanes, Unsupported
from mxfuzz.oracles.native import NativeResult, NotNative, run_native
from mxfuzz.oracles.refinement import by_input, constrained, wrong_lanes

INPUTS = 64
BATCH = 200
# Their programs need a GPU.
LEFT_OUT = ("buffers", "packed", "warps", "tiles", "launches")


def defined_inputs(source: Program, lowered: Program, seed: int) -> Inputs | None:
    """Those on which LLVM's semantics demand something of the lowered program."""
    inputs = make_inputs(source, seed, INPUTS)
    try:
        outcome = execute(lowered, inputs, Setup(), source)
    except Unsupported:
        return None
    # On its way out a vector of sub-byte lanes is packed, and one poison lane then spoils its neighbours.
    packed = [output.value.marked(POISON) for output in outcome.outputs if output.element.width < 8]
    chosen = constrained(outcome) & ~by_input(packed)
    return subset(inputs, chosen) if chosen.any() else None


def shows_bf16_bits(program: Program) -> bool:
    """LLVM's x86 back end moves a bf16 by way of f32, which loses the payload of a NaN."""
    return any(form.name == "llvm.bitcast" and element_of(form.operands[0]) is BF16 for form in program.forms)


def differs(open_lanes: Outcome, simulated: Outcome, native: NativeResult) -> bool:
    """`open_lanes` is a run that marks what LLVM leaves open, such as poison and the bits of a NaN."""
    pairs = zip(open_lanes.outputs, simulated.outputs, strict=True)
    outputs = [(marked, output) for marked, output in pairs if not output.name.startswith(("gaps", "global"))]
    return simulated.undefined.any() or any(
        wrong_lanes(Lanes(output.value.bits, marked.value.marks), Lanes(bits), output.element).any()
        for (marked, output), bits in zip(outputs, native.results + native.memory, strict=True)
    )


def generated(compiler: Compiler, seeds: range, names: Sequence[str] = ()) -> list[Program]:
    """By default of every profile that needs no GPU, and has no tensors, which the `cpu` pipeline leaves alone."""
    usual = (p for p in PROFILES.values() if p.name not in LEFT_OUT and "linalg.generic" not in p.needs)
    chosen = [PROFILES[name] for name in names] or usual
    profiles = [profile for profile in chosen if profile.available(compiler.features)]
    return [generate(profiles[seed % len(profiles)], random.Random(seed), compiler.features) for seed in seeds]


def compare(compiler: Compiler, sources: list[Program]) -> Iterator[tuple[str, Program, int]]:
    """For each program that compiles: `same`, `different` or why it was not compared, and on how many inputs."""
    flags = next(pipeline.flags for pipeline in stock_pipelines(compiler) if pipeline.name == "cpu")
    cases = []
    for seed, (source, lowered) in enumerate(zip(sources, compiler.compile(sources, flags), strict=True)):
        if isinstance(lowered, Program):
            if shows_bf16_bits(lowered):
                yield "not native", source, 0
            elif (inputs := defined_inputs(source, lowered, seed)) is None:
                yield "not simulated", source, 0
            else:
                cases.append((lowered, inputs, source))
    natives = run_native(*zip(*cases, strict=True)) if cases else []
    for (lowered, inputs, source), native in zip(cases, natives, strict=True):
        if isinstance(native, NotNative):
            yield "not native", source, 0
        else:
            open_lanes, simulated = (execute(lowered, inputs, Setup(latitude=on), source) for on in (True, False))
            yield "different" if differs(open_lanes, simulated, native) else "same", source, count_of(inputs)


def compare_sources(sources: list[Program], seeds: range) -> Iterator[tuple[str, Program, int]]:
    """As `compare`: whether what the CPU computes is among the results that each source allows."""
    cases = []
    for seed, source in zip(seeds, sources, strict=True):
        if (inputs := defined_inputs(source, source, seed)) is None:
            yield "not simulated", source, 0
        else:
            cases.append((source, inputs, source))
    for (source, inputs, _), native in zip(cases, run_native(*zip(*cases, strict=True)) if cases else [], strict=True):
        if isinstance(native, NotNative):
            yield "different" if native.trapped else "not native", source, 0
            continue
        outputs = (o for o in execute(source, inputs, Setup()).outputs if not o.name.startswith(("gaps", "global")))
        pairs = zip(outputs, native.results + native.memory, strict=True)
        wrong = any(wrong_lanes(output.value, Lanes(bits), output.element).any() for output, bits in pairs)
        yield "different" if wrong else "same", source, count_of(inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler")
    parser.add_argument("--programs", type=int, default=4000)
    parser.add_argument("--profile", action="append", choices=PROFILES, default=[])
    parser.add_argument("--sources", action="store_true")
    options = parser.parse_args()
    compiler, counts = find_compiler(options.compiler), Counter[str]()
    for start in range(0, options.programs, BATCH):
        seeds = range(start, min(start + BATCH, options.programs))
        sources = generated(compiler, seeds, options.profile)
        for verdict, source, inputs in (
            compare_sources(sources, seeds) if options.sources else compare(compiler, sources)
        ):
            counts.update({verdict: 1, "inputs": inputs})
            if verdict == "different":
                print(print_generic(source.module))
    print(compiler.version, dict(counts))
    raise SystemExit(bool(counts["different"]) or not counts["same"])


if __name__ == "__main__":
    main()
