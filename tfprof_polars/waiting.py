"""Waits that Ctrl-C can end. Polars' signal handler makes a wait without a timeout resume unnoticed."""

from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

Result = TypeVar("Result")

_POLL_SECONDS = 0.1


def finished(futures: Collection[Future[Result]]) -> set[Future[Result]]:
    """Those that are done, once any is."""
    while not (done := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done):
        pass
    return done


def result_of(future: Future[Result]) -> Result:
    return finished([future]).pop().result()
