"""Any number of profiles as one set of tables and views."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import polars as pl

from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.part import Part
from tfprof_polars.engine.relations import PartRelations
from tfprof_polars.engine.stored import Outdated, StoredPart
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import Connection
from tfprof_polars.query.database import Database
from tfprof_polars.query.stream import Stream
from tfprof_polars.sources.failures import Failure
from tfprof_polars.store.exports import Export

Result = TypeVar("Result")


@dataclass(frozen=True)
class Digest(Generic[Result]):
    """An analysis that takes each run by itself. What only it reads need not be kept for all runs."""

    reads: tuple[str, ...]
    analyse: Callable[["Engine"], Result]


Read = str | Digest[Any]  # A table, a view or a digest.


class Engine:
    def __init__(
        self,
        parts: Sequence[Part],
        exports: Sequence[Export] = (),
        failures: Sequence[Failure] = (),
        digested: Mapping[Digest[Any], list[Any]] | None = None,
    ) -> None:
        """`failures` are the sources that could not be read just now. `digested` covers all runs."""
        self.parts, self.failures, self._exports, self._digested = parts, failures, exports, digested or {}
        self._with_twins = PartRelations(parts, True, exports, failures)
        self._with_views = PartRelations(parts, False, exports, failures)
        self._databases: dict[bool, Database] = {}
        self._opening = threading.Lock()

    def table(self, name: str) -> pl.DataFrame:
        """Polars answers the aggregations that have twins."""
        if name in TABLES or name in TWINS:
            match self._with_twins.find(name):
                case [Stream() as stream]:
                    return stream.frame()
        return self.query(f"FROM {name}")

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """A query of an analysis, over what `table` gives."""
        return self._database(self._with_twins).query(sql, parameters)

    def sql(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """A user's query. Views answer, and not their twins."""
        return self._database(self._with_views).query(sql, parameters)

    def connect(self) -> Connection:
        database = Database(self._with_views, keeps_summaries=False)
        database.require(catalog.public_names())
        return database.connection

    def digested(self, digest: Digest[Result]) -> list[Result]:
        """Its results, each for some of the runs."""
        return self._digested.get(digest) or [digest.analyse(self)]

    def of_runs(self, runs: Collection[str]) -> "Engine":
        return Engine([own for part in self.parts if (own := part.of_runs(runs))], self._exports, self.failures)

    def missing_hosts(self) -> pl.DataFrame:
        """The failures within these runs, whether they failed just now or when they were exported."""
        failures = self.table("failures")
        return failures.join(self.table("profiles"), on="run", how="semi") if failures.height else failures

    def outdated(self) -> list[Outdated]:
        """For each export with profiles that an older tfprof made: which those are, and what they lack."""
        return [found for part in self.parts if isinstance(part, StoredPart) and (found := part.outdated())]

    def _database(self, relations: PartRelations) -> Database:
        with self._opening:
            if relations.uses_twins not in self._databases:
                self._databases[relations.uses_twins] = Database(relations)
            return self._databases[relations.uses_twins]
