"""All 2^32 inputs of f32 to f4 through `--arith-expand`, with `mxfuzz check --exhaustive` on every core."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

FUNCTION = """func.func @to_f4(%x: f32) -> f4E2M1FN {
  %y = arith.truncf %x : f32 to f4E2M1FN
  return %y : f4E2M1FN
}
"""


def main():
    compiler = sys.argv[1] if sys.argv[1:] else "mlir-opt-22"
    with tempfile.TemporaryDirectory() as folder:
        file, started = Path(folder, "f4.mlir"), time.monotonic()
        file.write_text(FUNCTION)
        subprocess.run(
            [
                "mxfuzz",
                "check",
                file,
                "--compiler",
                compiler,
                "--exhaustive",
                "--",
                "--arith-expand=include-f4e2m1=true",
            ]
        )
    print(f"{time.monotonic() - started:.0f} s of wall time")


if __name__ == "__main__":
    main()
