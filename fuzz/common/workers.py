"""Where tasks run: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.compiler.ir.formats import declare_format
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.common.config import declared_formats

_T = TypeVar("_T")
_R = TypeVar("_R")
_CONNECT_SECONDS = 20
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Programs are many small objects and arrays that die young: spare them the collector and fresh pages."""
    gc.set_threshold(50_000, 10, 10)
    with suppress(AttributeError):
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 32 << 20)


def _start_worker() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    tune_process()


@cache
def local_compiler(name: str, version: str, timeout: float | None) -> Compiler:
    """A worker's own copy of the compiler, which must be the same build."""
    compiler = find_compiler(name, timeout)
    if compiler.version != version:
        raise InputError(f"a worker has another version of {name}: {compiler.version}, not {version}")
    return compiler


# Dask gives a worker several threads, and a task keeps its state in the process.
_ONE_AT_A_TIME = threading.Lock()


def _call(function: Callable[[_T], _R], task: _T, formats: Sequence[FloatType]) -> _R:
    with _ONE_AT_A_TIME:
        for fmt in formats:
            declare_format(fmt)
        return function(task)


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Workers:
    """Each local worker is a pool of its own, so that its death takes no other task with it."""

    jobs: int | None = None
    scheduler: str | None = None
    _idle: list[Executor] = field(default_factory=list)
    _client: Any = None

    def __enter__(self) -> Self:
        if self.scheduler:
            try:
                from distributed import Client
            except ImportError as error:
                raise InputError("--scheduler needs Dask: install mxfuzz with its [dask] extra") from error
            with _as_input_error(f"no Dask scheduler with a worker at {self.scheduler}"):
                self._client = Client(self.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
                self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        self._before = set(multiprocessing.active_children())
        return self

    def __exit__(self, *error: object) -> None:
        if self._client:
            self._client.close()
            return
        for child in set(multiprocessing.active_children()) - self._before:
            child.kill()
        for executor in self._idle:
            executor.shutdown()

    def require(self, compilers: Sequence[Compiler], timeout: float | None) -> None:
        """Refuse a cluster in which a worker has another build."""
        if not self._client:
            return
        for compiler in compilers:
            replies = self._client.run(local_compiler, compiler.name, compiler.version, timeout, on_error="return")
            for address, reply in replies.items():
                if isinstance(reply, Exception):
                    raise InputError(f"refusing the worker {address}: {reply}")

    def _capacity(self) -> int:
        return self.jobs or (max(1, len(self._client.nthreads())) if self._client else default_jobs())

    def _executor(self) -> Executor:
        if self._idle:
            return self._idle.pop()
        if self._client:
            remote: Executor = self._client.get_executor(pure=False)
            return remote
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker)

    def map(self, function: Callable[[_T], _R], tasks: Iterator[_T]) -> Iterator[tuple[_T, _R | None]]:
        """Results as they come. A task is drawn only when a worker is free for it.

        A task whose worker dies is tried once more; its result is `None` if that worker dies too.
        """
        running: dict[Future[_R], tuple[_T, Executor, bool]] = {}

        def submit(task: _T, again: bool) -> None:
            executor = self._executor()
            try:
                with _ctrl_c_held():
                    running[executor.submit(_call, function, task, declared_formats())] = task, executor, again
            except RuntimeError:  # It died while idle.
                submit(task, again)

        def refill() -> None:
            while len(running) < self._capacity() and (task := next(tasks, None)) is not None:
                submit(task, False)

        refill()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, executor, again = running.pop(future)
                if future.cancelled():
                    raise InputError(f"lost the Dask scheduler at {self.scheduler}")
                if type(future.exception()).__name__ not in ("BrokenProcessPool", "KilledWorker"):
                    self._idle.append(executor)
                    result = future.result()
                    refill()
                    yield task, result
                elif again:
                    refill()
                    yield task, None
                else:
                    submit(task, True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A worker inherits the mask, which covers the time before it can ignore the signal."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _as_input_error(message: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"{message} ({error})") from error
