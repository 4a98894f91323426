"""Work on other threads, and waits for it that Ctrl-C can end."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from threading import RLock
from typing import Any, Generic, TypeVar

from tfprof_polars.columns.memory import memory_budget

Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")

_POLL_SECONDS = 0.1  # Polars' signal handler makes a wait without a timeout resume unnoticed.
_NEGLIGIBLE_BYTES = 1 << 30
_LEAST_SHARE_ROWS = 1 << 18  # Fewer are done before another thread has woken.
_native_threads = ThreadPoolExecutor(1024)  # It starts one only if none is idle. One for each query would cost 3%.
_errors_around: ContextVar[tuple[list[BaseException], ...]] = ContextVar("errors_around", default=())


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


def pop_all(waiting: deque[Result]) -> Iterator[Result]:
    """Takes from a queue that other threads take from too."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], bytes_each: int = 0) -> list[Result]:
    """The work of each item, on as many threads as the budget has room for, if an item takes so much memory.

    After an error or Ctrl-C no other item is begun, here or in a call within the work.
    """
    if len(items) == 1:
        return [work(items[0])]
    waiting, results, errors = deque(enumerate(items)), dict[int, Result](), list[BaseException]()
    all_errors = (*_errors_around.get(), errors)

    def take_turns() -> None:
        token = _errors_around.set(all_errors)
        try:
            for place, item in pop_all(waiting):
                if any(all_errors):
                    raise CancelledError
                results[place] = work(item)
        except BaseException as error:
            errors.append(error)
        finally:
            _errors_around.reset(token)

    threads = min(thread_count(), len(items))
    if threads > 1 and threads * bytes_each > _NEGLIGIBLE_BYTES:  # A worker has only its share of the machine.
        threads = min(threads, int(memory_budget() * min(thread_count() / core_count(), 1) / bytes_each))
    helpers = [_helpers(thread_count()).submit(take_turns) for _ in range(threads - 1)]
    take_turns()
    try:
        for helper in [one for one in helpers if not one.cancel()]:
            result_of(helper)
    except KeyboardInterrupt as error:
        errors.insert(0, error)
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(items))]


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """All calls share these. A caller does what none of them is free for, so calls may nest."""
    return ThreadPoolExecutor(count)


def all_of(works: Sequence[Callable[[], Any]], bytes_each: int = 0) -> list[Any]:
    """The results of pieces of work that do not depend on each other. They are begun in this order."""
    return parallel_map(lambda work: work(), works, bytes_each)


def both(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """`all_of`, with the types of its results."""
    results = all_of([first, second])
    return results[0], results[1]


def in_shares(work: Callable[[slice], Result], count: int) -> list[Result]:
    """Divide a pass over so many rows among the threads."""
    shares = count // _LEAST_SHARE_ROWS
    if shares < 2 or (shares := min(shares, thread_count())) < 2:
        return [work(slice(0, count))]
    return parallel_map(work, [slice(count * one // shares, count * (one + 1) // shares) for one in range(shares)])


class shared_property(Generic[Result]):
    """A `cached_property` that only one thread works out. Python's own has had no lock since 3.12."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: object, _owner: type) -> Result:
        own = vars(instance)
        with holding(own.setdefault(f"_{self._name}_lock", RLock())):
            if self._name not in own:
                own[self._name] = self._compute(instance)
        value: Result = own[self._name]
        return value


@contextmanager
def holding(lock: RLock) -> Iterator[None]:
    """`with lock`, for a wait that Ctrl-C can end."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        pass
    try:
        yield
    finally:
        lock.release()


def interruptibly(work: Callable[[], Result], interrupt: Callable[[], None]) -> Result:
    """Run native work on another thread, since Python sees Ctrl-C only between its own instructions.

    `interrupt` ends it after Ctrl-C, or after an error in a `parallel_map` around this call.
    """
    future = _native_threads.submit(work)
    try:
        while not wait([future], _POLL_SECONDS).done:
            if any(_errors_around.get()):
                raise CancelledError
    except BaseException:
        while not future.done():  # An interrupt is lost on work that has not quite begun.
            interrupt()
            wait([future], _POLL_SECONDS)
        raise
    return future.result()


def finished(futures: Collection[Future[Result]]) -> set[Future[Result]]:
    """Those that are done, once any is."""
    while not (done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done):
        pass
    return done


def result_of(future: Future[Result]) -> Result:
    return finished([future]).pop().result()
