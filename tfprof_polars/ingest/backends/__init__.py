"""One file for each backend: which planes are its devices, which events are its work, and what its hardware can do."""

import re
from functools import cache

from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.model.discovery import discover


@cache
def backends() -> list[Backend]:
    """The highest precedence first."""
    return sorted(discover(__name__, "BACKEND"), key=lambda backend: -backend.precedence)


def backend_of(device: str) -> Backend:
    return next(backend for backend in backends() if re.search(backend.device_names, device))
