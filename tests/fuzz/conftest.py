import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from mxfuzz.fuzz.cli import main
from mxfuzz.fuzz.common.files import schema

_SCHEMAS = {"check": "results", "repro": "results", "run": "summary", "gate": "summary", "report": "summary"}


class Command:
    """`mxfuzz` in a folder of its own."""

    script = str(Path(sys.executable).with_name("mxfuzz"))

    def __call__(self, *args, code=0):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == code and "Traceback" not in result.stderr, result.output
        return result

    def json(self, name, *args, code=0):
        document = json.loads(self(name, "--json", *args, code=code).stdout)
        jsonschema.validate(document, schema(_SCHEMAS.get(name, name)))
        return document

    def verdicts(self, *args, code=0):
        return [result["verdict"] for result in self.json(*args, code=code)["results"]]

    def refusal(self, *args):
        result = self(*args, code=2)
        assert not result.stdout
        return result.stderr

    def start(self, *args, **settings):
        """As a process, in a process group of its own."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell's background job ignores Ctrl-C, and so would its children.
        command = ["env", "--default-signal=INT", self.script, *map(str, args)]
        return subprocess.Popen(command, start_new_session=True, **pipes | settings)

    def apart(self, *args, code=0, **settings):
        process = self.start(*args, **settings)
        out, err = process.communicate(timeout=300)
        assert process.returncode == code and "Traceback" not in err, out + err
        return out + err

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    @staticmethod
    def processes():
        """The command lines, by id, of all other processes that work in this folder."""
        found, here = {}, Path.cwd()
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "cwd").readlink() == here and int(entry.name) != os.getpid():
                    found[int(entry.name)] = (entry / "cmdline").read_text()
        return {pid: line for pid, line in found.items() if "resource_tracker" not in line}


@pytest.fixture
def mxfuzz(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def wrapper(tool, tmp_path):
    """`wrapper(name, flag, script)` is mlir-opt-22, but runs the script when an argument holds `flag`."""

    def make(name, flag, script):
        path, real = tmp_path / name, tool("mlir-opt-22")
        path.write_text(
            f'#!/bin/bash\nset -o pipefail\nreal={real}\n[[ "$*" == *{flag}* ]] || exec $real "$@"\n{script}\n'
        )
        path.chmod(0o755)
        return path

    return make
