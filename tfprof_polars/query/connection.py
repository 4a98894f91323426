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

# DuckDB loads each of its features when a statement first uses it. This uses those of the views.
_WARM_UP = """
    WITH rows AS (SELECT range AS number, unnest(['a', 'b']) AS name FROM range(2)),
    sums AS (
        SELECT name, sum(number) FILTER (number > 0)::BIGINT AS total, min(name) AS least, stddev_samp(number) AS spread
        FROM rows GROUP BY ALL
    )
    SELECT printf('%.1f', total / nullif(sum(total) OVER (PARTITION BY name), 0)), greatest(spread, number)
    FROM sums LEFT JOIN rows USING (name)
    WHERE regexp_matches(least, 'a+') OR name LIKE 'b%'
    UNION ALL SELECT 'c', 1
    ORDER BY ALL
"""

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
