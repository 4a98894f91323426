"""The `ops` table of a timeline, and the same rows summed by kind and line."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Array, Indices, Mask, appended, unset
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import (
    as_codes,
    filled,
    gather,
    is_set,
    is_true,
    nullable,
    positions,
    rows_at,
    table,
)
from tfprof_polars.columns.threads import shared_property
from tfprof_polars.ingest.ops.allocations import allocated_by_ops
from tfprof_polars.ingest.ops.executions import Executions, count_executions
from tfprof_polars.ingest.ops.kinds import DESCRIPTIVE
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

_DESCRIPTIVE = [*DESCRIPTIVE, "precision", "peak_factor", "op_class", "inefficiency"]
_COSTS = ("flops", "bytes_accessed")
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


def _times(cost: pl.Series, count: pl.Series) -> pl.Series:
    """NULL where the product would not fit."""
    if not cost.count():
        return cost
    return cost * count if (count <= 1).all() else (cost.cast(pl.Int128) * count).cast(pl.Int64, strict=False)


class OpRows:
    def __init__(self, timeline: Timeline, spans: OpSpans, step_of_event: Indices) -> None:
        self._timeline, self.spans = timeline, spans
        self.step = take(step_of_event, spans.event)
        self._descriptions: dict[str, pl.Series] = {}

    def __len__(self) -> int:
        return len(self.step)

    def table(self, rows: slice, columns: Collection[str]) -> pl.DataFrame:
        """Only the columns that are asked for are worked out."""
        spans, flaws, kind = self.spans, self.spans.flaws[rows], positions(self.spans.kind[rows])
        has_start, has_duration = flaws & clock.NO_START == 0, flaws & clock.NO_DURATION == 0
        launch = spans.launch[rows]
        numbers: dict[str, Callable[[], pl.Series | Array]] = {
            "event_id": lambda: spans.event[rows],
            "line_id": lambda: take(self._timeline.line, spans.event[rows]),
            "is_eager": lambda: self._is_eager[rows],
            "start_ps": lambda: nullable(spans.start[rows], has_start),
            "duration_ps": lambda: nullable(spans.duration[rows], has_duration),
            "self_ps": lambda: nullable(spans.own_time[rows], has_duration),
            "occurrences": lambda: self.executions.occurrences[rows],
            "min_time_ps": lambda: nullable(self.executions.least_time[rows]),
            "memory_bytes": lambda: self._allocated[rows],
            "launch_id": lambda: nullable(launch),
            "launch_delay_ps": lambda: nullable(
                spans.start[rows] - self._timeline.start[launch], has_start & (launch >= 0)
            ),
        }
        return table(
            step_id=nullable(self.step[rows]),
            **{name: make() for name, make in numbers.items() if name in columns},
            **{name: gather(self._description(name), kind) for name in _DESCRIPTIVE if name in columns},
            **{
                name: _times(gather(self._description(name), kind), pl.Series(self.executions.occurrences[rows]))
                for name in _COSTS
                if name in columns
            },
        )

    def sums(self, rows: slice | Indices) -> pl.DataFrame:
        """The rows of sql/_op_sums.sql, with one for each `kind` and line."""
        spans, executions = self.spans, self.executions
        variant = take(self._timeline.line, spans.event[rows]) * 2 + self._is_eager[rows]
        times = spans.start[rows], spans.duration[rows], spans.own_time[rows]
        counts = executions.occurrences[rows], executions.least_time[rows]
        first, totals = unset(len(variant)), np.empty((len(variant), len(_SUMS)), np.int64)
        count = _sweeps.add_up(spans.kind[rows], variant, *times, *counts, spans.flaws[rows], first, totals)
        sums = dict(zip(_SUMS, totals[:count].T.copy(), strict=True))
        is_placed, is_measured = sums["start_ps"] <= sums["last_start_ps"], sums.pop("measured") > 0
        known = dict.fromkeys(["start_ps", "last_start_ps", "end_ps"], is_placed)
        known |= dict.fromkeys(["duration_ps", "self_ps"], is_measured)
        kind = spans.kind[rows][first[:count]]
        described = rows_at(spans.kinds[[*_DESCRIPTIVE, *_COSTS]], kind)
        numbers = table(
            kind=kind,
            line_id=variant[first[:count]] // 2,
            is_eager=variant[first[:count]] % 2 == 1,
            **{name: nullable(values, known.get(name)) for name, values in sums.items()},
        )
        return numbers.hstack(described).with_columns(
            _times(described[name], numbers["occurrences"]) for name in _COSTS
        )

    @shared_property
    def all_sums(self) -> pl.DataFrame:
        return self.sums(slice(None))

    def _description(self, name: str) -> pl.Series:
        if name not in self._descriptions:
            column = self.spans.kinds[name]
            self._descriptions.setdefault(name, as_codes(column, len(self))[self._stand_ins])
        return self._descriptions[name]

    @shared_property
    def _stand_ins(self) -> pl.Series:
        """Each kind that is an op, and any such for the others. Their NULLs would slow gathering down fivefold."""
        is_op = is_set(self.spans.kinds["side"])
        return positions(np.where(is_op, np.arange(len(is_op)), is_op.argmax()))

    @shared_property
    def executions(self) -> Executions:
        return count_executions(self._timeline, self.spans, self.step)

    @shared_property
    def _allocated(self) -> pl.Series:
        return allocated_by_ops(self._timeline, self.spans)

    @shared_property
    def _is_eager(self) -> Mask:
        """As the file says; else whether the nearest EagerExecute around it runs an op rather than a function."""
        timeline, spans = self._timeline, self.spans
        is_eager: Mask = timeline.matches(is_true(spans.kinds["is_eager"]), spans.event)
        is_call = timeline.is_named(HostEvent.EAGER_EXECUTE)
        is_eager_op = is_call & (filled(timeline.kinds[f"stat.{Stat.IS_FUNC}"], 1) == 0)
        if is_eager_op.any():
            calls = timeline.select(is_call)
            on_host = np.where(spans.launch >= 0, spans.launch, spans.event)  # A kernel's launch stands for it.
            runs_op = appended(timeline.matches(is_eager_op, calls), False)  # The last entry is for no call.
            may_be_eager = spans.kinds_where(pl.col("instruction").is_null() & pl.col("op_type").ne_missing("Dataset"))
            is_eager |= take(runs_op, take(timeline.nearest(calls), on_host)) & take(may_be_eager, spans.kind)
        return is_eager
