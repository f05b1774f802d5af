"""How many of MLIR 22's canonicalization patterns a campaign on `--canonicalize` fires.

The campaign runs in this process, with the corpus, until it and its compiler have used the CPU time. Each program that
it compares is then canonicalized by `patterns.cpp`, a pass plugin whose listener counts the patterns that succeed.
Candidates that the search drops, and programs of the reducer, do not count. A pattern is a name and a root op. Those of
the dialects and ops in `ROOTS` are counted apart, so that the total stays 159 as the generators gain ops.

It needs g++, and the packages libmlir-22-dev and llvm-22-dev.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.external.merging import can_merge, merge
from mxfuzz.compiler.ir.builder import Builder
from mxfuzz.compiler.ir.generic.printer import print_generic
from mxfuzz.compiler.ir.ops import Program
from mxfuzz.fuzz.campaign.batch import WorkerState
from mxfuzz.fuzz.campaign.causes import cpu_seconds
from mxfuzz.fuzz.campaign.runner import Campaign, Plan
from mxfuzz.fuzz.cases.known import KnownCases
from mxfuzz.fuzz.common.wording import table
from mxfuzz.fuzz.common.workers import tune_process
from mxfuzz.fuzz.judging.selection import pipeline_of

ROOTS = {
    "affine": """apply max min""",
    "amdgpu": """raw_buffer_load raw_buffer_store""",
    "arith": """addf addi addui_extended andi bitcast cmpf cmpi divf extsi index_cast index_castui mulf muli
        mulsi_extended mului_extended ori select subi truncf trunci xori""",
    "cf": """br cond_br""",
    "gpu": """memcpy""",
    "index": """add and cmp maxs maxu mins minu mul or xor""",
    "memref": """alloc alloca collapse_shape copy expand_shape reinterpret_cast subview""",
    "scf": """for if while""",
    "vector": """broadcast create_mask extract extract_strided_slice from_elements gather insert
        insert_strided_slice mask maskedload maskedstore multi_reduction reduction scatter shape_cast
        shuffle step to_elements transfer_read transfer_write transpose""",
}
# An attribute's prefix makes the parser load that dialect, so that all its patterns are listed.
LOAD_DIALECTS = "#load = {" + ", ".join(f"{name}.load" for name in ROOTS) + "}\n"
EMPTY = print_generic(Builder().finish([]).module)


class OneCore:
    """Takes the place of the workers."""

    def __init__(self, seconds):
        self.end = cpu_seconds() + seconds

    def map(self, function, tasks):
        while (started := cpu_seconds()) < self.end and (task := next(tasks, None)):
            outcome = function(task)
            # So that other work on the machine does not make the batches smaller.
            outcome.seconds = cpu_seconds() - started
            yield task, outcome


def compared_programs(seconds, seed, folder):
    programs, examine = [], WorkerState.examine

    def recording(self, batch, lowered, *rest):
        verdicts = examine(self, batch, lowered, *rest)
        programs.extend(lowered[at].source for at in verdicts if isinstance(lowered[at].target, Program))
        return verdicts

    WorkerState.examine = recording
    compiler = find_compiler("mlir-opt-22")
    pipelines = [pipeline_of(("--canonicalize",), compiler)]
    campaign = Campaign(Plan(seed, 100 * seconds), compiler, pipelines, folder, KnownCases(corpus=True))
    campaign.run(campaign.planner(remote=False), OneCore(seconds), lambda summary: None)
    return programs


def build(folder):
    includes = ("/usr/lib/llvm-22/include", "/usr/include/llvm-22", "/usr/include/llvm-c-22")
    source, plugin = Path(__file__).with_suffix(".cpp"), folder / "patterns.so"
    if plugin.exists():
        return plugin
    subprocess.run(
        ["g++", "-std=c++17", "-shared", "-fPIC", *(f"-I{i}" for i in includes), source, "-o", plugin], check=True
    )
    return plugin


def firings(texts, plugin):
    modules = (LOAD_DIALECTS + merge(texts[start : start + 100]) for start in range(0, len(texts), 100))
    command = ["mlir-opt-22", f"--load-pass-plugin={plugin}", "--pass-pipeline=builtin.module(count-patterns)"]
    counts = Counter()
    for module in modules:
        printed = subprocess.run([*command, "--verify-each=false"], input=module, capture_output=True, text=True).stderr
        for _, root, name, count in (line.split("\t") for line in printed.splitlines() if line.startswith("pattern\t")):
            counts[root, name] += int(count)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="of CPU; the default is a minute of two cores")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the campaign and the plugin in this folder")
    options = parser.parse_args()
    tune_process()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.out or Path(temporary)).mkdir(exist_ok=True)
        programs = compared_programs(options.seconds, options.seed, folder)
        plugin = build(folder)
        texts = [text for program in programs if can_merge(program, text := print_generic(program.module))]
        counts, listed = firings(texts, plugin), firings([EMPTY], plugin)
    roots = {f"{dialect}.{name}" for dialect, names in ROOTS.items() for name in names.split()}
    fixed = {key: counts[key] for key in listed if key[0] in roots}
    print("\n".join(f"never fired: {root} {name}" for (root, name), count in sorted(fixed.items()) if not count))
    groups = {dialect: [n for (root, _), n in fixed.items() if root.startswith(dialect)] for dialect in ROOTS}
    groups |= {"all": list(fixed.values()), "other roots": [n for key, n in counts.items() if key not in fixed]}
    rows = [(name, str(sum(map(bool, found))), str(len(found))) for name, found in groups.items()]
    print("\n".join(table([("root", "fired", "patterns"), *rows])), f"{len(programs):,} programs", sep="\n")


if __name__ == "__main__":
    main()
