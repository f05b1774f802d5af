import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from mxfuzz.fuzz.cli import main

pytestmark = pytest.mark.parametrize("name", ["nightly.yml", "gate.yml"])
EXAMPLES = Path(__file__).parents[1] / "docs/examples"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH, and Debian does not package it")
def test_actionlint_accepts_it(name):
    done = subprocess.run(["actionlint", EXAMPLES / name], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_its_commands_parse(name):
    text = (EXAMPLES / name).read_text().replace("\\\n", " ").replace("$GITHUB_RUN_ID", "1")
    commands = [shlex.split(line) for line in re.findall(r"(?m)^ +(?:run: )?mxfuzz (.*)", text)]
    contexts = [main.commands[command].make_context(command, arguments) for command, *arguments in commands]
    assert [context.params["markdown"] for context in contexts].count(Path("$GITHUB_STEP_SUMMARY")) == 1
