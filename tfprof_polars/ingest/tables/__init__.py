"""The tables of a timeline. A file here declares `BUILDERS`: for each of its tables, a function that yields batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import polars as pl

from tfprof_polars.columns.arrays import rows_within
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.intervals import Intervals
from tfprof_polars.columns.threads import shared_property
from tfprof_polars.errors import ProfileError
from tfprof_polars.formats.recording import Recording
from tfprof_polars.ingest.profile import Profile, Request
from tfprof_polars.ingest.trace import Trace
from tfprof_polars.model.diagnostics import Diagnostic
from tfprof_polars.model.discovery import discover
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.selection import WHOLE, Selection

Builder = Callable[[Trace, Request], Iterable[pl.DataFrame]]

_WORKING_BYTES_PER_EVENT = 24


class TimelineProfile(Profile):
    """The profile of any format that can give a Recording."""

    def __init__(
        self,
        identity: Identity,
        format_name: str,
        recording: Recording,
        notes: Sequence[Diagnostic],
        options: ReadOptions,
    ) -> None:
        """`notes` tell what the reader met. One with the code `salvaged` marks the profile so."""
        super().__init__(identity)
        self._format_name, self.trace = format_name, Trace(recording, notes, options)
        self.working_bytes = _WORKING_BYTES_PER_EVENT * len(self.trace.timeline)

    @property
    def step_count(self) -> int:
        return self.trace.steps.table.height

    def busy_times(self, selection: Selection, category: str | None = None) -> dict[str, Intervals]:
        """Without building the rows of `ops`."""
        return self._busy_in(selection, category) if selection or category else self._busy

    @shared_property
    def _busy(self) -> dict[str, Intervals]:
        return self._busy_in(WHOLE, None)

    def _busy_in(self, selection: Selection, category: str | None) -> dict[str, Intervals]:
        spans, ids, busy = self.trace.spans, selection.step_ids(self.step_count), {}
        for device in spans.devices:
            if device != "host" and selection.has_device(device):
                rows = spans.rows_of(device, category)
                if len(rows := rows if ids is None else rows[rows_within(take(self.trace.ops.step, rows), ids)]):
                    busy[device] = spans.covered(rows)
        return busy

    def _build(self, table: str, request: Request) -> Iterator[pl.DataFrame]:
        try:
            for batch in _builders()[table](self.trace, request) if table in _builders() else ():
                yield batch.hstack([pl.Series("format", [self._format_name])]) if table == "profiles" else batch
        except ProfileError as error:  # Some tables read the file again.
            raise ProfileError(f"{self.identity.path}: {error}") from None


@cache
def _builders() -> dict[str, Builder]:
    return {table: builder for builders in discover(__name__, "BUILDERS") for table, builder in builders.items()}
