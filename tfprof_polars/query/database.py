"""A DuckDB connection in which tables and views appear when a query first needs them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import duckdb
import polars as pl

from tfprof_polars.errors import LeftOutError, QueryError
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import Connection, connect
from tfprof_polars.query.lazy_table import LazyTable
from tfprof_polars.schema import SUMMARY_VIEWS, TABLES
from tfprof_polars.threads import Result, result_of

_BATCH_ROWS = 1 << 18
_ASKS_FOR_CATALOG = re.compile(r"\b(show|information_schema|pg_\w+|sqlite_\w+|duckdb_(tables|views|columns))\b")
_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARINT|VARIANT|UUID|UHUGEINT|TIME WITH|GEOMETRY)\b")


class Contents(Protocol):
    def prepare(self, connection: Connection) -> None:
        """Attach whatever the parts read."""

    def parts(self, name: str) -> Sequence[LazyTable | str] | None:
        """The tables and SELECTs whose rows make up a relation, or None to compute it by its view."""


class Database:
    def __init__(
        self, contents: Contents, connection: Connection | None = None, *, keeps_summaries: bool = True
    ) -> None:
        """With `keeps_summaries`, a summary is computed once, when it is first named, instead of at each use."""
        self.connection = connection or connect()
        self._contents, self._keeps_summaries = contents, keeps_summaries
        self._created: set[str] = set()
        self._left_out: dict[str, LeftOutError] = {}
        self._lazy_tables: list[LazyTable] = []
        with self._reporting():
            contents.prepare(self.connection)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """Run the statements and return the last one's rows."""
        lower = sql.lower()
        self.require(catalog.public_names() if _ASKS_FOR_CATALOG.search(lower) else re.findall(r"\w+", lower))
        with self._reporting():
            return self._interruptibly(lambda: fetch(self.connection, sql, parameters))

    def batches(self, name: str) -> Iterator[pl.DataFrame]:
        """A table in one or more batches of bounded size."""
        yield self.query(f"FROM {name} LIMIT 0")
        with self._reporting():
            yield from map(pl.DataFrame, self.connection.sql(f"FROM {name}").to_arrow_reader(_BATCH_ROWS))

    def require(self, names: Iterable[str]) -> None:
        """Create those of the names that are tables or views."""
        for name in names:
            if name in self._created or name in self._left_out or (name not in TABLES and name not in catalog.views()):
                continue
            try:
                self._create(name)
                self._created.add(name)
            except LeftOutError as error:
                self._left_out[name] = error

    def _create(self, name: str) -> None:
        parts = self._contents.parts(name)
        if parts is None:
            view = catalog.views()[name]
            self.require(view.reads)
            if cause := next((self._left_out[read] for read in view.reads if read in self._left_out), None):
                raise cause
            kind = "TEMP TABLE" if self._keeps_summaries and name in SUMMARY_VIEWS else "TEMP VIEW"
            self._execute(f"CREATE {kind} {name} AS {view.select}")
        elif len(parts) == 1 and isinstance(parts[0], LazyTable):
            self._register(name, parts[0])
        else:
            selects = [
                part if isinstance(part, str) else f"FROM {self._register(f'_{name}_{number}', part)}"
                for number, part in enumerate(parts)
            ]
            self._execute(f"CREATE TEMP VIEW {name} AS " + " UNION ALL BY NAME ".join(f"({part})" for part in selects))

    def _register(self, name: str, table: LazyTable) -> str:
        self._lazy_tables.append(table)
        self.connection.register(name, table)
        return name

    def _execute(self, statement: str) -> None:
        with self._reporting():
            self._interruptibly(lambda: self.connection.execute(statement).complete())

    def _interruptibly(self, work: Callable[[], Result]) -> Result:
        """Python sees Ctrl-C only between its own instructions, so this thread must not be the one inside DuckDB."""
        with ThreadPoolExecutor(1) as pool:
            try:
                return result_of(pool.submit(work))
            except KeyboardInterrupt:
                self.connection.interrupt()
                raise

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            if isinstance(error, duckdb.InterruptException):
                raise KeyboardInterrupt from None
            for table in self._lazy_tables:
                if cause := table.error:
                    table.error = None
                    raise cause from None
            missing = re.search(r'Table with name "?(\w+)"? does not exist', str(error))
            if missing and missing[1].lower() in self._left_out:
                raise self._left_out[missing[1].lower()] from None
            raise QueryError(str(error).strip()) from None


def fetch(connection: Connection, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
    relation = connection.sql(sql, params=list(parameters) or None)
    if relation is None:
        return pl.DataFrame()
    names, types = _distinct(relation.columns), [str(column_type) for column_type in relation.types]
    if names != relation.columns or any(map(_NOT_IN_POLARS.search, types)):
        casts = ["::VARCHAR" if _NOT_IN_POLARS.search(column_type) else "" for column_type in types]
        relation = relation.project(", ".join(f"#{place}{cast} AS c{place}" for place, cast in enumerate(casts, 1)))
    frame = pl.DataFrame(relation)
    frame.columns = names
    return frame


def _distinct(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        candidates = (f"{name}_{number}" if number else name for number in range(len(names) + 1))
        taken[next(candidate for candidate in candidates if candidate not in taken)] = None
    return list(taken)
