"""A recording with its ops and steps worked out: what every table is built from."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from tfprof_polars.columns.arrays import Indices, slices, unset
from tfprof_polars.columns.series import nullable, table
from tfprof_polars.columns.threads import both, shared_property
from tfprof_polars.formats.recording import Recording
from tfprof_polars.formats.wire.messages import DamageError
from tfprof_polars.ingest.backends import backend_stats, backends
from tfprof_polars.ingest.backends.collectives import with_collective_kinds
from tfprof_polars.ingest.backends.layout import device_peaks, lay_out
from tfprof_polars.ingest.frameworks.recorder import find_note, without_cut_step
from tfprof_polars.ingest.hlo.modules import Modules
from tfprof_polars.ingest.ops.categories import with_categories
from tfprof_polars.ingest.ops.classes import with_classes
from tfprof_polars.ingest.ops.kinds import describe_ops
from tfprof_polars.ingest.ops.precisions import with_precisions
from tfprof_polars.ingest.ops.rows import OpRows
from tfprof_polars.ingest.ops.spans import find_op_spans
from tfprof_polars.ingest.ops.traffic import read_traffic
from tfprof_polars.ingest.steps.breakdown import Breakdown
from tfprof_polars.ingest.steps.grouping import declare_markers, find_groups, group_device_ops
from tfprof_polars.ingest.steps.host_events import HostEvents
from tfprof_polars.ingest.steps.inferred import inferred_steps
from tfprof_polars.ingest.steps.lost_kernels import find_lost_kernels, without_lossy_steps
from tfprof_polars.ingest.steps.marked import marked_steps
from tfprof_polars.ingest.steps.periods import Aftermath, Steps, find_aftermath, find_gaps, whole_capture
from tfprof_polars.ingest.steps.pipelines import Pipelines
from tfprof_polars.ingest.steps.wall_time import WallTime, divide_wall_time
from tfprof_polars.ingest.timeline import links
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.model.diagnostics import Diagnostic
from tfprof_polars.model.marks import Note
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.schema import TABLES

_BATCH_ROWS = 1 << 17
_MOST_CLOCK = 1.1  # Times the mean period.


class Trace:
    def __init__(self, recording: Recording, notes: Sequence[Diagnostic], options: ReadOptions) -> None:
        self.recording, self.notes = recording, list(notes)
        self.layout = lay_out(recording)
        self.type_stats = recording.event_type_stats(with_bytes=False)
        self.timeline = timeline = Timeline(recording, self.layout, self.type_stats, backend_stats())
        for backend in backends():
            backend.refine(timeline)
        declare_markers(timeline, options.rules)
        self.modules = Modules(recording, self.type_stats, self.notes)
        self.peaks = device_peaks(self.layout)
        # Regions and parents need no names, so they are found meanwhile.
        nesting = partial(both, lambda: links.find_regions(timeline), lambda: timeline.parent)
        op_kinds, nested = both(lambda: self._op_kinds(options.rules), nesting)
        self.regions: tuple[Indices, Indices] = nested[0]
        spans, groups = both(
            lambda: find_op_spans(timeline, op_kinds, self.regions),
            lambda: find_groups(timeline, op_kinds, self.regions),
        )
        group_device_ops(timeline, spans, groups)
        self.spans = spans
        self.traffic = self._unless_damaged(lambda: read_traffic(recording, self.type_stats), pl.DataFrame())
        self._has_turns = groups.turns is not None
        self.host = HostEvents(timeline, op_kinds, groups.host_markers)
        self.steps = (
            marked_steps(timeline, spans, groups, self.host)
            or inferred_steps(timeline, spans, self.host)
            or Steps(TABLES["steps"].empty, unset(len(timeline)))
        )
        if self._note:
            self.steps = self.steps._replace(table=without_cut_step(self.steps.table, timeline))
        self.lost = find_lost_kernels(timeline, spans)
        if self.lost:
            self.steps = without_lossy_steps(self.steps, self.lost, spans)

    def _op_kinds(self, rules: Sequence[tuple[str, str]]) -> pl.DataFrame:
        op_kinds = with_categories(describe_ops(self.timeline.kinds, self.modules), self.timeline, rules)
        if rules:  # They may have made collectives of more ops.
            op_kinds = with_collective_kinds(op_kinds)
        return with_classes(with_precisions(op_kinds, self.peaks), self.timeline, rules)

    @shared_property
    def _note(self) -> Note | None:
        return find_note(self.timeline)

    @shared_property
    def note(self) -> Note | None:
        """What `record` wrote. A profiler speeds nothing up, so a clock well above the periods timed other work."""
        periods = self.steps.table["period_ps"].drop_nulls().to_numpy()
        if not (self._note and self._note.clock_ms and len(periods)):
            return self._note
        return (
            self._note
            if self._note.clock_ms <= _MOST_CLOCK * periods.mean() / 1e9
            else self._note._replace(clock_ms=None)
        )

    @property
    def rejected_clock_ms(self) -> float | None:
        return self._note.clock_ms if self._note and self.note != self._note else None

    @shared_property
    def ops(self) -> OpRows:
        return OpRows(self.timeline, self.spans, self.steps.of_event)

    @shared_property
    def breakdown(self) -> Breakdown:
        return Breakdown(self.timeline, self.spans, self.steps, self.host, self.regions)

    @shared_property
    def aftermath(self) -> Aftermath | None:
        """A server's thread goes on to wait for requests, which costs no step anything."""
        return None if self._has_turns else find_aftermath(self.timeline, self.host, self.steps.table)

    @shared_property
    def pipelines(self) -> Pipelines:
        return Pipelines(self.timeline, self.host.input_waits)

    @shared_property
    def wall_time(self) -> WallTime | None:
        """Of the periods or, if no step has one, of the whole capture. None if nothing ran."""
        parts = self.timeline, self.spans, self.host, self.pipelines
        if self.steps.table["period_ps"].count():
            return divide_wall_time(*parts, self.steps.table, self.steps.of_event, self.lost)
        whole = whole_capture(self.timeline, self.spans)
        return None if whole is None else divide_wall_time(*parts, whole, None, self.lost)

    @shared_property
    def gaps(self) -> pl.DataFrame | None:
        """Between the steps of a server."""
        return find_gaps(self.spans, self.steps) if self._has_turns and self.steps.table.height else None

    def spans_of(self, events: Indices) -> pl.DataFrame:
        """The columns that say when these events happened."""
        return table(
            event_id=events,
            step_id=nullable(self.steps.of_event[events]),
            start_ps=self.timeline.start[events],
            duration_ps=self.timeline.duration[events],
        )

    def _unless_damaged(self, read: Callable[[], pl.DataFrame], nothing: pl.DataFrame) -> pl.DataFrame:
        """To the recording an embedded message is only bytes, so damage inside it spoils nothing else."""
        try:
            return read()
        except DamageError:
            message = "Embedded XLA data is damaged, so XLA ops may lack their memory traffic."
            self.notes.append(Diagnostic("damaged_hlo", "warning", message))
            return nothing


def batch_slices(count: int) -> list[slice]:
    return slices(count, _BATCH_ROWS)
