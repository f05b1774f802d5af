"""Print the CPU time of a 16x16x16 matmul as scalar loops on 1,024 inputs, with the JIT and with numpy alone.

    python benchmarks/loop_nests.py [CHECKOUT_OF_THE_FIRST_RELEASE]

Each trip has three loads and a store, and the inputs are those that a campaign would draw. The evaluator runs as the
reference, with bounds checks and marks. The JIT's time includes tracing, compiling and numpy's check of the first trip,
but not loading LLVM, which takes a tenth of a second once in a process. A figure is the best of 5 turns.
"""

import pickle
import subprocess
import sys
import time

from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.common.workers import tune_process
from mxfuzz.fuzz.inputs import make_inputs
from mxfuzz.oracles.compiled.llvm_ir import compile_function
from mxfuzz.oracles.execute import Inputs, execute
from mxfuzz.oracles.machine.setup import Setup

TURNS = 5
MATMUL = """
func.func @f(%a: TYPE, %b: TYPE, %c: TYPE) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 16 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %j = %c0 to %n step %c1 {
      scf.for %k = %c0 to %n step %c1 {
        %x = memref.load %a[%i, %k] : TYPE
        %y = memref.load %b[%k, %j] : TYPE
        %old = memref.load %c[%i, %j] : TYPE
        %product = arith.mulKIND %x, %y : ELEMENT
        %new = arith.addKIND %old, %product : ELEMENT
        memref.store %new, %c[%i, %j] : TYPE
      }
    }
  }
  return
}
""".replace("TYPE", "memref<16x16xELEMENT>")
# Runs in the checkout, whose packages have other names.
IN_FIRST_RELEASE = """
import pickle, sys, time
from compiler.ir.ops import Program
from compiler.ir.parser import parse
from oracles.execute import Setup, execute
text, inputs = pickle.load(sys.stdin.buffer)
program, started = Program(parse(text)), time.process_time()
execute(program, inputs, Setup())
print(time.process_time() - started)
"""


def seconds(program: Program, inputs: Inputs, compiles: bool) -> float:
    compile_function.cache_clear()
    started = time.process_time()
    outcome = execute(program, inputs, Setup(compiles=compiles))
    assert outcome.machine.ran_native_code == compiles
    return time.process_time() - started


def in_first_release(checkout: str, text: str, inputs: Inputs) -> float:
    command, given = [sys.executable, "-c", IN_FIRST_RELEASE], pickle.dumps((text, inputs))
    return float(subprocess.run(command, input=given, cwd=checkout, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    tune_process()
    print("| Type | JIT, ms | numpy, ms | First release, ms | Ratio to that |\n|---|---|---|---|---|")
    for element in ("i32", "f32"):
        program = Program(parse(text := MATMUL.replace("ELEMENT", element).replace("KIND", element[0])))
        inputs = make_inputs(program, 0, 1024)
        turns = [
            (
                *(seconds(program, inputs, compiles) for compiles in (True, False)),
                in_first_release(sys.argv[1], text, inputs) if sys.argv[1:] else float("nan"),
            )
            for _ in range(TURNS)
        ]
        jit, numpy, old = map(min, zip(*turns, strict=True))
        print(f"| {element} | {1000 * jit:.0f} | {1000 * numpy:.0f} | {1000 * old:,.0f} | {old / jit:.0f} |")


if __name__ == "__main__":
    main()
