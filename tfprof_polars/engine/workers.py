"""Runs work on batches of profiles: in this process, in others on this machine, or on a Dask cluster."""

import gc
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import groupby
from math import ceil, inf
from typing import Any, TypeVar

from tfprof_polars.columns.memory import memory_budget
from tfprof_polars.columns.packing import pack
from tfprof_polars.columns.threads import core_count, finished
from tfprof_polars.deferred import loky, psutil
from tfprof_polars.errors import ClusterError, DatasetError, TfprofError
from tfprof_polars.sources.search import Capture

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_BYTES = 96 << 20
# Below both of these, starting workers would take longer than the work does.
LEAST_FOR_WORKERS, LEAST_BYTES_FOR_WORKERS = 12, 32 << 20

_BATCH_PROFILES = 100
_MEMORY_PER_BYTE = 2  # Of a profile's weight, while it is read.
_MEMORY_PER_WORKER, _MEMORY_PER_PROFILE = 300 << 20, 4 << 20
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc then keeps one profile's memory for the next, which spares a tenth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_DIED = "its worker died, perhaps for lack of memory"


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # None for one on each core.
    scheduler: str | None = None
    advance: Callable[[int, int], None] = lambda _done, _total: None
    say: Callable[[str], None] = lambda _message: None

    def map(
        self,
        work: Callable[[list[Item]], Result],
        items: Sequence[Item],
        weight_of: Callable[[Item], int],
        kind_of: Callable[[Item], object],
    ) -> Iterator[tuple[list[Item], Result | str]]:
        """Each batch with its result, as they finish. Only items of one kind share a batch.

        A batch that breaks is tried again, each item alone, so that only the culprit fails. Its result is the cause.
        """
        if not items:
            return
        jobs = min(self.jobs or core_count(), len(items))
        is_little = not self.scheduler and _is_little([weight_of(item) for item in items])
        shares = max(len(items) / _BATCH_PROFILES, sum(map(weight_of, items)) / BATCH_BYTES) / jobs
        count = 1 if is_little else jobs * ceil(shares)
        most = ceil(len(items) / count)  # Equal batches, as many for each worker, end together.
        batches = [one for _, alike in groupby(items, kind_of) for one in pack(alike, weight_of, BATCH_BYTES, most)]
        waiting = deque((batch, False) for batch in batches)
        running: dict[Future[Result], tuple[list[Item], bool]] = {}
        slots, budget = (inf, inf) if self.scheduler else (1, inf) if is_little else (jobs, memory_budget())

        def memory(batch: list[Item], is_retry: bool) -> float:
            """A retry has the machine to itself, so that no other can be what kills it."""
            own = sum(_MEMORY_PER_PROFILE + _MEMORY_PER_BYTE * weight_of(item) for item in batch)
            return budget if is_retry else _MEMORY_PER_WORKER + own

        def start_more() -> None:
            while waiting and len(running) < slots:
                if running and sum(memory(*one) for one in (*running.values(), waiting[0])) > budget:
                    return
                batch, is_retry = waiting.popleft()
                running[executor.submit(work, batch)] = batch, is_retry

        with self._open(min(jobs, len(batches)), is_little) as executor:
            self.advance(done := 0, len(items))
            start_more()
            while running:
                future = finished(running).pop()
                (batch, is_retry), error = running.pop(future), future.exception()
                if isinstance(error, DatasetError | ClusterError):
                    raise error  # A full disk or a lost scheduler would fail all the others too.
                if error and not is_retry:
                    waiting.extend(([item], True) for item in batch)
                if not is_little:
                    start_more()
                if not error or is_retry:
                    self.advance(done := done + len(batch), len(items))
                    yield batch, _cause(error) if error else future.result()
                start_more()

    def _open(self, jobs: int, is_little: bool) -> AbstractContextManager[Executor]:
        if self.scheduler is None:
            return nullcontext(InProcess()) if is_little else Processes(jobs)
        try:
            from tfprof_polars.engine.cluster import Cluster  # noqa: PLC0415
        except ImportError:
            raise TfprofError('--scheduler needs the extra "dask": pip install ".[dask]"') from None
        return Cluster(self.scheduler, self.say)


def is_one_batch(captures: Sequence[Capture]) -> bool:
    """Whether they are read in this process, and may all stay in its memory."""
    return _is_little([capture.weight for capture in captures])


def _is_little(weights: Sequence[int]) -> bool:
    return len(weights) <= 1 or (
        len(weights) < LEAST_FOR_WORKERS and sum(weights) <= min(BATCH_BYTES, LEAST_BYTES_FOR_WORKERS)
    )


def _cause(error: BaseException) -> str:
    if isinstance(error, BrokenExecutor):
        return _DIED
    return str(error) if isinstance(error, TfprofError) else f"{type(error).__name__}: {error}"


class InProcess(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


class Processes(Executor):
    """Loky's processes never import `__main__`, so they serve a script without a guard, and a notebook."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool = self._start()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(function, *arguments, **keywords)
        except BrokenExecutor:  # A dead worker breaks its whole pool.
            self._pool = self._start()
            future = self._pool.submit(function, *arguments, **keywords)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Whatever still runs is work that nothing has counted yet, which is safe to kill."""
        self._pool.shutdown(kill_workers=True)

    def _start(self) -> Any:
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")  # Loky renews a worker that has grown.
        threads = os.environ.get("POLARS_MAX_THREADS") or str(max(1, core_count() // self._jobs))
        environment = {"POLARS_MAX_THREADS": threads, **_ENVIRONMENT}
        return loky.ProcessPoolExecutor(self._jobs, initializer=_start_worker, initargs=[os.getpid()], env=environment)


def _start_worker(parent_id: int) -> None:
    gc.set_threshold(200_000)  # A batch keeps many objects, which would be searched for cycles again and again.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_leave_with, args=[parent_id], daemon=True).start()


def _leave_with(parent_id: int) -> None:
    """A worker must not go on writing once an export's lock has gone with its holder."""
    while os.getppid() == parent_id and psutil.pid_exists(parent_id):  # Windows keeps a dead parent's id.
        time.sleep(0.05)
    os._exit(1)
