"""One profile that was read from its own files. Each table is built when it is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.series import CODED_ROWS
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.schema import LONG_TABLES, conform, dtypes_of
from tfprof_polars.model.selection import WHOLE, Selection


class Request(NamedTuple):
    """A builder may leave out what is not asked for, or ignore this: its rows are narrowed afterwards."""

    columns: Collection[str]
    selection: Selection
    during: Sequence[tuple[int, int]] = ()  # If given, only rows that touch these spans of time are needed.


class Profile(ABC):
    working_bytes = 0  # The memory that building one table may take for a while.

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.skipped: dict[str, str] = {}  # The cause for each of its files that could not be read.

    @property
    @abstractmethod
    def step_count(self) -> int: ...

    @abstractmethod
    def _build(self, table: str, request: Request) -> Iterable[pl.DataFrame]:
        """The table in batches. Columns that are left out are NULL; no batch means no rows."""

    def busy_times(self, selection: Selection, category: str | None = None) -> dict[str, Intervals]:
        """When each device but the host runs some op, or one of this category. Here no op holds others."""
        busy = covered_by_device(self, "ops", selection, category)
        return {device: times for device, times in busy.items() if device != "host"}

    def batches(
        self,
        table: str,
        columns: Collection[str] | None = None,
        selection: Selection = WHOLE,
        during: Sequence[tuple[int, int]] = (),
    ) -> Iterator[pl.DataFrame]:
        dtypes, is_empty = dtypes_of(table, columns), True
        request = Request([*dtypes, *["device"] * selection.names_devices], selection, during)
        for batch in self._build(selection.source_of(table), request):
            if not batch.is_empty():
                if is_empty:  # The first batch decides, since all must have the same types.
                    is_empty, keeps_codes = False, table in LONG_TABLES and batch.height > CODED_ROWS
                condition = selection.condition(table, batch.columns, str(self.step_count)) if selection else None
                rows = batch.filter(pl.sql_expr(condition)) if condition else batch
                yield conform(rows, dtypes, keeps_codes, **self.identity._asdict())
        if is_empty:
            yield _empty(table, tuple(dtypes)).clone()


def covered_by_device(
    profile: Profile, table: str, selection: Selection, category: str | None = None
) -> dict[str, Intervals]:
    """The time that the spans of a table cover, or those of one category."""
    rows = pl.concat(profile.batches(table, ("device", "category", "start_ps", "duration_ps"), selection))
    covered = {}
    for (device,), own in (rows.filter(category=category) if category else rows).group_by("device"):
        start, duration = (column.to_numpy() for column in own["start_ps", "duration_ps"].drop_nulls())
        covered[device] = Intervals.covering(start, start + duration)
    return covered


@lru_cache(maxsize=256)
def _empty(table: str, columns: tuple[str, ...]) -> pl.DataFrame:
    return dtypes_of(table, columns).to_frame()
