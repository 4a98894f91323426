"""The tables `wall_time` and `wall_spans` of a timeline."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, unset, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.overlays import Claims
from tfprof_polars.columns.series import positions
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.backends.xla import is_control_flow
from tfprof_polars.ingest.frameworks.base import Meaning
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.steps.host_claims import RANKS_APART, host_claims, rank_of
from tfprof_polars.ingest.steps.pipelines import Pipelines
from tfprof_polars.ingest.steps.wall_time import AROUND_OTHERS, Causes, PeriodDivider, describe_device_ops
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.roles import Role, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.trace import Trace, batch_slices


def _wall_time(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.steps.table["period_ps"].count():
        yield from map(_divider(trace).rows, _devices(trace))


def _wall_spans(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    if trace.steps.table["period_ps"].count():
        for spans in map(_divider(trace).spans, _devices(trace)):
            yield from (spans[rows] for rows in batch_slices(spans.height))


def _devices(trace: Trace) -> list[str]:
    return [device for device in trace.spans.devices if device != "host" and not backend_of(device).is_helper] or [
        "host"
    ]


def _divider(trace: Trace) -> PeriodDivider:
    timeline, spans, steps = trace.timeline, trace.spans, trace.steps
    causes = Causes()
    on_host = [host_claims(timeline, spans, trace.host, steps.of_event, causes), _between_ops(timeline, causes)]
    if not trace.pipelines.stages.is_empty():
        on_host.append(_waits_for_stages(trace.pipelines, causes))
    rank, label = describe_device_ops(
        spans.kinds.select(
            "name", category=pl.when(side="device").then("category").otherwise(pl.lit("device_compute"))
        ),
        causes,
    )
    is_loop = spans.kinds_where(is_control_flow())

    def ops_of(device: str) -> Claims:
        rows = spans.placed(where(spans.device == spans.devices.index(device))) if device != "host" else unset(0)
        kind, start, duration = take(spans.kind, rows), take(spans.start, rows), take(spans.duration, rows)
        holds_others = take(is_loop, kind) | (take(spans.own_time, rows) < duration)
        ranks = np.where(holds_others, np.int32(AROUND_OTHERS), take(rank, kind))
        precedence = np.where(holds_others, duration, start)  # Of loops inside each other, the innermost.
        return Claims(start, start + duration, ranks, precedence, take(label, kind))

    return PeriodDivider(steps.table, causes, Claims.joined(on_host), ops_of)


def _waits_for_stages(pipelines: Pipelines, causes: Causes) -> Claims:
    """The wait goes to the stage furthest upstream that is producing."""
    stage, waited = pipelines.waits[0]
    described = pl.DataFrame({"category": "input_wait", "cause": pipelines.causes(), "origin": "input_stage"})
    depth = pipelines.stages["stage"].str.count_matches("::").clip(1, RANKS_APART - 1).to_numpy().astype(np.int32)
    return Claims(*waited, rank_of(Meaning.INPUT) - depth[stage], waited.start, causes.add(described)[stage])


def _between_ops(timeline: Timeline, causes: Causes) -> Claims:
    """While a core runs a program, the gaps between its ops are that program's, and not unexplained."""
    runs = timeline.placed(timeline.select(on(Role.MODULES)))

    def describe(kinds: Indices) -> pl.DataFrame:
        name = timeline.kinds["name"][positions(kinds)].str.replace(r"\(\d+\)$", "")
        return name.to_frame("cause").with_columns(category=pl.lit("other"), origin=pl.lit("runtime"))

    label = causes.numbered(take(timeline.kind, runs), timeline.kinds.height, describe)
    return Claims.alike(take(timeline.start, runs), timeline.end(runs), rank_of(Meaning.WAIT), label)


BUILDERS: dict[str, Builder] = {"wall_time": _wall_time, "wall_spans": _wall_spans}
