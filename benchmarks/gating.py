"""Whether a gate with no pass flags catches one small change to one pass's output, and how soon.

Head is a shell wrapper around base that edits the output of one pass with sed. Each gate runs all stock pipelines.
"""

from __future__ import annotations

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

# What is changed, in the output of which pass, and how.
CHANGES = {
    "selector of `scaled_ext_packed`": ("convert-arith-to-amdgpu", "/scaled_ext_packed/s/index = 1 :/index = 0 :/"),
    "rounding constant of bf16": ("arith-expand", "s/value = 32767 : i32/value = 32768 : i32/"),
    "predicate of a wide comparison": (
        "arith-emulate-wide-int",
        "/arith.cmpi.*(i32, i32)/s/predicate = 6/predicate = 7/",
    ),
    "predicate of a bounds check": ("convert-vector-to-scf", "/arith.cmpi.*index/s/predicate = 4/predicate = 5/"),
    "word of `packed_trunc_2xfp8`": (
        "convert-arith-to-amdgpu",
        "/packed_trunc_2xfp8/s/wordIndex = 1 :/wordIndex = 0 :/",
    ),
    "byte of `cvt.f32.fp8`": ("convert-amdgpu-to-rocdl", "/rocdl.cvt.f32.fp8/s/byteSel = 2 :/byteSel = 3 :/"),
    "rounding constant of f4": ("arith-expand", "s/value = 2097152 : i32/value = 1048576 : i32/"),
    "predicate of `roundeven`": ("math-expand-ops", "/arith.cmpi.*(i32, i32)/s/predicate = 5/predicate = 4/"),
    "predicate of `index.ceildivs`": ("convert-index-to-llvm", "/llvm.icmp/s/predicate = 4/predicate = 5/"),
    "sign of a sub-byte shift": ("transform-interpreter", "s/arith.shrsi/arith.shrui/"),
}
WRAPPER = """#!/bin/bash
set -o pipefail
[[ "$*" == *{name}* ]] || exec {compiler} "$@"
{compiler} "$@" | sed {edit}
"""


def first_regression(compiler: str, name: str, edit: str, seconds: int, seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        head = Path(folder, "head")
        head.write_text(WRAPPER.format(name=name, compiler=shlex.quote(compiler), edit=shlex.quote(edit)))
        head.chmod(0o755)
        options = {"base": compiler, "head": head, "time": f"{seconds}s", "seed": seed, "out": Path(folder, "out")}
        command = [str(Path(sys.executable).with_name("mxfuzz")), "gate", "--json"]
        done = subprocess.run([*command, *(f"--{k}={v}" for k, v in options.items())], capture_output=True, check=False)
    times = [finding["seconds"] for finding in json.loads(done.stdout)["findings"]]
    return f"{min(times):.0f}" if times else f"missed (exit {done.returncode})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="mlir-opt-22")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print("| Change | Pass | Seconds to the first regression, by seed |\n|---|---|---|")
    for change, (name, edit) in CHANGES.items():
        times = (first_regression(args.compiler, name, edit, args.seconds, seed) for seed in range(args.seeds))
        print(f"| {change} | `{name}` | {', '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
