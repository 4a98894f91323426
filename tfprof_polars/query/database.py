"""A DuckDB connection in which tables and views appear when a query first needs them."""

import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import duckdb
import polars as pl

from tfprof_polars.columns.threads import Result, interruptibly
from tfprof_polars.errors import LeftOutError, QueryError
from tfprof_polars.model.schema import LONG_TABLES
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import Connection
from tfprof_polars.query.stream import Stream
from tfprof_polars.query.summaries import Summaries

_ASKS_FOR_CATALOG = re.compile(r"\b(show|information_schema|pg_\w+|sqlite_\w+|duckdb_(tables|views|columns))\b")
_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARINT|VARIANT|UUID|UHUGEINT|TIME WITH|GEOMETRY)\b")


Relation = Stream | str  # Batches, or a SELECT straight over an export's storage.


class Relations(Protocol):
    def attach(self, connection: Connection) -> None:
        """Attach whatever the SELECTs read."""

    def find(
        self, name: str, columns: Collection[str] | None = None, *, by_view: bool = False
    ) -> Sequence[Relation] | None:
        """What together holds the rows of a table or view, at least these columns; None to compute it by its view."""


class Database:
    """Any number of threads may share one: their queries take turns."""

    def __init__(self, relations: Relations, summaries: Summaries, *, is_users: bool = False) -> None:
        """With `is_users`, a view that a query names is never replaced by its twin."""
        self.connection = summaries.connect()
        self._relations, self._summaries, self._is_users = relations, summaries, is_users
        self._created: set[str] = set()
        self._left_out: dict[str, LeftOutError] = {}
        self._streams: list[Stream] = []
        self._turn = threading.RLock()  # Finding a table's rows may take a query.
        with self._reporting():
            relations.attach(self.connection)

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """Run the statements and return the last one's rows."""
        with self._turn:
            self.require(catalog.names_in(sql))
            self._require(catalog.public_names() if _ASKS_FOR_CATALOG.search(sql.lower()) else (), ())
            return self._run(lambda: _fetch(self.connection, sql, parameters))

    def require(self, names: Collection[str]) -> None:
        self._require(names, names if self._is_users else ())

    def _require(self, names: Iterable[str], by_views: Collection[str]) -> None:
        for name in names:
            if name not in self._created and name not in self._left_out:
                try:
                    self._create(name, by_views)
                    self._created.add(name)
                except LeftOutError as error:
                    self._left_out[name] = error

    def _create(self, name: str, by_views: Collection[str]) -> None:
        if (relations := self._relations.find(name, by_view=name in by_views)) is not None:
            self._define(name, relations)
        elif name in self._summaries.names:
            self._summaries.keep(name, lambda kind: self._create_from(self._narrowed(name), kind, name, by_views))
        else:
            self._create_from(catalog.views()[name], "TEMP VIEW", name, by_views)

    def _narrowed(self, name: str) -> catalog.View:
        """A summary that is computed now can leave out what these profiles do not need."""
        if name == "advice":
            return catalog.advice_on(self.query("FROM _subjects")["subject"].to_list())
        return catalog.views()[name]

    def _create_from(self, view: catalog.View, kind: str, name: str, by_views: Collection[str]) -> None:
        self._require(view.reads, by_views)
        if cause := next((self._left_out[read] for read in view.reads if read in self._left_out), None):
            raise cause
        select = view.select
        # DuckDB takes every column of a stream, so the view gets long tables of just the columns that it names.
        for table in (read for read in view.reads if read in LONG_TABLES):
            self._define(f"_{table}_for_{name}", self._relations.find(table, view.words) or ())
            select = f"WITH {table} AS NOT MATERIALIZED (FROM _{table}_for_{name}) FROM ({select}\n)"
        self._create_as(kind, name, select)

    def _define(self, name: str, relations: Sequence[Relation]) -> None:
        if len(relations) == 1 and isinstance(relations[0], Stream):
            self._register(name, relations[0])
            return
        selects = [
            one if isinstance(one, str) else f"FROM {self._register(f'_{name}_{number}', one)}"
            for number, one in enumerate(relations)
        ]
        self._create_as("TEMP VIEW", name, " UNION ALL BY NAME ".join(f"({one})" for one in selects))

    def _register(self, name: str, stream: Stream) -> str:
        self._streams.append(stream)
        self._run(lambda: self.connection.register(name, stream))
        return name

    def _create_as(self, kind: str, name: str, select: str) -> None:
        """It may be there already, if Ctrl-C came just as it was made."""
        self._run(lambda: self.connection.execute(f"CREATE {kind} IF NOT EXISTS {name} AS {select}").complete())

    def _run(self, work: Callable[[], Result]) -> Result:
        with self._reporting():
            return interruptibly(work, self.connection.interrupt)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            if isinstance(error, duckdb.InterruptException):
                raise KeyboardInterrupt from None
            for stream in self._streams:
                if cause := stream.error:
                    stream.error = None
                    raise cause from None
            missing = re.search(r'Table with name "?(\w+)"? does not exist', str(error))
            if missing and missing[1].lower() in self._left_out:
                raise self._left_out[missing[1].lower()] from None
            raise QueryError(str(error).strip()) from None


def _fetch(connection: Connection, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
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
