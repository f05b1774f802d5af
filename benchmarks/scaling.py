"""Time and peak memory of `mxfuzz check` at a usual size and at ten times that.

python benchmarks/scaling.py [COMPILER]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

USUAL = {"ops": 30, "functions": 5, "lanes": 32}


def source(ops: int, functions: int, lanes: int) -> str:
    """Chains of additions, each rounded to bf16 and widened again."""
    wide, narrow = f"vector<{lanes}xf32>", f"vector<{lanes}xbf16>"
    body = "".join(
        f"  %n{i} = arith.truncf %v{i} : {wide} to {narrow}\n  %w{i} = arith.extf %n{i} : {narrow} to {wide}\n"
        f"  %v{i + 1} = arith.addf %w{i}, %v0 : {wide}\n"
        for i in range(ops // 3)
    )
    return "".join(
        f"func.func @f{n}(%v0: {wide}) -> {wide} {{\n{body}  return %v{ops // 3} : {wide}\n}}\n"
        for n in range(functions)
    )


def measure(compiler: str, sizes: dict[str, int]) -> tuple[float, int]:
    """CPU seconds, the compiler's included, and megabytes of the largest process."""
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(source(**sizes))
        file.flush()
        command = [Path(sys.executable).with_name("mxfuzz"), "check", file.name, "--compiler", compiler]
        process = subprocess.Popen([*command, "--", "--arith-expand=include-bf16=true"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"check did not pass at {sizes}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10


def main(compiler: str = "mlir-opt-22") -> None:
    print(f"{'ops':>6}{'functions':>11}{'lanes':>7}{'CPU s':>8}{'MB':>6}")
    for sizes in [USUAL, *(USUAL | {name: 10 * size} for name, size in USUAL.items())]:
        seconds, megabytes = measure(compiler, sizes)
        print("{ops:6}{functions:11}{lanes:7}".format(**sizes) + f"{seconds:8.1f}{megabytes:6}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
