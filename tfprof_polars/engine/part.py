"""Some profiles whose rows come from one place."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence

import polars as pl

from tfprof_polars.model.rows import Rows
from tfprof_polars.model.schema import LONG_TABLES, dtypes_of
from tfprof_polars.model.selection import Selection


class Part(ABC):
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.kept: dict[Hashable, pl.DataFrame] = {}  # Short results, which outlast the profiles' release.

    @abstractmethod
    def profiles(self) -> Sequence[Rows]: ...

    def select(self, name: str) -> str | None:
        """A SELECT straight over the storage of a table or summary, where there is such storage."""
        return None

    def batches(self, table: str, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        if table in LONG_TABLES:
            for profile in self.profiles():
                yield from profile.batches(table, columns, self.selection)
            return
        if table not in self.kept:
            batches = [batch for profile in self.profiles() for batch in profile.batches(table, None, self.selection)]
            self.kept[table] = pl.concat(batches or [dtypes_of(table).to_frame()])
        yield self.kept[table]
