"""The `ops` table of an XSpace, and the same rows summed, which is all that most questions need."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.arrays import Array, Indices, Longs, Mask, unset, where
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.ingest import _sweeps, clock
from tfprof_polars.ingest.gathering import follow, take, tally
from tfprof_polars.ingest.kinds import named, stat
from tfprof_polars.ingest.op_kinds import DESCRIPTIVE
from tfprof_polars.ingest.op_spans import OpSpans
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import HostEvent, Stat
from tfprof_polars.series import as_codes, nullable, positions, table

Rows = slice | Indices

_CODES_FROM_ROWS = 50_000  # Below this, turning text into codes costs more than it saves.
# The columns that `add_up` fills.
_SUMS = (
    "duration_ps",
    "self_ps",
    "occurrences",
    "launches",
    "measured",
    "min_time_ps",
    "start_ps",
    "last_start_ps",
    "end_ps",
)


class _Executions(NamedTuple):
    occurrences: Longs
    least_time: Longs  # -1 where the row does not tell.


class OpRows:
    def __init__(self, timeline: Timeline, spans: OpSpans, step_of_event: Indices) -> None:
        self._timeline, self.spans = timeline, spans
        self.step = take(step_of_event, spans.event)

    def __len__(self) -> int:
        return len(self.step)

    def table(self, rows: Rows, memory_bytes: pl.Series) -> pl.DataFrame:
        spans, numbers = self.spans, self._numbers(rows)
        launch = spans.launch[rows]
        return self._describe(numbers, self._compact_descriptions).with_columns(
            event_id=spans.event[rows],
            step_id=nullable(self.step[rows]),
            memory_bytes=memory_bytes,
            launch_id=nullable(launch),
            launch_delay_ps=pl.col("start_ps") - nullable(self._timeline.start[launch], launch >= 0),
        )

    def sums(self, rows: Rows) -> pl.DataFrame:
        """The rows of sql/_op_sums.sql, with one for each kind and line."""
        spans, executions = self.spans, self._executions
        variant = take(self._timeline.line, spans.event[rows]) * 2 + self._is_eager[rows]
        times = spans.start[rows], spans.duration[rows], spans.own_time[rows]
        counts = executions.occurrences[rows], executions.least_time[rows]
        first, totals = unset(len(variant)), np.empty((len(variant), len(_SUMS)), np.int64)
        count = _sweeps.add_up(spans.kind[rows], variant, *times, *counts, spans.flaws[rows], first, totals)
        sums = dict(zip(_SUMS, totals[:count].T.copy(), strict=True))
        is_placed, is_measured = sums["start_ps"] <= sums["last_start_ps"], sums.pop("measured") > 0
        known = dict.fromkeys(["start_ps", "last_start_ps", "end_ps"], is_placed)
        known |= dict.fromkeys(["duration_ps", "self_ps"], is_measured)
        return self._describe(
            table(
                kind=positions(spans.kind[rows][first[:count]]),
                line_id=variant[first[:count]] // 2,
                is_eager=variant[first[:count]] % 2 == 1,
                **{name: nullable(values, known.get(name)) for name, values in sums.items()},
            ),
            self._descriptions,
        )

    def intervals(self, rows: Rows) -> pl.DataFrame:
        """Two spans for each device, which have the window and the busy time of its ops."""
        spans = self.spans
        device, start = spans.device[rows], spans.start[rows]
        totals, sizes = np.full((len(spans.devices), 3), -1, np.int64), tally(device, len(spans.devices))
        order = np.argsort(start, kind="stable")  # Quick, as each line is a sorted run.
        _sweeps.measure_busy(order, device, start, spans.duration[rows], spans.flaws[rows], totals)
        first, last, busy = totals[sizes > 0].T
        is_timed = np.tile(busy >= 0, 2)
        return table(
            device=pl.Series(spans.devices, dtype=pl.String)[positions(np.tile(where(sizes > 0), 2))],
            start_ps=nullable(np.concatenate([first, last]), is_timed),
            duration_ps=nullable(np.concatenate([busy, np.zeros_like(busy)]), is_timed),
        )

    def calls(self, rows: Rows, memory_bytes: pl.Series) -> pl.DataFrame:
        return self._columns(rows, "side", "hlo_module_id", "name", "op_type").with_columns(
            event_id=self.spans.event[rows].astype(np.int64),
            step_id=nullable(self.step[rows].astype(np.int64)),
            self_ps=self._times(rows)["self_ps"],
            occurrences=self._executions.occurrences[rows],
            memory_bytes=memory_bytes,
        )

    def _columns(self, rows: Rows, *names: str) -> pl.DataFrame:
        return self._compact_descriptions[list(names)][positions(self.spans.kind[rows])]

    def _times(self, rows: Rows) -> dict[str, pl.Series]:
        spans = self.spans
        has_start, has_duration = (spans.flaws[rows] & flaw == 0 for flaw in (clock.NO_START, clock.NO_DURATION))
        return {
            "start_ps": nullable(spans.start[rows], has_start),
            "duration_ps": nullable(spans.duration[rows], has_duration),
            "self_ps": nullable(spans.own_time[rows], has_duration),
        }

    def _numbers(self, rows: Rows) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "kind": self.spans.kind[rows].view(np.uint32),
                "line_id": self._timeline.line[self.spans.event[rows]],
                "is_eager": self._is_eager[rows],
                "occurrences": self._executions.occurrences[rows],
                "min_time_ps": nullable(self._executions.least_time[rows]),
                **self._times(rows),
            }
        )

    def _describe(self, numbers: pl.DataFrame, descriptions: pl.DataFrame) -> pl.DataFrame:
        described = descriptions[numbers["kind"]]
        costs = [
            (described.drop_in_place(name) * numbers["occurrences"]).alias(name) for name in ("flops", "bytes_accessed")
        ]
        return numbers.hstack([*described, *costs])

    @property
    def _descriptions(self) -> pl.DataFrame:
        return self.spans.kinds[[*DESCRIPTIVE, "flops", "bytes_accessed"]]

    @cached_property
    def _compact_descriptions(self) -> pl.DataFrame:
        return (
            self._descriptions
            if len(self) < _CODES_FROM_ROWS
            else pl.DataFrame(list(map(as_codes, self._descriptions)))
        )

    @cached_property
    def _on_host(self) -> Indices:
        """The host event that stands for each row: its launch, if it has one."""
        return np.where(self.spans.launch >= 0, self.spans.launch, self.spans.event)

    @cached_property
    def _is_eager(self) -> Mask:
        """As the file says; else whether the nearest EagerExecute around it runs an op rather than a function."""
        timeline, spans = self._timeline, self.spans
        is_eager: Mask = timeline.are(spans.kinds_where(pl.col("is_eager")), spans.event)
        is_eager_op = timeline.kinds_where(named(HostEvent.EAGER_EXECUTE) & (stat(Stat.IS_FUNC) == 0))
        if is_eager_op.any():
            calls = timeline.select(named(HostEvent.EAGER_EXECUTE))
            around = follow(calls, timeline.nearest(calls)[self._on_host])
            may_be_eager = spans.kinds_where(pl.col("instruction").is_null() & pl.col("op_type").ne_missing("Dataset"))
            is_eager |= (around >= 0) & is_eager_op[timeline.kind[around]] & may_be_eager[spans.kind]
        return is_eager

    @cached_property
    def _executions(self) -> _Executions:
        timeline, spans = self._timeline, self.spans
        count = np.maximum(timeline.ints(OCCURRENCES, spans.event), 1)
        least = np.where((count == 1) & (spans.flaws & clock.NO_DURATION == 0), spans.duration, -1)
        stated, is_stated = timeline.lookup(Stat.MIN_DURATION_PS, spans.event)
        least[is_stated] = stated[is_stated]
        rows = spans.placed(spans.rows_on("GPU"))
        if len(rows):
            first = self._first_kernels(rows)
            whole = np.zeros(len(rows), np.int64)
            np.add.at(whole, first, spans.duration[rows])
            is_first = first == np.arange(len(rows))
            count[rows], least[rows] = is_first, np.where(is_first & (least[rows] >= 0), whole, -1)
        return _Executions(count, least)

    def _first_kernels(self, rows: Indices) -> Indices:
        timeline, spans = self._timeline, self.spans
        op_key = pl.struct("device", "hlo_module", "hlo_module_id", "name")
        is_anonymous = pl.col("instruction").is_null() & pl.col("framework_op").is_null()
        numbers = spans.kinds.select(
            op=op_key.rank("dense").cast(pl.Int32),
            kernel=pl.struct(op_key, "kernel", "grid", "block").rank("dense").cast(pl.Int32),
            is_xla=pl.col("instruction").is_not_null(),
            is_anonymous=is_anonymous,
        ).with_columns(has_several=pl.col("kernel").n_unique().over("op") > 1)

        def of_ops(name: str) -> Array:
            flags = np.zeros(numbers.height + 1, np.uint8)
            flags[numbers["op"].to_numpy()] = numbers[name].to_numpy()
            return flags

        kind, events = take(spans.kind, rows), take(spans.event, rows)
        op, kernel = (take(numbers[name].to_numpy(), kind) for name in ("op", "kernel"))
        line = take(timeline.line, events)
        follows_itself = np.append(False, (op[1:] == op[:-1]) & (line[1:] == line[:-1])).view(np.uint8)
        scope = np.where(take(numbers["is_anonymous"].to_numpy(), kind), events, self._launch_scopes(rows, kind))
        first, order = unset(len(rows)), np.argsort(spans.start[rows], kind="stable")
        flags = follows_itself, of_ops("is_xla"), of_ops("has_several")
        _sweeps.find_executions(order, op, kernel, scope, self.step[rows], *flags, first)
        return first

    def _launch_scopes(self, rows: Indices, kind: Indices) -> Longs:
        """The host's event of the same op around each launch, else the tracer's own range; -1 without either."""
        timeline, spans = self._timeline, self.spans
        host_rows = spans.rows_on("host")
        around = follow(host_rows, follow(timeline.nearest(spans.event[host_rows]), spans.launch[rows]))
        name = spans.kinds["name"].rank("dense").fill_null(0).to_numpy()
        scope = timeline.ints(Stat.SCOPE_RANGE_ID, spans.event[rows])
        is_own = where((around >= 0) & (name[spans.kind[around]] == name[kind]))
        scope[is_own] = around[is_own].astype(np.int64) << 32
        return scope
