"""Runs a child process under limits on time, memory and output, and kills its descendants afterwards."""

from __future__ import annotations

import math
import os
import selectors
import signal
import stat
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from mxfuzz.compiler.ir.limits import LIMITS

Limit = Literal["time", "memory", "output"]
# Given the stderr so far, returns how many steps are done and how many seconds the next one may take.
Pace = Callable[[bytearray], tuple[int, float]]

_TICK = 0.04
# A tool writes stderr a few bytes at a time. After a read this small, more is left to gather before the next one.
_SMALL_READ, _GATHER_SECONDS = 1024, 0.001
# The least share of wall time that counts against a process that is waiting for a core or a disk.
_STARVED_SHARE = 0.02
# After the child exits, a filter that it started may write for this many seconds more.
_DRAIN_SECONDS = 0.5
# Waits until our end of its stdin closes, which means that we died. It then kills what we would have killed.
_GUARD = """read _
for file in $(command -p grep -lsF "$1" /proc/[0-9]*/environ); do pid=${file#/proc/}; kill -9 "${pid%/*}"; done 2>&-
kill -9 0"""


@dataclass(frozen=True)
class Finished:
    """How a process ended.

    `code` is negative for a signal. `exceeded` is the limit for which we killed it. `seconds` is roughly the time it
    used.
    """

    code: int
    stdout: str
    stderr: str
    exceeded: Limit | None
    seconds: float


class _Meter:
    """Measures a process group's memory, and its time running or asleep but not waiting for a core. Needs /proc."""

    def __init__(self, groups: tuple[int, ...]) -> None:
        self.groups = groups
        self.wall = time.monotonic()
        self.cpu = self.seconds = 0.0
        self.memory = 0

    def _members(self) -> Iterator[list[bytes]]:
        """The processes of a group, each as its fields of proc_pid_stat(5) from the third on."""
        for pid in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
            with suppress(OSError):
                if os.getpgid(int(pid)) in self.groups:
                    yield Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()

    def sample(self) -> None:
        members, now = list(self._members()), time.monotonic()
        cpu = sum(int(ticks) for fields in members for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")
        busy = any(fields[0] in b"RD" for fields in members)
        # A late sample means that we were the slow one, perhaps with the child blocked on a full pipe.
        waited = min(now - self.wall, 2 * _TICK)
        self.seconds += max(cpu - self.cpu, waited * (_STARVED_SHARE if busy else 1))
        self.cpu, self.wall = cpu, now
        self.memory = sum(int(fields[21]) for fields in members) * os.sysconf("SC_PAGE_SIZE")


def _kill(groups: tuple[int, ...]) -> None:
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def _started_after(first: int) -> list[int]:
    """The processes that may have started after the one with this id. Needs /proc."""
    try:
        wrapped = int(Path("/proc/loadavg").read_bytes().split()[-1]) < first
        return [pid for pid in map(int, filter(str.isdigit, os.listdir("/proc"))) if pid > first or wrapped]
    except OSError:
        return []


def _writes_to(pid: int, pipes: set[str]) -> bool:
    """Whether a process has the writing end of one of these pipes. Our own children do not count: a fork copies it."""
    if int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
        return False
    links = Path(f"/proc/{pid}/fd").iterdir()
    return any(os.readlink(link) in pipes and link.lstat().st_mode & stat.S_IWUSR for link in links)


def _kill_detached(child: subprocess.Popen[bytes], variable: str) -> None:
    """Kill the child's descendants that left its process group.

    They are recognised by the environment variable that they inherit, or by holding the child's output open.
    """
    pipes = {f"pipe:[{os.fstat(stream.fileno()).st_ino}]" for stream in (child.stdout, child.stderr) if stream}
    seen: set[int] = set()
    # One of them may fork between a scan and its death, so scan until there are no more.
    again = True
    while again:
        again = False
        for pid in set(_started_after(child.pid)) - seen:
            seen.add(pid)
            with suppress(OSError):
                if variable.encode() in Path(f"/proc/{pid}/environ").read_bytes() or _writes_to(pid, pipes):
                    again = True
                    os.kill(pid, signal.SIGKILL)


@contextmanager
def _spawn(command: Sequence[str], stdin: IO[bytes]) -> Iterator[tuple[subprocess.Popen[bytes], tuple[int, ...]]]:
    """Start the child, and yield it with its process groups. It and its descendants are killed at the end.

    A guard process leads the group, and does the killing if mxfuzz itself is killed.
    """
    variable = f"MXFUZZ_RUN_{uuid.uuid4().hex}"
    # Symbolizing a stack dump triples the cost of a crash.
    script = f'ulimit -c 0; export LLVM_DISABLE_SYMBOLIZATION=1 {variable}=1; exec "$@"'
    with (
        subprocess.Popen(["/bin/sh", "-c", _GUARD, "sh", variable], stdin=subprocess.PIPE, process_group=0) as guard,
        subprocess.Popen(
            ["/bin/sh", "-c", script, "sh", *command],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=guard.pid,
        ) as child,
    ):
        # Some wrappers, like timeout(1), start a group of their own.
        groups = (guard.pid, child.pid)
        try:
            yield child, groups
        finally:
            _kill(groups)
            _kill_detached(child, variable)


def _watch(
    child: subprocess.Popen[bytes], meter: _Meter, pace: Pace, stdout: bytearray, stderr: bytearray
) -> Limit | None:
    """Collect the output until the child exits or passes a limit."""
    assert child.stdout and child.stderr
    step, step_start, exited = 0, 0.0, False
    drain_until = math.inf
    with selectors.DefaultSelector() as pipes:
        pipes.register(child.stdout, selectors.EVENT_READ, stdout)
        pipes.register(child.stderr, selectors.EVENT_READ, stderr)
        while True:
            last_read = time.monotonic() > drain_until
            ready = pipes.select(_TICK if pipes.get_map() and not exited else 0)
            sizes = []
            for key, _ in ready:
                data = os.read(key.fd, 1 << 20 if last_read else 1 << 16)
                key.data.extend(data)
                sizes.append(len(data))
                if not data:
                    pipes.unregister(key.fileobj)
            if sizes and 0 < min(sizes) <= max(sizes) < _SMALL_READ:
                time.sleep(_GATHER_SECONDS)
            if len(stdout) + len(stderr) > LIMITS.compiler_output_bytes:
                return "output"
            if last_read:
                return None
            if not ready:
                if exited:
                    return None
                # A descendant may hold the pipes open, so wait for the child and not for the end of the pipes.
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0 if pipes.get_map() else _TICK)
                    exited = True
            if child.poll() is not None:
                drain_until = min(drain_until, time.monotonic() + _DRAIN_SECONDS)
            elif time.monotonic() - meter.wall >= _TICK:
                meter.sample()
                done, allowed = pace(stderr)
                if done != step:
                    step, step_start = done, meter.seconds
                if meter.memory > LIMITS.compiler_memory_bytes:
                    return "memory"
                if meter.seconds - step_start > allowed:
                    return "time"


def run(command: Sequence[str], data: bytes, pace: Pace) -> Finished:
    stdout, stderr = bytearray(), bytearray()
    with tempfile.TemporaryFile() as stdin:
        stdin.write(data)
        stdin.seek(0)
        with _spawn(command, stdin) as (child, groups):
            meter = _Meter(groups)
            exceeded = _watch(child, meter, pace, stdout, stderr)
    texts = [("" if exceeded == "output" else stream.decode(errors="replace")) for stream in (stdout, stderr)]
    return Finished(child.returncode, texts[0], texts[1], exceeded, meter.seconds + _TICK)
