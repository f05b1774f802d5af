"""Print how long `check --prove` takes on the casts and scaling ops of `arith-expand`, and on emulated wide integers.

    python benchmarks/solving.py [--solver-only] [--only TEXT] [--every N]

Each function is one op on scalars, and only those that the pass changes are counted. The CPU time covers all
that `check --prove` does after compiling: sampling, and then enumerating or solving. With `--solver-only` the solver is
asked at once, for 10 s, even where a sample or an enumeration would settle the function.
Last comes a planted fault that shows on one input in 2^64.
"""

import argparse
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.formats import STOCK_FORMATS, TF32
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.checking.checker import Checker
from mxfuzz.fuzz.checking.sampling import judge_samples
from mxfuzz.fuzz.checking.solving import Solver
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.subject import Lowered, Subject
from mxfuzz.oracles.compiled.solver import Effort, Undecided
from mxfuzz.oracles.dialects.arith import PREDICATES
from mxfuzz.oracles.machine.values import Unsupported
from mxfuzz.oracles.readings import Semantics

FORMATS = [fmt for fmt in STOCK_FORMATS if fmt is not TF32]
SETTLED = ("proved", "divergent")
SCALES = ("f8E8M0FNU", "bf16", "f16", "f32")
PLANTED = """%sum = arith.addi %a, %b : i32
%k = arith.constant 1664525 : i32
%mixed = arith.muli %a, %k : i32
%hash = arith.xori %mixed, %b : i32
%one = arith.constant 305419896 : i32
%two = arith.constant -1412567295 : i32
%first = arith.cmpi eq, %hash, %one : i32
%scaled = arith.muli %b, %k : i32
%second = arith.cmpi eq, %scaled, %two : i32
%both = arith.andi %first, %second : i1
%r = arith.select %both, %a, %sum : i32"""


def function(body: str, arguments: list[object], result: object) -> Program:
    listed = ", ".join(f"%{name}: {type_}" for name, type_ in zip("ab", arguments, strict=False))
    return Program(parse(f"func.func @f({listed}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"))


def one_op(op: str, types: str, arguments: list[object], result: object) -> tuple[str, Program]:
    operands = ", ".join(f"%{name}" for name in "ab"[: len(arguments)])
    return f"{op} {types}", function(f"%r = arith.{op} {operands} : {types}", arguments, result)


def casts() -> Iterator[tuple[str, Program]]:
    for old, new in itertools.product(FORMATS, FORMATS):
        if old.width != new.width:
            yield one_op("extf" if old.width < new.width else "truncf", f"{old} to {new}", [old], new)


def scaling_ops() -> Iterator[tuple[str, Program]]:
    for old, new, scale in itertools.product(FORMATS, FORMATS, SCALES):
        if min(old.width, new.width) <= 8 < max(old.width, new.width):
            op = "scaling_extf" if old.width < new.width else "scaling_truncf"
            yield one_op(op, f"{old}, {scale} to {new}", [old, scale], new)


def wide_integers(*ops: str) -> Iterator[tuple[str, Program]]:
    return (one_op(op, "i64", ["i64"] * 2, "i1" if op.startswith("cmpi") else "i64") for op in ops)


def by_solver(lowered: Lowered) -> str:
    try:
        return "divergent" if Solver(lowered, Effort(10)).refutation() else "proved"
    except (Undecided, Unsupported):
        return "agrees"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="just the ops whose text holds this, each with its time")
    parser.add_argument("--every", type=int, default=1, help="take every so many of the scaling ops")
    parser.add_argument("--solver-only", action="store_true")
    options = parser.parse_args()
    compiler = find_compiler("mlir-opt-22")
    checked = partial(Checker(compiler, prove=True)._compare, triage=None)
    pipelines = {pipeline.name: pipeline for pipeline in stock_pipelines(compiler)}
    comparisons = (f"cmpi {predicate}," for predicate in PREDICATES)
    groups = {
        "Float casts": ("expand", casts()),
        "Scaling ops": ("expand", itertools.islice(scaling_ops(), 0, None, options.every)),
        "i64 add, compare, shifts": ("wide-int", wide_integers("addi", "subi", "shli", "shrui", "shrsi", *comparisons)),
        "i64 multiplication": ("wide-int", wide_integers("muli")),
    }
    print("| Ops | Proved | Divergent | Unsettled | Median, s | Longest, s |\n|---|---|---|---|---|---|")
    for group, (name, functions) in groups.items():
        chosen = {text: program for text, program in functions if options.only in text}
        subject = Subject(compiler, pipelines[name], semantics_of(pipelines[name], None, ()))
        outcomes, times = Counter[str](), []
        for text, lowered in zip(chosen, subject.lower(list(chosen.values())), strict=True):
            if lowered.comparable:
                started = time.process_time()
                outcomes[outcome := by_solver(lowered) if options.solver_only else checked(lowered).verdict] += 1
                times.append(time.process_time() - started)
                if options.only or outcome not in SETTLED or times[-1] > 10:
                    print(f"  {text}: {outcome}, {times[-1]:.2f} s", flush=True)
        counts = " | ".join(map(str, (*(outcomes.pop(outcome, 0) for outcome in SETTLED), outcomes.total())))
        if times:
            print(f"| {group} | {counts} | {statistics.median(times):.2f} | {max(times):.2f} |")
    source, target = (function(body, ["i32"] * 2, "i32") for body in ("%r = arith.addi %a, %b : i32", PLANTED))
    lowered = Lowered(source, target, Semantics())
    sampled, started = judge_samples(lowered)[0], time.process_time()
    verdict = checked(lowered).verdict
    print(f"\nThe planted fault: {sampled.verdict} by sampling, {verdict} by --prove")
    print(f"in {time.process_time() - started:.2f} s")


if __name__ == "__main__":
    main()
