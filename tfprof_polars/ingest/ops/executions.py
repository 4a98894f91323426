"""Which op rows are one execution: the kernels that one op launches are, and an aggregated event is many."""

from typing import NamedTuple

import numpy as np

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Indices, Longs, appended, blocks, unset
from tfprof_polars.columns.gathering import follow, take, tally
from tfprof_polars.columns.series import is_set, is_true
from tfprof_polars.formats.projection import OCCURRENCES
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.timeline import clock
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat


class Executions(NamedTuple):
    occurrences: Longs
    least_time: Longs  # -1 where the row does not tell.


def count_executions(timeline: Timeline, spans: OpSpans, step: Indices) -> Executions:
    rows = spans.placed(spans.rows_on(Runs.ON_STREAMS))
    # This takes the most memory, so it comes before the columns are made.
    first = _first_kernels(timeline, spans, rows, step) if len(rows) else rows
    count = timeline.ints(OCCURRENCES, spans.event, 1)
    if not (len(rows) or spans.flaws.any() or timeline.has(OCCURRENCES) or timeline.has(Stat.MIN_DURATION_PS)):
        return Executions(count, spans.duration)  # Each row is one execution.
    least = spans.duration.copy()
    np.maximum(count, 1, out=count)
    least[(count > 1) | (spans.flaws & clock.NO_DURATION != 0)] = -1
    if timeline.has(Stat.MIN_DURATION_PS):
        stated, is_stated = timeline.lookup(Stat.MIN_DURATION_PS, spans.event)
        least[is_stated] = stated[is_stated]
    whole = np.zeros(len(rows), np.int64)
    for block in blocks(len(rows)):
        np.add.at(whole, first[block], take(spans.duration, rows[block]))
    for block in blocks(len(rows)):
        own, is_first = rows[block], first[block] == np.arange(block.start, block.stop)
        count[own], least[own] = is_first, np.where(is_first & (take(least, own) >= 0), whole[block], -1)
    return Executions(count, least)


def _first_kernels(timeline: Timeline, spans: OpSpans, rows: Indices, step: Indices) -> Indices:
    kinds, op_ids, kernel_ids = spans.kinds, spans.op_ids, spans.refined(spans.kernel_ids, "block")
    is_xla = is_set(kinds["instruction"])
    # A graph's kernels share one launch.
    stands_alone = ~(is_xla | is_set(kinds["framework_op"])) | is_true(kinds["runs_alone"])
    has_several = tally(op_ids[kernel_ids == np.arange(kinds.height)], kinds.height) > 1

    kind, order = take(spans.kind, rows), np.argsort(take(spans.start, rows), kind="stable")
    scope = _launch_scopes(timeline, spans, rows, kind)
    np.copyto(scope, take(spans.event, rows), where=take(stands_alone, kind))
    stays_on_line = np.diff(take(timeline.line, take(spans.event, rows))) == 0
    op, kernel, step, first = take(op_ids, kind), take(kernel_ids, kind), take(step, rows), unset(len(rows))
    follows_itself = appended(False, (op[1:] == op[:-1]) & stays_on_line).view(np.uint8)
    # Without a launch scope, the order of an XLA op's kernels tells its executions apart, even across a step's end.
    step[take(is_xla, kind) & (scope < 0)] = 0
    flags = follows_itself, is_xla.view(np.uint8), has_several.view(np.uint8)
    _sweeps.find_executions(order, op, kernel, scope, step, *flags, first)
    return first


def _launch_scopes(timeline: Timeline, spans: OpSpans, rows: Indices, kind: Indices) -> Longs:
    """The host's event of the same op around each launch, else the tracer's own range; -1 without either."""
    host_rows = spans.rows_on(Runs.ON_HOST)
    nearest = timeline.nearest(spans.event[host_rows])
    name = spans.name_ids
    scope = np.empty(len(rows), np.int64)
    for block in blocks(len(rows)):
        around = follow(host_rows, follow(nearest, take(spans.launch, rows[block])))
        is_own = (around >= 0) & (name[spans.kind[around]] == take(name, kind[block]))
        stated = timeline.ints(Stat.SCOPE_RANGE_ID, take(spans.event, rows[block]))
        scope[block] = np.where(is_own, around.astype(np.int64) << 32, stated)
    return scope
