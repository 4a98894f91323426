"""The calls of `tf.function`s, and XLA's compilations."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.ingest.backends.host import is_compilation
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.trace import Trace


def _function_calls(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline, mode = trace.timeline, stat(Stat.TF_FUNCTION_CALL)
    calls = timeline.placed(timeline.select(mode.is_not_null()))
    kind = pl.when(mode.str.starts_with("traced")).then(pl.lit("trace")).otherwise(pl.lit("call"))
    called = trace.spans_of(calls).with_columns(
        name=timeline.of_kinds(pl.col("name"), calls), kind=timeline.of_kinds(kind, calls)
    )
    yield pl.concat([called, _compilations(trace)]).sort("event_id")


def _compilations(trace: Trace) -> pl.DataFrame:
    """One compilation has nested events, some of them on the compiler's own threads. It counts once."""
    timeline = trace.timeline
    events = timeline.outermost(timeline.placed(timeline.select(trace.host.where(is_compilation(pl.col("name"))))))
    events = events[np.lexsort((-timeline.duration[events], timeline.start[events]))]
    calls, end = trace.host.calls_around(events), timeline.end(events)
    is_inside_another = end <= np.maximum.accumulate(np.append(np.iinfo(np.int64).min, end))[:-1]
    events, calls = (column[~is_inside_another | (calls >= 0)] for column in (events, calls))
    name = pl.coalesce(trace.host.function_names(calls), timeline.of_kinds(pl.col("name"), events))
    return trace.spans_of(events).with_columns(name=name, kind=pl.lit("compile"))


BUILDERS: dict[str, Builder] = {"function_calls": _function_calls}
