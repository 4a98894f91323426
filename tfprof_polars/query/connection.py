"""The only place that connects to DuckDB."""

import atexit
import shutil
import tempfile
import threading
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from tfprof_polars.columns.threads import thread_count

Connection = duckdb.DuckDBPyConnection

_turn = threading.Lock()


def connect() -> Connection:
    """To a database of its own."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "threads": thread_count(),  # A worker has only its share of the cores.
        "temp_directory": str(Path(tempfile.gettempdir(), f"tfprof-{uuid.uuid4().hex}")),
    }
    atexit.register(shutil.rmtree, settings["temp_directory"], ignore_errors=True)
    return _set_up(duckdb.connect(config=settings))


def connect_shared() -> Connection:
    """For our own queries over files. They share a database, as each takes 20 ms to start."""
    with _turn:
        return _set_up(_shared().cursor())


@cache
def _shared() -> Connection:
    connection = connect()
    # DuckDB takes a stream for one row, and would hash the longest table. Our own joins name the longer side first.
    connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'").complete()
    return connection


def _set_up(connection: Connection) -> Connection:
    with suppress(duckdb.InvalidInputException):  # In a notebook without ipywidgets it is off, and cannot be set.
        connection.execute("SET enable_progress_bar = false").complete()
    # A stream has no row count, and an ASOF join over few rows is planned as a nested loop.
    connection.execute("SET asof_loop_join_threshold = 0").complete()
    return connection
