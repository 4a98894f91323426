"""The one interface for a profile's rows, whether they come from its own file or from an export."""

from collections.abc import Collection, Iterator
from typing import Protocol

import polars as pl

from tfprof_polars.model.identity import Identity
from tfprof_polars.model.selection import WHOLE, Selection


class Rows(Protocol):
    @property
    def identity(self) -> Identity: ...

    def batches(
        self, table: str, columns: Collection[str] | None = None, selection: Selection = WHOLE
    ) -> Iterator[pl.DataFrame]:
        """One or more batches of bounded size, all of one schema. The text of a long table may come as codes."""
