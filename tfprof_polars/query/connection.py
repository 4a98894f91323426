"""The only place that connects to DuckDB."""

import atexit
import shutil
import tempfile
import uuid
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import duckdb

from tfprof_polars.threads import in_background, result_of

Connection = duckdb.DuckDBPyConnection

# DuckDB sets much up on its first statements; this one needs its parser, planner and the commonest functions.
_WARM_UP = "SELECT sum(a), printf('%d', max(a)), rank() OVER (ORDER BY b) FROM range(2) x(a), range(2) y(b) GROUP BY b"

_made_ahead: list[Future[Connection]] = []


def connect() -> Connection:
    return result_of(_made_ahead.pop()) if _made_ahead else _connect()


def connect_ahead() -> None:
    """Make the next connection on another thread. That takes a tenth of a second, and needs no GIL."""

    def warmed_up() -> Connection:
        connection = _connect()
        connection.execute(_WARM_UP).fetchall()
        return connection

    if not _made_ahead:
        _made_ahead.append(in_background(warmed_up))


def _connect() -> Connection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(Path(tempfile.gettempdir(), f"tfprof-{uuid.uuid4().hex}")),
    }
    connection = duckdb.connect(config=settings)
    atexit.register(shutil.rmtree, settings["temp_directory"], ignore_errors=True)
    connection.execute("SET enable_progress_bar = false").complete()
    return connection
