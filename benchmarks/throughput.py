"""What the harness costs beside the compiler, on programs of 20 ops or more with 1,024 inputs each.

overhead   All CPU over the compiler's CPU on fresh programs, from `mxfuzz run --json`. The figure is for the second
           part of one campaign on one worker, after a first part in which the known findings were reduced.
rate       Changed programs compared per CPU-second over that same part, against `mlir-opt | mlir-runner` started
           once for each program on one input. The baseline runs on the CPU, so it is the same for both pipelines.
cores      Programs per second of wall time, two workers against one, on `--cse`: it has no findings to reduce.
memory     With --memory: a worker's resident size, as the mean of a minute and as the peak so far, on `gfx950-rocdl`
           with these programs or on all stock pipelines with any. Its private part leaves out the pages of libraries.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.ir.custom.pretty import print_custom
from mxfuzz.compiler.ir.types import VectorType
from mxfuzz.compiler.pipelines.stock import stock_pipelines
from mxfuzz.fuzz.common.wording import table
from mxfuzz.fuzz.generators import PROFILES, generate

PIPELINES = {"expand": ("conversions", "narrow-arith", "scaling"), "gfx950-rocdl": ("conversions", "scaling")}
COMPARED = ("agrees", "divergent")


def start(compiler, pipeline, jobs, seconds, out):
    command = ["mxfuzz", "run", "--compiler", compiler, "--seed", "1", "--jobs", str(jobs), "--time", str(seconds)]
    if pipeline != "all":
        command += ["--pipeline", pipeline, "--min-ops", "20"]
        command += [f"--profile={name}" for name in PIPELINES.get(pipeline, PIPELINES["expand"])]
    return subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)


def campaign(compiler, pipeline, jobs, warm, seconds):
    """The summary after `warm` seconds and at the end."""
    with tempfile.TemporaryDirectory() as out, start(compiler, pipeline, jobs, warm + seconds, out) as run:
        time.sleep(warm)
        first = json.loads(Path(out, "summary.json").read_text())
        run.wait()
        return first, json.loads(Path(out, "summary.json").read_text())


def megabytes(parent, field):
    """Of the campaign's one worker, or 0 before it starts."""
    workers = [child for child in psutil.Process(parent).children() if "spawn_main" in " ".join(child.cmdline())]
    lines = [line for worker in workers for line in Path(f"/proc/{worker.pid}/status").read_text().splitlines()]
    return max((int(line.split()[1]) >> 10 for line in lines if line.startswith(field)), default=0)


def watch_memory(compiler, pipeline, minutes, out):
    with start(compiler, pipeline, 1, 60 * minutes + 10, out) as run:
        started = time.monotonic()
        for minute in range(1, minutes + 1):
            sizes, own = [], []
            while time.monotonic() < started + 60 * minute:
                sizes.append(megabytes(run.pid, "VmRSS"))
                own.append(megabytes(run.pid, "RssAnon"))
                time.sleep(1)
            peak = megabytes(run.pid, "VmHWM")
            resident, private = statistics.mean(sizes), statistics.mean(own)
            print(f"Minute {minute}: {resident:.0f} MB, of which {private:.0f} private; peak {peak} MB", flush=True)


def with_main(program):
    """The program with a `main` that calls it on zeros."""
    types = [argument.type for argument in program.body.args]
    results = program.function.attrs["function_type"].results
    lines = []
    for index, type_ in enumerate(types):
        zero = "0" if str(getattr(type_, "element", type_)).startswith("i") else "0x0"
        lines.append(
            f"%a{index} = arith.constant {f'dense<{zero}>' if isinstance(type_, VectorType) else zero} : {type_}"
        )
    arguments = ", ".join(f"%a{index}" for index in range(len(types)))
    lines.append(f"%r:{len(results)} = call @f({arguments}) : {program.function.attrs['function_type']}")
    return f"{print_custom(program.module)}func.func @main() {{\n{chr(10).join(lines)}\nreturn\n}}\n"


def baseline_rate(name, count=30):
    """Of the programs that run to the end, per CPU-second."""
    compiler, rng = find_compiler(name), random.Random(1)
    flags = next(pipeline.flags for pipeline in stock_pipelines(compiler) if pipeline.name == "cpu")
    runner = [name.replace("mlir-opt", "mlir-runner"), "-e", "main", "--entry-point-result=void"]
    costs = []
    while len(costs) < count:
        text = with_main(generate(PROFILES["float-arith"], rng, compiler.features, 20))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        lowered = subprocess.run([name, *flags], input=text, capture_output=True, text=True)
        ran = subprocess.run(runner, input=lowered.stdout, capture_output=True, text=True)
        if not lowered.returncode and not ran.returncode:
            costs.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return len(costs) / sum(costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compiler", default="mlir-opt-22")
    parser.add_argument("--warm", type=int, default=130, help="seconds before the measured part")
    parser.add_argument("--seconds", type=int, default=40, help="of the measured part")
    parser.add_argument("--memory", choices=["gfx950-rocdl", "all"], help="measure only memory, on these pipelines")
    parser.add_argument("--minutes", type=int, default=30, help="for --memory")
    parser.add_argument("--out", help="for --memory: keep the campaign in this folder")
    options = parser.parse_args()
    if options.memory:
        with tempfile.TemporaryDirectory() as scratch:
            watch_memory(options.compiler, options.memory, options.minutes, options.out or scratch)
        return
    baseline = baseline_rate(options.compiler)
    rows = [("pipeline", "overhead", "compared/CPU-s", "against baseline", "inputs each")]
    with ThreadPoolExecutor() as pool:
        runs = pool.map(lambda name: campaign(options.compiler, name, 1, options.warm, options.seconds), PIPELINES)
    for pipeline, (first, last) in zip(PIPELINES, runs, strict=True):
        total, own = (last["cpu_seconds"][part] - first["cpu_seconds"][part] for part in ("total", "compiler"))
        compared = sum(last["verdicts"].get(name, 0) - first["verdicts"].get(name, 0) for name in COMPARED)
        rate, inputs = compared / total, (last["inputs"] - first["inputs"]) / compared
        rows.append((pipeline, *(f"{figure:.1f}" for figure in (total / own, rate, rate / baseline, inputs))))
    speeds = []
    for jobs in (1, 2):
        first, last = campaign(options.compiler, "cse", jobs, 5, 15)
        speeds.append((last["programs"] - first["programs"]) / (last["seconds"] - first["seconds"]))
    print("\n".join(table(rows)))
    print(f"Two workers against one: {speeds[1] / speeds[0]:.2f}")
    print(f"Baseline: {baseline:.1f} programs per CPU-second")


if __name__ == "__main__":
    main()
