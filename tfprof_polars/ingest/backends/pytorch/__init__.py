"""PyTorch's ops. It has no devices of its own: its ops run on the host, or launch kernels on a GPU."""

import numpy as np
import polars as pl

from tfprof_polars.columns.gathering import follow
from tfprof_polars.columns.intervals import containing
from tfprof_polars.ingest.backends import gpu
from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.ingest.backends.pytorch import names
from tfprof_polars.ingest.backends.pytorch.collectives import OWN_KERNELS, describe_collectives
from tfprof_polars.ingest.backends.pytorch.context import add_contexts, name_allocations
from tfprof_polars.ingest.backends.pytorch.costs import describe_costs
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.kineto_names import Arg
from tfprof_polars.ingest.timeline.links import Ends, keyed
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import Stat

_OF_GPU = ["kind", "side", "device", "kernel", "category", "fallback_type", "registers", "shared_bytes"]
_NO_ROOFLINE = ["host_to_device", "output", "collectives"]


class PyTorch(Backend):
    device_names = "$^"
    runs = Runs.ON_HOST
    precedence = 2

    def refine(self, timeline: Timeline) -> None:
        if not timeline.kinds_where(names.IS_PYTORCH).any():
            return
        facts = dict(timeline.plane_stats.select("name", "int_value").iter_rows())
        timeline.kinds = timeline.kinds.with_columns(
            # An annotation such as `data:load` only looks like one of TensorFlow's or JAX's ops.
            pl.when(~names.IS_PYTORCH.fill_null(False)).then(pl.col("op_category", "named_op", "named_type", "type")),
            sole_group=pl.lit(facts.get(Arg.WORLD_SIZE) if facts.get(Arg.GROUP_COUNT) == 1 else None, pl.Int64),
        )
        add_contexts(timeline)
        name_allocations(timeline)

    def ops(self, kinds: pl.DataFrame) -> pl.DataFrame:
        if "is_inner" not in kinds.columns:
            return pl.DataFrame(schema={"kind": pl.UInt32})
        own = kinds.filter(pl.col("is_inner").is_not_null())
        is_kernel = names.IS_DEVICE_WORK.fill_null(False)
        on_host = own.filter(~is_kernel).select("kind", "device", side=pl.lit("host"))
        ops = pl.concat([on_host, _kernels(own.filter(is_kernel))], how="diagonal")
        own = kinds[ops["kind"]]
        is_collective = own.select(names.IS_HOST_COLLECTIVE | (ops["category"] == "collectives")).to_series()
        op = pl.coalesce(pl.when(is_collective).then(kinds["name"][own["call_kind"]]), kinds["name"][own["op_kind"]])
        frame = kinds["name"][own["source_kind"]].str.extract_groups(names.FRAME).struct
        ops = ops.with_columns(
            *own["layer", "phase"],
            *_costs(kinds, own, ops["category"]),
            framework_op=op,
            op_type=op,
            scope=own["layer"],
            source_file=frame.field("file"),
            source_line=frame.field("line").cast(pl.Int64, strict=False),
        )
        collectives = describe_collectives(kinds, own.filter(is_collective))
        return ops.join(collectives, on="kind", how="left", maintain_order="left")

    def links(self, timeline: Timeline) -> list[tuple[Ends, Ends]]:
        """Autograd and Gloo work on threads of their own, for the step that is under way.

        So does the marker's own thread inside a Python function that calls `step()`, which no marker contains.
        """
        markers = timeline.placed(timeline.select(names.IS_MARKER))
        if not len(markers):
            return []
        markers = markers[np.argsort(timeline.start[markers], kind="stable")]
        is_serving = np.zeros(timeline.lines.height, np.bool_)
        serving = names.IS_MARKER | names.IS_AUTOGRAD_NODE | names.IS_AUTOGRAD_CALL | names.IS_HOST_COLLECTIVE
        is_serving[timeline.line[timeline.select(serving)]] = True
        events = timeline.placed(timeline.select(names.IS_OP | names.IS_ANNOTATION | names.IS_DRIVER_CALL))
        events = events[is_serving[timeline.line[events]]]
        step = containing(timeline.start[events], timeline.start[markers], timeline.end(markers))
        is_inside = (step >= 0) & (timeline.end(events) <= follow(timeline.end(markers), step))
        events, step = events[is_inside], step[is_inside]
        is_outermost = (follow(timeline.nearest(events), timeline.parent[events]) < 0) & (events != markers[step])
        return [(keyed(markers, np.arange(len(markers))), keyed(events[is_outermost], step[is_outermost]))]


BACKEND = PyTorch()


def _costs(kinds: pl.DataFrame, own: pl.DataFrame, category: pl.Series) -> pl.DataFrame:
    """The host ops of a GPU's program only launch the work, and a copy between host and device has no roofline."""
    is_on_cpu = ~pl.col("is_inner") & (not kinds.select(names.SHOWS_GPU.any()).item())
    does_work = own.select(
        pl.when(names.IS_DEVICE_WORK).then(~category.is_in(_NO_ROOFLINE).fill_null(False)).otherwise(is_on_cpu)
    )
    costs = describe_costs(kinds)[own["op_kind"]].select(pl.when(does_work.to_series()).then(pl.all()))
    return costs.with_columns(cost_source=pl.when(pl.col("flops").is_not_null()).then(pl.lit("model")))


def _kernels(kinds: pl.DataFrame) -> pl.DataFrame:
    """What the GPU's backend says of them, but for launch shapes that were not recorded."""
    ops = gpu.BACKEND.ops(kinds)
    has_grid = kinds.select(stat(Stat.KERNEL_DETAILS).str.contains("grid:")).to_series()
    is_collective = pl.col("kernel").str.contains(OWN_KERNELS)
    return ops.select(
        *_OF_GPU, "uses_tensor_cores", "copied_bytes", pl.when(has_grid).then(pl.col("grid", "block"))
    ).with_columns(category=pl.when(is_collective).then(pl.lit("collectives")).otherwise("category"))
