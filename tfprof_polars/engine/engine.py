"""Any number of profiles as one set of tables and views."""

import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from tfprof_polars.columns.threads import all_of
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.damage import damage_failures
from tfprof_polars.engine.files import Files
from tfprof_polars.engine.ranks import missing_ranks
from tfprof_polars.engine.stored import Stored, StoredProfile
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import Connection
from tfprof_polars.query.database import Database, Relation
from tfprof_polars.query.pool import DatabasePool
from tfprof_polars.query.stream import Stream
from tfprof_polars.query.summaries import Summaries
from tfprof_polars.sources.failures import Failure, failure_rows

Rows = Profile | StoredProfile


class Engine:
    """Threads may share one."""

    def __init__(
        self,
        sources: Sequence[Files | Stored],
        failures: Sequence[Failure] = (),
        say: Callable[[str], None] = lambda _message: None,
    ) -> None:
        """`failures` are the sources that were never opened. `say` hears of every failure, once."""
        self.sources, self._unopened, self._say = sources, failures, say
        self.files = [source for source in sources if isinstance(source, Files)]
        self.stored = [source for source in sources if isinstance(source, Stored)]
        self._said: set[str] = set()
        self._databases: dict[bool, Database | DatabasePool] = {}
        self._of_sources: dict[tuple[Files | Stored, ...], Engine] = {}
        self._turn = threading.Lock()

    def table(self, name: str) -> pl.DataFrame:
        """Polars answers the views that have twins."""
        if name in TABLES or (name in TWINS and not self.stored):
            match self.find(name):
                case [Stream() as stream]:
                    rows = stream.frame()
                    self.tell_failures()
                    return rows
        return self.query(f"FROM {name}")

    def query(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """A query of an analysis, over what `table` gives."""
        return self._run(sql, parameters, is_users=False)

    def sql(self, sql: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
        """A user's query. A view that it names answers itself, and not its twin."""
        return self._run(sql, parameters, is_users=True)

    def connect(self) -> Connection:
        database = Database(self, Summaries(()), is_users=True)
        database.require(catalog.public_names())
        self.tell_failures()
        return database.connection

    def profiles(self, ids: Collection[str]) -> Iterator[Rows]:
        """One at a time, since a file may have to be decoded again."""
        for source in self.sources:
            yield from source.profiles(ids)

    @property
    def narrows_steps(self) -> bool:
        selections = (*(one.reading.selection for one in self.files), *(one.selection for one in self.stored))
        return any(selection.steps is not None for selection in selections)

    def at_once(self, *questions: Callable[[], Any]) -> list[Any]:
        """Ask these in parallel, beginning in this order, and return their answers.

        An export has its summaries stored and leaves nothing to gain, so with one they take turns.
        """
        return [ask() for ask in questions] if self.stored else all_of(questions)

    def of_runs(self, runs: Collection[str]) -> "Engine":
        """It does not say again what this one has said."""
        other = Engine([source.of_runs(runs) for source in self.sources], self._unopened, self._say)
        other._said = self._said
        return other

    @property
    def failures(self) -> list[Failure]:
        """What could not be read so far. Damage in an export shows when its table is first read."""
        damage = (damage_failures(one.export, one.export.damage(one.keys)) for one in self.stored)
        return [
            *self._unopened,
            *(failure for own in (*damage, *(one.failures for one in self.files)) for failure in own),
        ]

    def tell_failures(self) -> None:
        for message in (*(one.message for one in self.failures), *(one for own in self.files for one in own.warnings)):
            self.tell(message)

    def tell(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._say(message)

    def missing_hosts(self) -> pl.DataFrame:
        """The failures within these runs, whether they failed just now or when they were exported."""
        failures = self.table("failures")
        return failures.join(self.table("profiles"), on="run", how="semi") if failures.height else failures

    def attach(self, connection: Connection) -> None:
        for source in self.stored:
            source.export.attach(connection)

    def find(
        self, name: str, columns: Collection[str] | None = None, *, by_view: bool = False
    ) -> list[Relation] | None:
        """What together holds the rows of a table or view; None if its view must compute them all."""
        if name == "failures":
            rows = pl.concat([failure_rows(self.failures), *(one.export.frames[name] for one in self.stored)])
            return [Stream.of(rows.unique("path", keep="last", maintain_order=True) if self.stored else rows)]
        held = {source: source.find(name, columns, by_view=by_view) for source in self._filled}
        found = [relation for relation in held.values() if relation]
        if not found:
            return None
        if lacking := tuple(source for source, relation in held.items() if not relation):
            # What any source can hold needs no other profile, so the others work it out by themselves.
            found.append(Stream.of(self._of_sources.setdefault(lacking, Engine(lacking)).table(name)))
        if name == "diagnostics" and (gaps := missing_ranks(self.table("profiles"))).height:
            found.append(Stream.of(gaps))
        return found

    @cached_property
    def _filled(self) -> Sequence[Files | Stored]:
        return [source for source in self.sources if source.identities] or self.sources[-1:]

    def _run(self, sql: str, parameters: Sequence[object], *, is_users: bool) -> pl.DataFrame:
        with self._turn:
            if is_users not in self._databases:
                self._databases[is_users] = self._open_database(is_users)
        try:
            return self._databases[is_users].query(sql, parameters)
        finally:
            self.tell_failures()

    def _open_database(self, is_users: bool) -> Database | DatabasePool:
        """What a user's SQL changes, and what an export attaches, no other engine may see."""
        relations = weakref.proxy(self)  # Without a cycle, its files close as soon as the engine is dropped.
        return (
            Database(relations, Summaries(), is_users=is_users) if is_users or self.stored else DatabasePool(relations)
        )
