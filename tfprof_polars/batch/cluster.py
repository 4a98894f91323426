"""Runs export tasks on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from distributed import Client

from tfprof_polars.errors import TfprofError

_CONNECT_SECONDS = 15


@contextmanager
def open_cluster(address: str) -> Iterator[Executor]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TfprofError(f"{address}: cannot reach a Dask scheduler ({error})") from None
    with client:
        yield client.get_executor(pure=False)
