"""Worker processes on this machine. A worker imports this file first, so it imports no dataframe library."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

from tfprof_polars.columns.threads import core_count
from tfprof_polars.deferred import loky, psutil

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc then keeps one profile's memory for the next, which spares a tenth of the time.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}


class Processes(Executor):
    """Loky's processes never import `__main__`, so they serve a script without a guard, and a notebook."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool, self._running = self._start(), set[Future[Any]]()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._pool.submit(function, *arguments, **keywords)
        except BrokenExecutor:  # A dead worker breaks its whole pool.
            self._pool = self._start()
            future = self._pool.submit(function, *arguments, **keywords)
        self._running = {future, *(one for one in self._running if not one.done())}
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Kill the workers, since nothing has counted what they still do. If any is busy, wait until they are gone."""
        self._pool.shutdown(wait=not all(one.done() for one in self._running), kill_workers=True)

    def _start(self) -> Any:
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")  # Loky renews a worker that has grown.
        threads = os.environ.get("POLARS_MAX_THREADS") or str(max(1, core_count() // self._jobs))
        environment = {"POLARS_MAX_THREADS": threads, **_ENVIRONMENT}
        return loky.ProcessPoolExecutor(self._jobs, initializer=_start_worker, initargs=[os.getpid()], env=environment)


def _start_worker(parent_id: int) -> None:
    gc.set_threshold(1_000_000)  # Imports and batches keep many objects, which would be searched again and again.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_leave_with, args=[parent_id], daemon=True).start()


def _leave_with(parent_id: int) -> None:
    """A worker must not go on writing once an export's lock has gone with its holder."""
    while os.getppid() == parent_id and psutil.pid_exists(parent_id):  # Windows keeps a dead parent's id.
        time.sleep(0.05)
    os._exit(1)
