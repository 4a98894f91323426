"""Some profiles whose rows come from one place."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence

import polars as pl

from tfprof_polars.model.rows import Rows
from tfprof_polars.model.schema import LONG_TABLES
from tfprof_polars.model.selection import Selection


class Part(ABC):
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        # Short results, which outlast the profiles' release.
        self.kept: dict[Hashable, pl.DataFrame] = {}
        self._tables: dict[str, list[pl.DataFrame]] = {}

    @abstractmethod
    def profiles(self) -> Sequence[Rows]: ...

    @abstractmethod
    def of_runs(self, runs: Collection[str]) -> "Part | None":
        """Its profiles of these runs; None if it has none."""

    def select(self, name: str) -> str | None:
        """A SELECT straight over the storage of a table or summary, where there is such storage."""
        return None

    def batches(self, table: str, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        if not is_kept(table):
            yield from self._built(table, columns)
            return
        if table not in self._tables:
            self._tables[table] = list(self._built(table, None))
        yield from self._tables[table]

    def _built(self, table: str, columns: Collection[str] | None) -> Iterator[pl.DataFrame]:
        for profile in self.profiles():
            yield from profile.batches(table, columns, self.selection)


def is_kept(table: str) -> bool:
    """`wall_time` can be long, but it is far shorter than the events, and questions about a whole run need it."""
    return table not in LONG_TABLES or table == "wall_time"
