"""Print the evaluator's time on chains of ops, beside xDSL's interpreter.

    python benchmarks/evaluator.py

The chains are of random scalar ops that xDSL interprets, on i32 and on f64. Both sides get them already read,
and must give the same results. mxfuzz runs as the reference, so it also tracks poison and latitude. xDSL has no batch:
it runs once for each input. A figure is the best CPU time of 3 turns, taken in rotation, for one program.
"""

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.interpreter import Interpreter
from xdsl.interpreters.arith import ArithFunctions
from xdsl.interpreters.func import FuncFunctions
from xdsl.parser import Parser

from mxfuzz.compiler.ir.attributes import integer
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.formats import F64
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.ir.types import I1, I32, Scalar
from mxfuzz.fuzz.common.workers import tune_process
from mxfuzz.oracles.execute import execute
from mxfuzz.oracles.machine.setup import Setup
from mxfuzz.oracles.machine.values import Array, dtype

PROGRAMS, OPS, ARGUMENTS, TURNS = 5, 20, 3, 3
# For each type: its ops, its "less than", and how numpy and xDSL hold it.
TYPES = {
    I32: (("addi", "subi", "muli", "andi", "ori", "xori"), "cmpi", 2, np.int32, builtin.IntegerAttr),
    F64: (("addf", "subf", "mulf", "minimumf", "maximumf"), "cmpf", 4, np.float64, builtin.FloatAttr),
}


def chain(type_: Scalar, rng: random.Random) -> Program:
    names, compare, less, *_ = TYPES[type_]
    b = Builder()
    values = [b.argument(type_) for _ in range(ARGUMENTS)]
    for _ in range(OPS - 2):
        values.append(b.value(f"arith.{rng.choice(names)}", [values[-1], rng.choice(values[:-1])]))
    condition = b.value(f"arith.{compare}", values[:2], I1, predicate=integer(less))
    return b.finish([b.value("arith.select", [condition, *values[-2:]], type_)])


def interpreter_of(program: Program) -> Interpreter:
    context = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith):
        context.load_dialect(dialect)
    interpreter = Interpreter(Parser(context, print_generic(program.module)).parse_module())
    interpreter.register_implementations(ArithFunctions())
    interpreter.register_implementations(FuncFunctions())
    return interpreter


def run_xdsl(interpreter: Interpreter, rows: list[tuple[Any, ...]]) -> list[Any]:
    return [interpreter.call_op("f", row)[0].value.data for row in rows]


def run_mxfuzz(program: Program, inputs: list[Array]) -> Array:
    return execute(program, inputs, Setup()).outputs[0].value.bits


def microseconds(runs: list[Callable[[], object]]) -> list[float]:
    def timed(run: Callable[[], object]) -> float:
        start = time.process_time_ns()
        run()
        return (time.process_time_ns() - start) / 1000

    return list(np.min([[timed(run) for run in runs] for _ in range(TURNS)], axis=0))


def time_chains() -> None:
    print("| Type | Inputs | mxfuzz, µs | xDSL, µs | Ratio |\n|---|---|---|---|---|")
    for type_, (*_, host, boxed) in TYPES.items():
        for count in (1, 1024):
            values = (np.random.default_rng(0).uniform(-1, 1, (ARGUMENTS, count)) * 1000).astype(host)
            rows, times = [tuple(boxed(value, type_.width) for value in row) for row in values.T.tolist()], []
            for program in (chain(type_, random.Random(seed)) for seed in range(PROGRAMS)):
                ours = partial(run_mxfuzz, program, list(values.view(dtype(type_.width))))
                theirs = partial(run_xdsl, interpreter_of(program), rows)
                if not np.array_equal(ours().view(host), theirs(), equal_nan=True):
                    raise SystemExit(f"the results differ on\n{print_generic(program.module)}")
                times.append(microseconds([ours, theirs]))
            own, other = np.mean(times, axis=0)
            print(f"| {type_} | {count:,} | {own:,.0f} | {other:,.0f} | {other / own:,.1f} |")


def main() -> None:
    tune_process()
    time_chains()


if __name__ == "__main__":
    main()
