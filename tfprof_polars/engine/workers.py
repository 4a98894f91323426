"""Runs work on batches of profiles: in this process, in others on this machine, or on a Dask cluster."""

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
from tfprof_polars.engine.processes import Processes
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
