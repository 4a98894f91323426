"""Where export tasks run: in this process, or in others on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from tfprof_polars.columns.threads import core_count
from tfprof_polars.errors import TfprofError


class ClusterError(TfprofError):
    """The cluster cannot run any task."""


@contextmanager
def open_executor(task_count: int, jobs: int | None) -> Iterator[Executor]:
    if task_count == 1:
        yield InProcess()
    else:
        cores = core_count()
        workers = min(jobs or cores, task_count)
        pool = _Processes(workers, threads=max(1, cores // workers))
        try:
            yield pool
        finally:
            pool.stop()


class InProcess(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


class _Processes(ThreadPoolExecutor):
    """Each thread has a process pool of one, since a dead worker breaks its whole pool and all its tasks."""

    def __init__(self, workers: int, threads: int) -> None:
        super().__init__(workers)
        self._own, self._worker_threads = threading.local(), threads
        self._pools: list[ProcessPoolExecutor] = []
        self._lock, self._is_stopped = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._run, function, *arguments, **keywords)

    def stop(self) -> None:
        """Whatever still runs is uncommitted work, which is safe to kill."""
        self.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._is_stopped = True
            for pool in self._pools:
                for process in list((pool._processes or {}).values()):
                    process.kill()
                pool.shutdown()
        self.shutdown()

    def _run(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            with self._lock:
                if self._is_stopped:
                    return None
                if getattr(self._own, "pool", None) is None:
                    context = multiprocessing.get_context("spawn")  # Polars hangs in a forked child.
                    self._own.pool = ProcessPoolExecutor(1, context, _start_worker, (self._worker_threads,))
                    self._pools.append(self._own.pool)
                future = self._own.pool.submit(function, *arguments, **keywords)
            return future.result()
        except BrokenProcessPool:
            self._own.pool = None
            raise TfprofError("its worker died, perhaps for lack of memory; try fewer --jobs") from None


def _start_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads))  # The workers share the cores.
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    """A worker must not go on writing once the export's lock has gone with its holder."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
