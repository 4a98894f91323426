"""Where a session keeps the summaries that it has worked out, and so which database it connects to."""

import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Collection

from tfprof_polars.columns.threads import holding, pop_all
from tfprof_polars.model.schema import SUMMARY_VIEWS
from tfprof_polars.query.connection import Connection, connect, connect_shared

# Short, and read by many others.
KEPT_VIEWS = (
    *(*SUMMARY_VIEWS, "run_steps", "_slowest_hosts"),
    *("_losses", "_eager_shares", "_inefficiencies", "_host_calls", "_gains"),
)
_abandoned: deque[str] = deque()  # Schemas to drop. A finalizer runs no SQL, since it could not pass Ctrl-C on.


class Summaries:
    """As temporary tables, for one connection to a database of its own. Other views are computed at each use."""

    def __init__(self, names: Collection[str] = KEPT_VIEWS) -> None:
        self.names = names

    def connect(self) -> Connection:
        return connect()

    def keep(self, name: str, create: Callable[[str], None]) -> None:
        """`create` is told what kind of object to make, unless that is there already."""
        create("TEMP TABLE")


class SharedSummaries(Summaries):
    """In a schema of the process's database, for any number of connections."""

    def __init__(self) -> None:
        super().__init__()
        self._schema, self._kept = f"summaries_{uuid.uuid4().hex}", set[str]()
        self._turns = {name: threading.RLock() for name in self.names}
        drops = [f"DROP SCHEMA {schema} CASCADE" for schema in pop_all(_abandoned)]
        connect_shared().execute(";".join([*drops, f"CREATE SCHEMA {self._schema}"])).complete()
        weakref.finalize(self, _abandoned.append, self._schema)

    def connect(self) -> Connection:
        connection = connect_shared()
        connection.execute(f"SET search_path = '{self._schema}'").complete()
        return connection

    def keep(self, name: str, create: Callable[[str], None]) -> None:
        with holding(self._turns[name]):
            if name not in self._kept:
                create("TABLE")
                self._kept.add(name)
