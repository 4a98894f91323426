"""The calls of `tf.function`s, and XLA's compilations."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.arrays import union
from tfprof_polars.ingest.backends.host import is_compilation
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.roles import Role, on
from tfprof_polars.ingest.timeline.vocabulary import Stat
from tfprof_polars.ingest.trace import Trace


def _function_calls(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline = trace.timeline
    mode = stat(Stat.TF_FUNCTION_CALL)
    compilations = timeline.outermost(timeline.placed(timeline.select(on(Role.HOST) & is_compilation(pl.col("name")))))
    events = union(compilations, timeline.placed(timeline.select(mode.is_not_null())))
    if not len(events):
        return
    kind = pl.when(mode.is_null()).then(pl.lit("compile")).when(mode.str.starts_with("traced")).then(pl.lit("trace"))
    yield trace.spans_of(events).with_columns(
        name=timeline.of_kinds(pl.col("name"), events), kind=timeline.of_kinds(kind.otherwise(pl.lit("call")), events)
    )


BUILDERS: dict[str, Builder] = {"function_calls": _function_calls}
