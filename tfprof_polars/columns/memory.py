"""The memory that work in parallel may take."""

from contextlib import suppress
from pathlib import Path

from tfprof_polars.deferred import psutil

_SHARE = 0.7  # Of what is free when the work begins.


def memory_budget() -> float:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # A container may have less than its machine.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return float(_SHARE * free)
