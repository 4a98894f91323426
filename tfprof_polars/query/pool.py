"""Runs our own queries over files at once, each on a connection of its own."""

from collections import deque
from collections.abc import Sequence

import polars as pl

from tfprof_polars.columns.threads import pop_all
from tfprof_polars.query.database import Database, Relations
from tfprof_polars.query.summaries import SharedSummaries


class DatabasePool:
    """It answers as one Database would, and works out each summary once."""

    def __init__(self, relations: Relations) -> None:
        self._relations, self._summaries = relations, SharedSummaries()
        self._idle: deque[Database] = deque()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        database = next(pop_all(self._idle), None) or Database(self._relations, self._summaries)
        try:
            return database.query(sql, parameters)
        finally:
            self._idle.appendleft(database)  # It has views and streams that the next query may need too.
