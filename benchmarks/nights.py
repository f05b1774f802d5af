"""What a second night reports as new once the first night's findings are accepted.

Both nights run on the same compiler with different seeds. Each new finding is listed with its site, and with the known
case at that site if there is one. Further arguments, such as `--no-corpus`, go to both runs.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any


def mxfuzz(*arguments: object) -> tuple[int, Any]:
    command = [str(Path(sys.executable).with_name("mxfuzz")), *map(str, arguments), "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    return done.returncode, json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the two campaigns and the accepted cases")
    parser.add_argument("--compiler", default="mlir-opt-22")
    parser.add_argument("--time", default="15m", help="of each night")
    parser.add_argument("--seed", type=int, default=1)
    args, rest = parser.parse_known_args()
    accepted = args.out / "accepted"
    accepted.mkdir(parents=True)
    for night in (1, 2):
        out = args.out / f"night-{night}"
        options = ["--compiler", args.compiler, "--time", args.time, "--seed", args.seed + night, "--known", accepted]
        code, summary = mxfuzz("run", *options, "--out", out, *rest)
        new = [finding for finding in summary["findings"] if not finding["known"]]
        known = len(summary["findings"]) - len(new)
        share = summary["cpu_seconds"]["known"] / summary["cpu_seconds"]["total"]
        states = Counter(site["state"] for site in summary["sites"])
        print(f"Night {night}: exit {code}, {summary['programs']:,} programs, {known} known findings, {len(new)} new")
        print(f"  Sites: {dict(states)}. Known faults took {share:.0%} of the CPU time.")
        for finding in new:
            beside = f", beside {finding['resembles']['id']}" if finding["resembles"] else ""
            print(f"  {finding['site']}: {finding['title']}{beside}", flush=True)
        if night == 1 and new:
            mxfuzz("accept", out, "--known", accepted, "--reason", "Found on the first night")


if __name__ == "__main__":
    main()
