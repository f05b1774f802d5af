"""Print the time to round a value to its code, beside gfloat and ml_dtypes.

    python benchmarks/rounding.py

Each library rounds the same 65,536 values, spread over the format's finite range, and must give the same codes. A
figure is the best CPU time of 15 turns, taken in rotation. ml_dtypes is compiled code and has only ties-to-even.
"""

import time
from collections.abc import Callable

import gfloat
import ml_dtypes
import numpy as np
from gfloat import formats

from mxfuzz.compiler.ir.formats import BF16, F4E2M1FN, F8E4M3FN, F8E5M2
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.common.workers import tune_process
from mxfuzz.oracles.floats.codec import Mode, decode, encode
from mxfuzz.oracles.machine.values import Array, dtype

COUNT, TURNS = 1 << 16, 15
FORMATS = {
    F4E2M1FN: (formats.format_info_ocp_e2m1, ml_dtypes.float4_e2m1fn),
    F8E4M3FN: (formats.format_info_ocp_e4m3, ml_dtypes.float8_e4m3fn),
    F8E5M2: (formats.format_info_ocp_e5m2, ml_dtypes.float8_e5m2),
    BF16: (formats.format_info_bfloat16, ml_dtypes.bfloat16),
}
MODES = {Mode.to_nearest_even: gfloat.RoundMode.TiesToEven, Mode.upward: gfloat.RoundMode.TowardPositive}
CASES = [(np.float32, Mode.to_nearest_even), (np.float64, Mode.to_nearest_even), (np.float64, Mode.upward)]


def contenders(fmt: FloatType, mode: Mode) -> dict[str, Callable[[Array], Array]]:
    info, narrow = FORMATS[fmt]
    found = {
        "mxfuzz": lambda values: encode(values, fmt, mode).bits,
        "gfloat": lambda values: gfloat.encode_ndarray(info, gfloat.round_ndarray(info, values, MODES[mode])),
    }
    if mode is Mode.to_nearest_even:
        found["ml_dtypes"] = lambda values: values.astype(narrow).view(dtype(fmt.width))
    return found


def nanoseconds(fmt: FloatType, host: type, mode: Mode) -> dict[str, float]:
    rng = np.random.default_rng(0)
    values = (decode(rng.integers(1, fmt.max_code + 1, COUNT), fmt) * rng.uniform(-1, 1, COUNT)).astype(host)
    best: dict[str, float] = {}
    for _ in range(TURNS):
        for name, function in contenders(fmt, mode).items():
            start = time.process_time_ns()
            codes = function(values)
            best[name] = min(best.get(name, np.inf), (time.process_time_ns() - start) / COUNT)
            if (codes != encode(values, fmt, mode).bits).any():
                raise SystemExit(f"{name} gives other codes for {fmt}")
    return best


def main() -> None:
    tune_process()
    print("| To | From | Mode | mxfuzz, ns | gfloat, ns | ml_dtypes, ns |\n|---|---|---|---|---|---|")
    for fmt in FORMATS:
        for host, mode in CASES:
            times = nanoseconds(fmt, host, mode)
            cells = [f"{times[name]:.1f}" if name in times else "" for name in ("mxfuzz", "gfloat", "ml_dtypes")]
            print(f"| {fmt} | {host.__name__} | {mode.name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
