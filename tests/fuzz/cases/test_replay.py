from dataclasses import replace

import pytest

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.fuzz.cases.corpus import CORPUS
from mxfuzz.fuzz.cases.replay import replay
from mxfuzz.fuzz.cases.store import load_case


@pytest.fixture(scope="module")
def crash():
    (folder,) = CORPUS.glob("*/crash-packed-trunc-wrong-chipset")
    return replace(load_case(folder), flags=("--cse",))


def test_a_crash_that_other_programs_in_its_process_hide_is_not_called_fixed(crash, wrapper):
    script = '[[ "$*" == *--split-input-file* ]] && exec $real "$@"\nkill -SEGV $$'
    compiler = find_compiler(str(wrapper("crashes-alone", "--cse", script)))
    assert [result.verdict for result in replay([crash, crash], compiler)] == ["crash", "crash"]


def test_a_crash_that_is_gone_alone_too_is_fixed(crash, tool):
    results = replay([crash, crash], find_compiler(tool("mlir-opt-22")))
    assert [result.verdict for result in results] == ["unchanged", "unchanged"]
