import os
import resource
import subprocess
import sys
from dataclasses import replace

import pytest

from mxfuzz.compiler.external import process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def shell(script, seconds=5.0):
    return process.run(["/bin/sh", "-c", script], b"input", lambda _: (0, seconds))


def assert_ends(pid):
    """A zombie has ended: whether an orphan is reaped is up to init."""
    loop = f"while grep -qs '^State:.[RSD]' /proc/{pid}/status; do sleep 0.02; done"
    subprocess.run(["/bin/sh", "-c", loop], timeout=20, check=True)


def test_streams_and_exit_code_come_back():
    done = shell("cat; ulimit -c >&2; exit 3")
    assert (done.stdout, done.stderr, done.code, done.exceeded) == ("input", "0\n", 3, None)


@pytest.mark.parametrize(
    "script", ["sleep 100", "while :; do :; done", "exec >&- 2>&-; sleep 100", "while :; do echo; sleep 0.01; done"]
)
def test_every_kind_of_hang_ends(script):
    assert shell(script, 0.1).exceeded == "time"


def test_waiting_for_a_core_does_not_count(monkeypatch):
    meter = process._Meter(())
    monkeypatch.setattr(meter, "_members", lambda: [[b"R"] + [b"0"] * 30])
    for _ in range(100):
        meter.wall -= 0.05
        meter.sample()
    assert meter.seconds < 0.2


def test_output_and_memory_are_limited(monkeypatch):
    limits = replace(process.LIMITS, compiler_output_bytes=1 << 20, compiler_memory_bytes=50 << 20)
    monkeypatch.setattr(process, "LIMITS", limits)
    assert shell("yes >&2").exceeded == "output"
    assert shell(f"{sys.executable} -c 'import time; x = b\"x\" * (80 << 20); time.sleep(9)'").exceeded == "memory"


@pytest.mark.parametrize("ending", ["exit 0", "wait"])
def test_children_are_not_left_behind(ending):
    assert_ends(int(shell(f"sleep 100 & echo $!; {ending}", 0.5).stdout))


def detached(launcher, folder, work="exec sleep 100"):
    """A script that starts a process through `launcher`, and goes on once that has written its id to a file."""
    return f"({launcher} sh -c 'echo $$ > {folder}/pid; {work}' &); until [ -s {folder}/pid ]; do sleep 0.01; done"


@pytest.mark.parametrize("ending", ["exit 0", "sleep 100"])
@pytest.mark.parametrize("launcher", ["setsid", ">/dev/null 2>&1 setsid", "env -i setsid"])
def test_a_child_in_its_own_session_is_not_left_behind(tmp_path, launcher, ending):
    done = shell(f"{detached(launcher, tmp_path)}; {ending}", 0.5)
    assert done.exceeded == (None if ending == "exit 0" else "time")
    assert_ends(int((tmp_path / "pid").read_text()))


def test_a_detached_child_that_keeps_writing_does_not_hold_up_the_result(tmp_path):
    done = shell(f"{detached('setsid', tmp_path, 'while :; do echo >&2; sleep 0.005; done')}; echo done")
    assert (done.stdout, done.code, done.exceeded) == ("done\n", 0, None)
    assert_ends(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("launcher", ["", "setsid"])
def test_the_compiler_dies_when_we_are_killed(tmp_path, launcher):
    script = f"{detached(launcher, tmp_path)}; kill -9 $PPID; sleep 100"
    code = (
        f"from mxfuzz.compiler.external.process import run; run(['/bin/sh', '-c', {script!r}], b'', lambda _: (0, 99))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert_ends(int((tmp_path / "pid").read_text()))


def test_its_cpu_time_counts_as_our_childrens():
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    shell("while :; do :; done", 0.2)
    assert sum(os.times()[2:4]) - before > 0.1
