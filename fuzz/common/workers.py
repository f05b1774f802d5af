"""Where tasks run: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self, TypeVar

from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.formats import declare_format
from mxfuzz.compiler.ir.types import FloatType
from mxfuzz.fuzz.common.cluster import POLL_SECONDS, Cluster
from mxfuzz.fuzz.common.config import declared_formats
from mxfuzz.fuzz.common.plugins import Plugin, loaded_plugins, run_plugin

_T = TypeVar("_T")
_R = TypeVar("_R")
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# One collection in this many looks at every object.
_FULL_COLLECTION = 20
_collections = count(1)


def tune_process() -> None:
    """Collect garbage less often and keep freed memory, since programs are many small, short-lived objects."""
    gc.set_threshold(300_000, 10, 10)
    with suppress(AttributeError):
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 32 << 20)


def collect_garbage() -> None:
    """Call this between tasks, when few young objects are alive.

    It gives free memory back to the system. Now and then it also frees what the caches have dropped.
    """
    gc.collect(1 if next(_collections) % _FULL_COLLECTION else 2)
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _start_worker() -> None:
    """Ignore Ctrl-C, which the parent handles, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    tune_process()


# Dask gives a worker several threads, and a task keeps its state in the process.
_ONE_AT_A_TIME = threading.Lock()


def _call(function: Callable[[_T], _R], task: _T, formats: Sequence[FloatType], plugins: Sequence[Plugin]) -> _R:
    with _ONE_AT_A_TIME:
        for fmt in formats:
            declare_format(fmt)
        for plugin in plugins:
            run_plugin(plugin)
        try:
            return function(task)
        finally:
            collect_garbage()


def default_jobs() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Processes:
    """Workers on this machine. Each is a pool of its own, so that its death takes no other task with it."""

    def __init__(self) -> None:
        self.size = default_jobs()
        self._idle: list[Executor] = []
        self._running: dict[Future[Any], Executor] = {}
        self._others = set(multiprocessing.active_children())

    def close(self) -> None:
        for child in set(multiprocessing.active_children()) - self._others:
            child.kill()
        for executor in self._idle:
            executor.shutdown()

    def poll(self) -> None:
        """A pool notices the death of its process by itself."""

    def has_idle_worker(self) -> bool:
        """Processes are started on demand."""
        return True

    def submit(self, function: Callable[..., _R], *arguments: object) -> Future[_R]:
        spawn = multiprocessing.get_context("spawn")
        executor = self._idle.pop() if self._idle else ProcessPoolExecutor(1, spawn, _start_worker)
        try:
            with _ctrl_c_held():
                future = executor.submit(function, *arguments)
        except RuntimeError:  # It died while idle.
            return self.submit(function, *arguments)
        self._running[future] = executor
        return future

    def release(self, future: Future[Any]) -> bool:
        """Free the worker of a task that has ended. Returns whether the worker survived it."""
        executor = self._running.pop(future)
        if survived := not isinstance(future.exception(), BrokenExecutor):
            self._idle.append(executor)
        return survived


@dataclass
class Workers:
    """With a `scheduler`, entering raises `InputError` unless every worker has our code and these `compilers`."""

    jobs: int | None = None
    scheduler: str | None = None
    compilers: Sequence[Compiler] = ()
    timeout: float | None = None
    _pool: _Processes | Cluster = field(init=False)

    def __enter__(self) -> Self:
        self._pool = Cluster(self.scheduler, self.compilers, self.timeout) if self.scheduler else _Processes()
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def map(self, function: Callable[[_T], _R], tasks: Iterator[_T]) -> Iterator[tuple[_T, _R | None]]:
        """Yield results as they come. A task is drawn only when a worker is free for it.

        A task whose worker dies is tried once more; its result is `None` if that worker dies too.
        Raises `ClusterLost` when no worker is left.
        """
        pool = self._pool
        running: dict[Future[_R], tuple[_T, bool]] = {}
        retries: deque[_T] = deque()

        def refill() -> None:
            while len(running) < (self.jobs or max(1, pool.size)) and pool.has_idle_worker():
                is_retry = bool(retries)
                if (task := retries.popleft() if retries else next(tasks, None)) is None:
                    return
                running[pool.submit(_call, function, task, declared_formats(), loaded_plugins())] = task, is_retry

        refill()
        while running:
            wait(running, POLL_SECONDS, FIRST_COMPLETED)
            for future in [future for future in running if future.done()]:
                task, was_retry = running.pop(future)
                if pool.release(future):
                    yield task, future.result()
                elif was_retry:
                    yield task, None
                else:
                    retries.append(task)
            pool.poll()
            refill()


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Block SIGINT. A new worker inherits the mask, which protects it until it can ignore the signal."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
