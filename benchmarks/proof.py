"""Print the CPU time of sweeping all 2^32 inputs of a cast through `--arith-expand`, with the JIT and with numpy alone.

    python benchmarks/proof.py [mlir-opt-22]

The JIT's time is that of the whole sweep in one process: loading LLVM, tracing, compiling, and numpy's second runs.
numpy's time is extrapolated from 1/128 of the inputs, in chunks spread evenly over them. A start of the compiler is the
mean of 20 runs on the same function, with the same pass.
"""

import os
import subprocess
import sys
import time

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.checking.proof import Enumeration, _sweep, prove
from mxfuzz.fuzz.checking.sampling import judge_samples
from mxfuzz.fuzz.common.workers import tune_process
from mxfuzz.fuzz.judging.subject import Lowered
from mxfuzz.oracles.readings import Semantics

FUNCTION = """func.func @f(%x: f32) -> TYPE {
  %y = arith.truncf %x : f32 to TYPE
  return %y : TYPE
}
"""
FLAG = "--arith-expand=include-f4e2m1=true include-bf16=true"
STARTS, SLICE = 20, 128


def one_start(name: str, text: str) -> float:
    before = sum(os.times()[2:4])
    for _ in range(STARTS):
        subprocess.run([name, FLAG], input=text, text=True, capture_output=True, check=True)
    return (sum(os.times()[2:4]) - before) / STARTS


def by_numpy(enumeration: Enumeration) -> float:
    started = time.process_time()
    for start in range(0, 1 << enumeration.bits, SLICE * enumeration.chunk):
        _sweep((enumeration, start, start + enumeration.chunk))
    return SLICE * (time.process_time() - started)


def main() -> None:
    tune_process()
    name = sys.argv[1] if sys.argv[1:] else "mlir-opt-22"
    print("| To | Verdict | JIT, s | numpy, s | Ratio | Starts of the compiler | Wrong inputs |\n" + "|---" * 7 + "|")
    for type_ in ("f4E2M1FN", "bf16"):
        source = Program(parse(text := FUNCTION.replace("TYPE", type_)))
        lowered = Lowered(source, find_compiler(name).compile([source], (FLAG,))[0], Semantics())
        enumeration, sampled, started = Enumeration.of(lowered), judge_samples(lowered)[0], time.process_time()
        result = prove(enumeration, sampled, None, None)
        jit, numpy = time.process_time() - started, by_numpy(enumeration)
        wrong = "; ".join(f"{count:,} {kind}" for kind, count in result.wrong_inputs.items())
        figures = f"{jit:.1f} | {numpy:.0f} | {numpy / jit:.0f} | {jit / one_start(name, text):.0f}"
        print(f"| {type_} | {result.verdict} | {figures} | {wrong} |")


if __name__ == "__main__":
    main()
