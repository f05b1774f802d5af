"""How long `mxfuzz run` takes to find each reported fault of the corpus, given only the pass flags.

Each distinct pair of flags and compiler gets one campaign with no corpus, on the newest MLIR on PATH that has the
fault. A fault is rediscovered by a finding of the same verdict that is contested if the case is, and that has
the case's site and symptom, or else all of its ops. The campaign stops when all its faults are found.
"""

import argparse
import json
import shutil
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mxfuzz.fuzz.cases.corpus import CORPUS
from mxfuzz.fuzz.cases.store import case_folders, load_case
from mxfuzz.fuzz.common.wording import table


def matches(case, finding):
    signature = case.signature
    alike = finding["verdict"] == signature.verdict and bool(finding["readings"]) == bool(signature.readings)
    one_op = len(case.ops) == 1 and signature.verdict == "divergent"
    same = (finding["site"], finding["symptom"]) == (str(signature.site), str(signature.symptom))
    return same or (alike and not one_op and set(signature.ops) <= set(finding["ops"]))


def campaign(compiler, flags, cases, seconds, seed):
    """The seconds to each case that was found, by name."""
    found = {}
    with tempfile.TemporaryDirectory() as out:
        command = ["mxfuzz", "run", "--compiler", compiler, "--time", f"{seconds}s", "--seed", str(seed)]
        run = subprocess.Popen(
            [*command, "--no-corpus", "--out", out, "--", *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        running = True
        while running and len(found) < len(cases):
            time.sleep(0.3)
            running = run.poll() is None
            with suppress(FileNotFoundError):
                findings = json.loads(Path(out, "summary.json").read_text())["findings"]
                for name, case in cases.items():
                    if times := [finding["seconds"] for finding in findings if matches(case, finding)]:
                        found[name] = min(times)
        run.send_signal(signal.SIGINT)
        run.wait()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these cases")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    groups = defaultdict(dict)
    for folder in case_folders(CORPUS):
        case = load_case(folder)
        names = (f"mlir-opt-{version}" for version in sorted(case.known.wrong_on, reverse=True))
        # The faults that others reported first are the cases whose folders have a name in words, and not their id.
        if folder.name != case.signature.id and folder.name in (options.names or [folder.name]):
            groups[next(filter(shutil.which, names), None), case.flags][folder.name] = case
    rows = []
    for (compiler, flags), cases in groups.items():
        found = campaign(compiler, flags, cases, options.seconds, options.seed) if compiler else {}
        rows += [
            (name, compiler or "no compiler", f"{found[name]:.0f}" if name in found else "missed") for name in cases
        ]
    print("\n".join(table([("fault", "compiler", "seconds"), *sorted(rows)])))
    print(f"{sum(row[2] != 'missed' for row in rows)} of {len(rows)} rediscovered")


if __name__ == "__main__":
    main()
