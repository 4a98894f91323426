"""The tables of one XSpace."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np
import polars as pl

from tfprof_polars.arrays import Indices, unset
from tfprof_polars.formats.wire import DamageError
from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.identity import Identity
from tfprof_polars.ingest import breakdown, diagnostics, event_tables, hlo_origins, memory, side_tables
from tfprof_polars.ingest.diagnostics import Diagnostic
from tfprof_polars.ingest.environment import describe_capture
from tfprof_polars.ingest.grouping import group_by_links, group_ops
from tfprof_polars.ingest.inferred_steps import inferred_steps
from tfprof_polars.ingest.input_stages import input_stage_steps
from tfprof_polars.ingest.links import find_launches, find_regions
from tfprof_polars.ingest.marked_steps import Steps, marked_steps
from tfprof_polars.ingest.op_kinds import describe_ops
from tfprof_polars.ingest.op_rows import OpRows, Rows
from tfprof_polars.ingest.op_spans import find_op_spans
from tfprof_polars.ingest.opening import OpenedXSpace
from tfprof_polars.ingest.profile import Profile, Selection
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.xspace_breakdown import StepTimes
from tfprof_polars.schema import OP_SUMS, TABLES
from tfprof_polars.series import nullable, repeated
from tfprof_polars.threads import at_once, in_background, result_of

_BATCH_ROWS = 1 << 17
_THREAD_FROM_EVENTS = 100_000


class XSpaceProfile(Profile):
    """The two long tables of stats go back to the file's contents, through `reopen`."""

    def __init__(
        self,
        identity: Identity,
        space: XSpace,
        opened: OpenedXSpace,
        reopen: Callable[[], AbstractContextManager[XSpace]],
    ) -> None:
        super().__init__(identity)
        salvage_note = opened.salvage_note
        self._reopen, self._is_salvaged = reopen, salvage_note is not None
        self._notes = [Diagnostic("salvaged", "error", salvage_note)] if salvage_note else []
        type_stats = space.event_type_stats(with_bytes=False)
        self._timeline = timeline = Timeline(space, opened, type_stats)
        # Following links needs no ops, so in a long timeline another thread does it meanwhile.
        meanwhile = in_background if len(timeline) > _THREAD_FROM_EVENTS else at_once
        launches = meanwhile(lambda: find_launches(timeline))
        regions = find_regions(timeline)
        linked = meanwhile(lambda: group_by_links(timeline, regions))
        self._notes += diagnostics.of_file(space, timeline, type_stats)

        def read_origins(modules: pl.DataFrame) -> pl.DataFrame:
            return self._unless_damaged(
                lambda: hlo_origins.read_origins(space, modules), lambda: hlo_origins.ORIGINS.to_frame()
            )

        op_kinds = describe_ops(timeline.kinds, hlo_origins.describe_modules(space, type_stats), read_origins)
        self._spans = spans = find_op_spans(timeline, op_kinds, result_of(launches))
        self._traffic = self._unless_damaged(lambda: side_tables.read_traffic(space, type_stats), pl.DataFrame)
        groups = result_of(linked)
        group_ops(timeline, spans, groups)
        self._steps = (
            marked_steps(timeline, spans, groups)
            or inferred_steps(timeline, spans)
            or Steps(TABLES["steps"].dtypes.to_frame(), unset(len(timeline)))
        )
        self._step_times = StepTimes(timeline, spans, self._steps, groups.host_markers, regions)
        self._ops = OpRows(timeline, spans, self._steps.of_event)
        self._op_sums: tuple[Selection, pl.DataFrame] | None = None
        self._summing = threading.Lock()

    @property
    def step_count(self) -> int:
        return self._steps.table.height

    def op_sums(self, selection: Selection) -> pl.DataFrame:
        with self._summing:
            if self._op_sums is None or self._op_sums[0] != selection:
                self._op_sums = selection, self._conform(self._ops.sums(self._selected_ops(selection)), OP_SUMS)
            return self._op_sums[1]

    def op_intervals(self, selection: Selection) -> pl.DataFrame:
        intervals = self._ops.intervals(self._selected_ops(selection))
        return self._with_identity(intervals)

    def op_calls(self, selection: Selection) -> pl.DataFrame:
        rows = self._selected_ops(selection)
        return self._with_identity(self._ops.calls(rows, self._allocated[rows]))

    def memory_highs(self, selection: Selection) -> pl.DataFrame:
        timeline, step, table = self._timeline, self._steps.of_event, TABLES["memory_events"]
        events = memory.find_memory_events(timeline)
        if (ids := selection.step_ids(self.step_count)) is not None:
            events = events[(step[events] >= ids.start) & (step[events] < ids.stop)]
        if not len(events):
            return table.empty
        (highs,) = memory.memory_events(timeline, step, [memory.find_highs(timeline, events)], memory.OF_ALLOCATOR)
        return self._conform(highs, table.dtypes)

    def _with_identity(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = {name: getattr(self.identity, name) for name in ("profile_id", "run", "host")}
        return frame.hstack(
            [repeated(value, pl.Enum([value]), frame.height).alias(name) for name, value in names.items()]
        )

    def _build(self, name: str) -> Iterator[pl.DataFrame]:
        timeline, step = self._timeline, self._steps.of_event
        match name:
            case "events":
                yield from event_tables.events(timeline, step, _slices(len(timeline)))
            case "event_stats":
                with self._reopen() as space:
                    yield from event_tables.event_stats(timeline, space)
            case "event_type_stats":
                with self._reopen() as space:
                    yield event_tables.keyed_stats(space.event_type_stats(with_bytes=True), "event_type_id")
            case "ops":
                yield from (self._ops.table(rows, self._allocated[rows]) for rows in _slices(len(self._ops)))
            case "memory_events":
                events = memory.find_memory_events(timeline)
                batches = [events[rows] for rows in _slices(len(events))]
                yield from memory.memory_events(timeline, step, batches, memory.OF_ALLOCATOR | memory.OF_BLOCK)
            case "step_breakdown" if self.step_count:
                yield self._pooled_breakdown
            case "device_step_breakdown" if self.step_count:
                yield breakdown.as_device_rows(self._step_times.by_device())
            case _ if name in self._small_tables:
                yield self._small_tables[name]()

    @property
    def _small_tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        timeline, spans, steps = self._timeline, self._spans, self._steps
        return {
            "profiles": lambda: self._capture,
            "planes": lambda: timeline.planes,
            "lines": lambda: timeline.lines,
            "event_types": lambda: timeline.event_types,
            "plane_stats": lambda: event_tables.keyed_stats(timeline.plane_stats, "plane_id"),
            "steps": lambda: steps.table,
            "op_traffic": lambda: side_tables.op_traffic(timeline, spans, self._traffic),
            "async_collectives": lambda: side_tables.async_collectives(timeline, spans, steps.of_event),
            "function_calls": lambda: side_tables.function_calls(timeline, steps.of_event),
            "input_stage_steps": lambda: self._input_stage_steps,
            "diagnostics": lambda: self._diagnostics,
        }

    @cached_property
    def _allocated(self) -> pl.Series:
        return memory.allocated_by_ops(self._timeline, self._spans)

    @cached_property
    def _capture(self) -> pl.DataFrame:
        return describe_capture(self._timeline).with_columns(is_salvaged=self._is_salvaged)

    @cached_property
    def _pooled_breakdown(self) -> pl.DataFrame:
        return breakdown.as_rows(self._step_times.pooled())

    @cached_property
    def _input_stage_steps(self) -> pl.DataFrame:
        return input_stage_steps(self._timeline, self._spans, self._steps.table, self._steps.of_event)

    @cached_property
    def _diagnostics(self) -> pl.DataFrame:
        return diagnostics.as_table([*self._notes, *diagnostics.of_steps(self._timeline, self._spans, self._steps)])

    def _selected_ops(self, selection: Selection) -> Rows:
        if not selection:
            return slice(None)
        devices = pl.Series(self._spans.devices, dtype=pl.String).gather(self._spans.device)
        rows = pl.DataFrame({"device": devices, "step_id": nullable(self._ops.step)}).with_row_index()
        selected: Indices = selection.filter(rows, self.step_count)["index"].to_numpy().astype(np.int32)
        return selected

    def _unless_damaged(self, read: Callable[[], pl.DataFrame], nothing: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """To the XSpace an embedded message is only bytes, so damage inside it spoils nothing else."""
        try:
            return read()
        except DamageError:
            message = "Embedded XLA data is damaged, so XLA ops may lack framework names and memory traffic."
            self._notes.append(Diagnostic("damaged_hlo", "warning", message))
            return nothing()


def _slices(count: int) -> list[slice]:
    return [slice(start, min(start + _BATCH_ROWS, count)) for start in range(0, count, _BATCH_ROWS)]
