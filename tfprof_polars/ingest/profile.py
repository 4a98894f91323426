"""One imported profile: its tables, each built when it is first asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tfprof_polars.identity import Identity
from tfprof_polars.schema import LONG_TABLES, OP_SUMS, TABLES, conform


@dataclass(frozen=True)
class Selection:
    """The part of a profile that a user asks about."""

    device: str | None = None
    steps: slice | None = None

    def __bool__(self) -> bool:
        return self.device is not None or self.steps is not None

    @property
    def has_own_breakdown(self) -> bool:
        """An accelerator has; the host's work is in the pooled one."""
        return self.device is not None and self.device.lower() != "host"

    def step_ids(self, count: int) -> range | None:
        return None if self.steps is None else range(count)[self.steps]

    def filter(self, frame: pl.DataFrame, step_count: int) -> pl.DataFrame:
        if self.device is not None and "device" in frame.columns:
            frame = frame.filter(pl.col("device").cast(pl.String).str.to_lowercase() == self.device.lower())
        if (ids := self.step_ids(step_count)) is not None and "step_id" in frame.columns:
            frame = frame.filter(pl.col("step_id").is_between(ids.start, ids.stop, closed="left"))
        return frame


class Profile(ABC):
    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.skipped: dict[str, str] = {}  # The cause for each of its files that could not be read.

    @property
    @abstractmethod
    def step_count(self) -> int: ...

    @abstractmethod
    def _build(self, name: str) -> Iterator[pl.DataFrame]:
        """The table in batches. Columns that are left out are NULL; no batch means no rows."""

    def batches(self, name: str, selection: Selection, *, is_compact: bool = False) -> Iterator[pl.DataFrame]:
        """The table in one or more batches of bounded size. In `is_compact` ones, text may come as codes."""
        dtypes, is_empty = TABLES[name].dtypes, True
        is_one_device = name == "step_breakdown" and selection.has_own_breakdown
        for batch in self._build("device_step_breakdown" if is_one_device else name):
            if not batch.is_empty():
                is_empty = False
                rows = batch if name == "planes" else selection.filter(batch, self.step_count)
                yield conform(rows, dtypes, is_compact and name in LONG_TABLES, **self.identity._asdict())
        if is_empty:
            yield TABLES[name].empty

    def table(self, name: str, selection: Selection, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return pl.concat(batch if columns is None else batch[columns] for batch in self.batches(name, selection))

    def op_sums(self, selection: Selection) -> pl.DataFrame:
        """The rows of sql/_op_sums.sql. A format may add up rows that differ only in time."""
        start, duration = pl.col("start_ps"), pl.col("duration_ps")
        ops = self.table("ops", selection)
        return conform(ops.with_columns(end_ps=start + duration, last_start_ps=start, launches=duration > 0), OP_SUMS)

    def op_intervals(self, selection: Selection) -> pl.DataFrame:
        """The columns of `ops` that device utilization needs. Text may come as codes."""
        return self.table("ops", selection, ["profile_id", "run", "host", "device", "start_ps", "duration_ps"])

    def op_calls(self, selection: Selection) -> pl.DataFrame:
        """The columns of `ops` that node summaries need. Text may come as codes."""
        return self.table("ops", selection)

    def memory_highs(self, selection: Selection) -> pl.DataFrame:
        """The rows of sql/_memory_highs.sql. A format may leave out those that set no record."""
        return self.table("memory_events", selection)

    def _conform(self, frame: pl.DataFrame, dtypes: pl.Schema) -> pl.DataFrame:
        return conform(frame, dtypes, **self.identity._asdict())
