"""The views that Polars answers from profiles' rows, far quicker than their SQL does. They are the views' twins."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple, Protocol

import polars as pl

from tfprof_polars import metrics
from tfprof_polars.columns.series import CODED_ROWS
from tfprof_polars.columns.streaming import lazily
from tfprof_polars.engine.busy_times import DeviceUse, StepCommunication, StepUtilization
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import PROFILE
from tfprof_polars.model.schema import conform, dtypes_of
from tfprof_polars.model.selection import Selection

_OP = (*PROFILE, "side", "hlo_module_id", "name", "op_type", "occurrences", "self_ps")
_SPAN = (*PROFILE, "device", "start_ps", "duration_ps")


class Twin(Protocol):
    @property
    def dtypes(self) -> pl.Schema: ...

    def of(self, profiles: Sequence[Profile], selection: Selection) -> Iterator[pl.DataFrame]:
        """The view's rows. Those of one profile lie in one frame."""


class Aggregation(NamedTuple):
    aggregate: Callable[[pl.LazyFrame], pl.LazyFrame]
    tables: tuple[str, ...]  # The first that has rows is aggregated.
    columns: tuple[str, ...] | None

    @property
    def dtypes(self) -> pl.Schema:
        return _dtypes(self)

    def of(self, profiles: Sequence[Profile], selection: Selection) -> Iterator[pl.DataFrame]:
        """Small profiles are aggregated together."""
        pools: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        for profile in profiles:
            for table in self.tables:
                batches = (batch for batch in profile.batches(table, self.columns, selection) if batch.height)
                if not (head := list(islice(batches, 2))):
                    continue
                if len(profiles) > 1 and len(head) == 1 and head[0].height <= CODED_ROWS:
                    pools[table].append(conform(head[0], dtypes_of(table, self.columns)))
                else:
                    with lazily(chain(head, batches)) as rows:
                        result = self.aggregate(rows).collect(engine="in-memory" if len(head) == 1 else "streaming")
                    yield result
                break
        yield from (self.aggregate(pl.concat(pool).lazy()).collect(engine="in-memory") for pool in pools.values())


@cache
def _dtypes(twin: Aggregation) -> pl.Schema:
    return twin.aggregate(dtypes_of(twin.tables[0]).to_frame().lazy()).collect_schema()


TWINS: dict[str, Twin] = {
    "op_metrics": Aggregation(
        metrics.op_metrics_of_sums,
        ("_op_sums",),  # The same rows, once those that differ only in time are added up.
        (
            *(*_OP, "device", "hlo_module", "hlo_category", "framework_op", "scope", "is_eager"),
            *("duration_ps", "min_time_ps", "flops", "bytes_accessed", "layer", "phase", "shape", "cost_source"),
            *("source_file", "source_line", "precision", "peak_factor", "op_class"),
        ),
    ),
    "device_utilization": Aggregation(metrics.device_utilization, ("ops",), _SPAN),
    "_device_use": DeviceUse(),
    "step_summary": Aggregation(metrics.step_summary, ("steps",), None),
    "node_type_summary": Aggregation(
        metrics.node_type_summary, ("node_records", "ops"), (*_OP, "event_id", "step_id", "memory_bytes")
    ),
    "step_utilization": StepUtilization(),
    "_step_communication": StepCommunication(),
}
