"""Runs tasks on a Dask cluster, one at a time on each worker process.

Dask runs a task again when its worker dies, up to `distributed.scheduler.allowed-failures` times, and a client cannot
change that setting. So each task is restricted to one worker. When that worker is gone Dask has nowhere to run the
task, and the caller alone decides whether to try again.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any, TypeVar

from mxfuzz.compiler.discover import find_compiler
from mxfuzz.compiler.interface import Compiler
from mxfuzz.compiler.ir.errors import InputError
from mxfuzz.fuzz.common.fingerprints import build_fingerprint, code_fingerprint

_R = TypeVar("_R")
# How long to wait for the scheduler, for a first worker, and for a new worker once the last is gone.
_PATIENCE_SECONDS = 20
POLL_SECONDS = 0.5


class ClusterLost(InputError):
    """The scheduler or the last worker is gone."""


def _describe(names: Sequence[str], timeout: float | None) -> dict[str, tuple[str, str]]:
    """What this process would run: the version and the fingerprint of each compiler."""
    compilers = {name: find_compiler(name, timeout) for name in names}
    return {name: (compiler.version, build_fingerprint(compiler)) for name, compiler in compilers.items()}


def _identify(dask_worker: Any) -> tuple[str, str]:
    return dask_worker.id, code_fingerprint()


def _on_worker(identity: str, function: Callable[..., _R], *arguments: object) -> _R:
    """A worker that is restarted on a fixed port has the old address, and Dask hands it the old task."""
    from distributed import get_worker

    if get_worker().id != identity:
        raise BrokenExecutor
    return function(*arguments)


class Cluster:
    """Only workers with the same mxfuzz code and the same compilers as this process get tasks."""

    def __init__(self, address: str, compilers: Sequence[Compiler], timeout: float | None) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: install mxfuzz with its [dask] extra") from error
        self._address, self._timeout = address, timeout
        self._builds = {compiler.name: (compiler.version, build_fingerprint(compiler)) for compiler in compilers}
        # The id of each accepted worker, by its address.
        self._accepted: dict[str, str] = {}
        self._refused: set[str] = set()
        self._running: dict[Future[Any], str] = {}
        try:
            self._client: Any = Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler with a worker at {address} ({error})") from error
        if refusals := self._update():
            self.close()
            raise InputError(refusals[0])

    def close(self) -> None:
        self._client.close()

    @property
    def size(self) -> int:
        return len(self._accepted)

    def _ask(self, address: str, function: Callable[..., _R], *arguments: object) -> _R:
        reply: _R = self._client.run(function, *arguments, workers=[address])[address]
        return reply

    def _check(self, address: str) -> str:
        """The worker's id. Raises `InputError` if it would not run what this process would."""
        try:
            identity, code = self._ask(address, _identify)
        except (ImportError, AttributeError) as error:
            raise InputError(f"it has other mxfuzz code, or none ({error})") from error
        if code != code_fingerprint():
            raise InputError("it has other mxfuzz code")
        for name, (version, build) in self._ask(address, _describe, list(self._builds), self._timeout).items():
            if version != self._builds[name][0]:
                raise InputError(f"it has another version of {name}: {version}, not {self._builds[name][0]}")
            if build != self._builds[name][1]:
                raise InputError(f"it has another build of {name}, which also calls itself {version}")
        return identity

    def _update(self) -> list[str]:
        """Forget the workers that have left, and check those that have joined. Returns the reasons for refusals."""
        try:
            present = set(self._client.nthreads()) if self._client.status == "running" else None
        except OSError:
            present = None
        if present is None:
            raise ClusterLost(f"lost the Dask scheduler at {self._address}")
        self._accepted = {address: identity for address, identity in self._accepted.items() if address in present}
        self._refused &= present
        refusals = []
        for address in sorted(present - self._accepted.keys() - self._refused):
            try:
                self._accepted[address] = self._check(address)
            except InputError as error:
                self._refused.add(address)
                refusals.append(f"refusing the worker {address}: {error}")
            except OSError:  # It died meanwhile.
                continue
        return refusals

    def poll(self) -> None:
        """Cancel the tasks whose workers are gone, and take on new workers."""
        for refusal in self._update():
            print(f"mxfuzz: {refusal}", file=sys.stderr)
        for future, address in list(self._running.items()):
            if address not in self._accepted:
                future.cancel()

    def has_idle_worker(self) -> bool:
        """With no task running, this waits for a worker, and raises `ClusterLost` if none comes."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._accepted and not self._running:
            if time.monotonic() > deadline:
                raise ClusterLost(f"the Dask cluster at {self._address} has had no worker for {_PATIENCE_SECONDS} s")
            time.sleep(POLL_SECONDS)
            self.poll()
        return bool(self._accepted.keys() - self._running.values())

    def submit(self, function: Callable[..., _R], *arguments: object) -> Future[_R]:
        address = min(self._accepted.keys() - self._running.values())
        executor = self._client.get_executor(pure=False, workers=[address], allow_other_workers=False)
        future: Future[_R] = executor.submit(_on_worker, self._accepted[address], function, *arguments)
        self._running[future] = address
        return future

    def release(self, future: Future[Any]) -> bool:
        """Free the worker of a task that has ended. Returns whether the worker survived it."""
        from distributed import KilledWorker

        address = self._running.pop(future)
        if future.cancelled() or isinstance(future.exception(), (KilledWorker, BrokenExecutor)):
            self._accepted.pop(address, None)
            return False
        return True
