"""Work on other threads, and waits for it that Ctrl-C can end."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")

_POLL_SECONDS = 0.1  # Polars' signal handler makes a wait without a timeout resume unnoticed.


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count() -> int:
    """As many as Polars is given."""
    limit = os.environ.get("POLARS_MAX_THREADS", "")
    return max(1, int(limit)) if limit.isdecimal() else core_count()


def in_background(work: Callable[[], Result]) -> Future[Result]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future


def drain(waiting: deque[Result]) -> Iterator[Result]:
    """Takes from a queue that other threads take from too."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def finished(futures: Collection[Future[Result]]) -> set[Future[Result]]:
    """Those that are done, once any is."""
    while not (done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done):
        pass
    return done


def result_of(future: Future[Result]) -> Result:
    return finished([future]).pop().result()
