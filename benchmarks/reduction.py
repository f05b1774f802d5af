"""The reducer on real findings, beside `mlir-reduce`.

Generated programs of 12 ops or more go through stock pipelines until each pipeline has given a few that diverge.
Each is reduced from cold, with nothing remembered, and the time includes blame. `mlir-reduce` gets the same program,
with `mxfuzz check` as its test of interest, and a time limit. Sizes count ops besides constants and terminators.
"""

import argparse
import random
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.parser import parse
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.facts import record_of
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.common.wording import table
from mxfuzz.fuzz.generators import PROFILES, generate
from mxfuzz.fuzz.judging.selection import semantics_of
from mxfuzz.fuzz.judging.subject import Subject
from mxfuzz.fuzz.reduce.edit import bodies
from mxfuzz.fuzz.triage.triage import Triage

SOURCES = {
    "expand": "conversions",
    "gfx950": "scaling",
    "math": "math",
    "wide-int": "wide-integers",
    "index": "index",
    "canonicalize": "int-patterns",
    "sub-byte": "sub-byte",
    "gather": "gathers",
}


def size(program):
    return sum(not record_of(op).literal for block in bodies(program) for op in block.ops[:-1])


def failures(subject, profile):
    rng = random.Random(1)
    for _ in range(10):
        programs = [generate(PROFILES[profile], rng, subject.compiler.features, 12) for _ in range(50)]
        for lowered in subject.lower(programs):
            result, comparison = lowered.judge(0)
            if result.counterexample:
                yield lowered, comparison


def with_mlir_reduce(name, program, flags, limit):
    """The size that it reaches, or the original size if it does not finish."""
    with tempfile.TemporaryDirectory() as folder:
        source, script = Path(folder, "input.mlir"), Path(folder, "test.sh")
        source.write_text(print_custom(program.module))
        script.write_text(
            f'#!/bin/sh\nmxfuzz check "$1" --compiler {name} -- {shlex.join(flags)} >/dev/null 2>&1\ntest $? -ne 1\n'
        )
        script.chmod(0o755)
        command = [
            "timeout",
            str(limit),
            name.replace("opt", "reduce"),
            source,
            f"--reduction-tree=traversal-mode=0 test={script}",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    return size(Program(parse(done.stdout))) if done.returncode == 0 and "func" in done.stdout else size(program)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="mlir-opt-22")
    parser.add_argument("--limit", type=int, default=60, help="seconds for mlir-reduce on one program")
    parser.add_argument("--each", type=int, default=3, help="programs from each pipeline")
    options = parser.parse_args()
    compiler = find_compiler(options.compiler).with_short_timeout()
    records = []
    for pipeline in stock_pipelines(compiler):
        subject = Subject(compiler, pipeline, semantics_of(pipeline, None, ()))
        for _, (lowered, comparison) in zip(
            range(options.each * (pipeline.name in SOURCES)),
            failures(subject, SOURCES.get(pipeline.name)),
            strict=False,
        ):
            triage, started = Triage(Subject(compiler, pipeline, subject.semantics)), time.monotonic()
            ours = size(next(triage.cases(triage.diagnose(lowered, comparison))).program)
            middle = time.monotonic()
            theirs = with_mlir_reduce(options.compiler, lowered.source, pipeline.flags, options.limit)
            records.append((size(lowered.source), ours, middle - started, theirs, time.monotonic() - middle))
    head = ("", "ops before", "mxfuzz ops", "mxfuzz seconds", "mlir-reduce ops", "mlir-reduce seconds")
    rows = [
        (f.__name__, *(f"{f(column):.3g}" for column in zip(*records, strict=True))) for f in (statistics.median, max)
    ]
    print("\n".join(table([head, *rows])))
    print(f"{len(records)} divergent programs")


if __name__ == "__main__":
    main()
