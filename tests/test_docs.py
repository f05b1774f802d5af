"""Runs the `mxfuzz` commands of the manual, a page in one folder, with campaigns cut short.

A block of MLIR, TOML or Python that starts with a comment naming a file is saved under that name. A command exits 0
unless its comment says otherwise.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {
    str(page.relative_to(ROOT)): page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
FILE = re.compile(r"```(?:mlir|toml|python)\n((?://|#) (\S+\.\w+)\n.*?)```", re.DOTALL)


def commands(text):
    lines = [line for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) for line in block.splitlines()]
    return [line for line in lines if line.startswith("mxfuzz ")]


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if commands(text)])
def test_the_commands_of_a_page_work(page, tmp_path, tool):
    for text, name in FILE.findall(PAGES["docs/reproducing.md"] + PAGES["docs/kernels.md"] + PAGES[page]):
        (tmp_path / name).write_text(text)
    for line in commands(PAGES[page]):
        _, *arguments = shlex.split(re.sub(r"--time \S+", "--programs 24 --seed 1 --jobs 1", line), comments=True)
        for name in re.findall(r"mlir-opt-\d+|iree-compile", line):
            tool(name)
        command = [Path(sys.executable).with_name("mxfuzz"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        expected = re.search(r"# exits (\d)", line)
        assert done.returncode == int(expected[1] if expected else 0), f"{line}\n{done.stdout}{done.stderr}"


def test_the_finding_in_the_readme_has_the_values_that_it_shows(tmp_path, tool):
    program, flag, rows = re.search(r"NEW: .*?\n(.*?)  Passes: (\S+)(.*?)```", PAGES["README.md"], re.DOTALL).groups()
    argument, expected, actual = re.findall(r"0x\w+", rows)
    (tmp_path / "finding.mlir").write_text(program)
    command = [Path(sys.executable).with_name("mxfuzz"), "eval", "finding.mlir", "--input", argument]
    command += ["--compiler", tool("mlir-opt-22")]
    for flags, bits in (([], expected), (["--", flag], actual)):
        assert subprocess.check_output([*command, *flags], cwd=tmp_path, text=True).split()[-1] == bits


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
