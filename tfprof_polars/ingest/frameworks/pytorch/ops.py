"""PyTorch's ops, and the op behind each kernel and allocation.

PyTorch is a backend without devices of its own: its ops run on the host, or launch kernels on a GPU.
"""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, unset, where
from tfprof_polars.columns.distinct import distinct_rows
from tfprof_polars.columns.gathering import follow
from tfprof_polars.columns.intervals import containing
from tfprof_polars.columns.series import indices_of, positions, table
from tfprof_polars.formats.sparse import Sparse
from tfprof_polars.ingest.backends import gpu
from tfprof_polars.ingest.backends.base import Backend, Losses
from tfprof_polars.ingest.backends.collectives import is_collective
from tfprof_polars.ingest.frameworks.pytorch import names
from tfprof_polars.ingest.frameworks.pytorch.collectives import describe_collectives, is_own_collective
from tfprof_polars.ingest.frameworks.pytorch.costs import HAS_MODEL, describe_costs, describe_inputs
from tfprof_polars.ingest.frameworks.pytorch.names import Arg, Cat
from tfprof_polars.ingest.frameworks.pytorch.scopes import PHASES, enclosing, find_places, ranks_of
from tfprof_polars.ingest.timeline import links
from tfprof_polars.ingest.timeline.kinds import named, stat
from tfprof_polars.ingest.timeline.links import Ends, keyed
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Stat

_NAME = pl.col("name")
_IS_PARAMETERS = names.IS_OP & named("record_param_comms")
_IS_OPERATOR = names.IS_OP & _NAME.str.contains("^(c10d|symm_mem)::")
_IS_WRAPPER = names.IS_AUTOGRAD_CALL | names.IS_COMPILED_CALL | _IS_PARAMETERS
_IS_GRAPH_LAUNCH = _NAME.str.contains("^(cu|cuda|hip)GraphLaunch")
# No op that does its own work holds one of these: a redispatch, a batching rule, or a look into a sparse tensor.
_MISLEADS_CALLERS = _NAME.str.contains(
    "^(PythonSubclass|PythonDispatchMode|aten::(matmul|_nnz|_indices|_values|c(row|col)_indices|sparse_dim))$"
)
_IS_LAUNCH = names.IS_DRIVER_CALL & _NAME.str.contains("Launch(Cooperative)?Kernel|GraphLaunch|KernelLaunch")
_ONLY_ALLOCATES = _NAME.str.contains(r"^aten::((new_)?empty\w*|resize_(as_)?)$")
_OF_GPU = ["kind", "side", "device", "kernel", "category", "fallback_type", "registers", "shared_bytes"]
_NO_ROOFLINE = ["host_to_device", "output", "collectives"]


class PyTorchOps(Backend):
    device_names = "$^"
    runs = Runs.ON_HOST
    precedence = 2
    stats = names.STATS

    def refine(self, timeline: Timeline) -> None:
        if not timeline.kinds_where(names.IS_PYTORCH).any():
            return
        facts = dict(timeline.plane_stats.select("name", "int_value").iter_rows())
        timeline.kinds = timeline.kinds.with_columns(
            # An annotation such as `data:load` only looks like one of TensorFlow's or JAX's ops.
            pl.when(~names.IS_PYTORCH.fill_null(False)).then(pl.col("op_category", "named_op", "named_type", "type")),
            sole_group=pl.lit(facts.get(Arg.WORLD_SIZE) if facts.get(Arg.GROUP_COUNT) == 1 else None, pl.Int64),
        )
        _add_contexts(timeline)
        _name_allocations(timeline)

    def ops(self, kinds: pl.DataFrame) -> pl.DataFrame:
        if "is_uncosted" not in kinds.columns:
            return pl.DataFrame(schema={"kind": pl.UInt32})
        own = kinds.filter(pl.col("is_uncosted").is_not_null())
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
            describe_inputs(kinds)[own["op_kind"]],
            framework_op=op,
            op_type=op,
            scope=own["layer"],
            source_file=frame.field("file"),
            source_line=frame.field("line").cast(pl.Int64, strict=False),
        )
        collectives = describe_collectives(kinds, own.filter(is_collective))
        return ops.join(collectives, on="kind", how="left", maintain_order="left")

    def losses(self, timeline: Timeline, launched: Indices) -> Losses | None:
        """A capture without any kernel still tells the host's own time, unless CUPTI's counters held the host up."""
        if "is_uncosted" not in timeline.kinds.columns:
            return None
        if not len(launched) and Cat.COUNTERS.value not in timeline.kinds[f"stat.{Arg.CATEGORY}"]:
            return None
        has_kernel = np.zeros(len(timeline) + 1, np.bool_)  # The last entry serves events without a parent.
        has_kernel[launched] = True
        calls = timeline.placed(timeline.select(_IS_LAUNCH))
        if len(lost := calls[~has_kernel[calls] & ~has_kernel[timeline.parent[calls]]]):
            # The runtime's call and the driver's inside it are one launch, and a graph's capture runs nothing.
            lost = np.setdiff1d(lost, timeline.parent[calls])
            begun, ended = (
                np.searchsorted(
                    np.sort(timeline.start[timeline.select(_NAME.str.contains(name))]), timeline.start[lost]
                )
                for name in ("StreamBeginCapture", "StreamEndCapture")
            )
            lost = lost[begun <= ended]
        stops_early = Arg.HAS_OVERFLOWED.value in timeline.plane_stats["name"]
        if not len(lost) and not stops_early:
            return None
        syncs = timeline.select(names.IS_WAIT & ~_NAME.str.contains("Event"))  # An event may precede the launch.
        return Losses(lost, timeline.placed(syncs), stops_early)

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
        step, rank, marked_rank = unset(len(events)), ranks_of(timeline, events), ranks_of(timeline, markers)
        for one in np.unique(marked_rank):
            own, among = where(rank == one), where(marked_rank == one)
            spans = timeline.start[markers[among]], timeline.end(markers[among])
            step[own] = follow(among, containing(timeline.start[events[own]], *spans))
        is_inside = (step >= 0) & (timeline.end(events) <= follow(timeline.end(markers), step))
        events, step = events[is_inside], step[is_inside]
        is_outermost = (follow(timeline.nearest(events), timeline.parent[events]) < 0) & (events != markers[step])
        return [(keyed(markers, np.arange(len(markers))), keyed(events[is_outermost], step[is_outermost]))]


def _costs(kinds: pl.DataFrame, own: pl.DataFrame, category: pl.Series) -> pl.DataFrame:
    """The host ops of a GPU's program only launch the work, and a copy between host and device has no roofline."""
    is_on_cpu = not kinds.select(names.SHOWS_GPU.any()).item()
    does_work = pl.when(names.IS_DEVICE_WORK).then(~category.is_in(_NO_ROOFLINE).fill_null(False)).otherwise(is_on_cpu)
    is_costed = own.select(does_work & ~pl.col("is_uncosted")).to_series()
    return describe_costs(kinds)[own["op_kind"]].select(pl.when(is_costed).then(pl.all()))


def _kernels(kinds: pl.DataFrame) -> pl.DataFrame:
    """What the GPU's backend says of them, on any device, but for launch shapes that were not recorded."""
    ops = gpu.BACKEND.ops(kinds.with_columns(backend=pl.lit(gpu.BACKEND.name)))
    has_grid = kinds.select(stat(Stat.KERNEL_DETAILS).str.contains("grid:")).to_series()
    is_collective = is_own_collective(pl.col("kernel"))
    return ops.select(
        *_OF_GPU, "uses_tensor_cores", "copied_bytes", pl.when(has_grid).then(pl.col("grid", "block"))
    ).with_columns(category=pl.when(is_collective).then(pl.lit("collectives")).otherwise("category"))


def _add_contexts(timeline: Timeline) -> None:
    """Give events that differ in what lies around them different kinds.

    The new columns of `kinds` are `layer`, `phase`, and these, which name another kind:
    `op_kind`, the op that it is or that launched it; `source_kind`, the user's frame; and for a collective,
    `call_kind` (`nccl:all_reduce`), `parameters_kind` (`record_param_comms`) and `operator_kind`
    (`c10d::allreduce_`). `is_uncosted` marks what has no cost of its own: an op around it has that already, or
    its op's shapes mislead.
    """
    ops, work = timeline.select(names.IS_OP | names.IS_HOST_COLLECTIVE), timeline.select(on(Role.STREAM))
    launches = links.find_launches(timeline, links.correlated_on_host(timeline))
    launchers = _launching_ops(timeline, work, launches)
    # A launch that lies inside nothing was recorded under another thread id than its op.
    sites = np.where(follow(timeline.parent, launches) >= 0, launches, launchers)
    events, sites = np.concatenate([ops, work]), np.concatenate([ops, sites])
    places = find_places(timeline, sites)
    is_graph = timeline.matches(_IS_GRAPH_LAUNCH, np.maximum(launches, 0)) & (launches >= 0)
    is_wrapped = timeline.matches(_IS_WRAPPER, np.maximum(launchers, 0))
    modelled = timeline.select(names.IS_OP & HAS_MODEL)
    misleading = _with_misleading_shapes(timeline, modelled)
    costed = enclosing(timeline, np.setdiff1d(modelled, misleading, assume_unique=True), timeline.parent[ops])
    launchers[is_graph | is_wrapped] = -1
    calls = enclosing(timeline, timeline.select(names.IS_COLLECTIVE), sites)
    related = {
        "op_kind": np.concatenate([ops, launchers]),
        "call_kind": calls,
        "operator_kind": enclosing(timeline, timeline.select(_IS_OPERATOR), sites),
        "parameters_kind": enclosing(timeline, timeline.select(_IS_PARAMETERS), sites),
    }
    kinds = {name: follow(timeline.kind, others) for name, others in related.items()} | {"source_kind": places.source}
    is_uncosted = np.concatenate([costed >= 0, np.zeros(len(work), np.bool_)])
    if len(misleading):
        is_uncosted |= np.isin(related["op_kind"], misleading)
    first, context = distinct_rows(timeline.kind[events], *kinds.values(), places.layer, places.phase, is_uncosted)
    described = table(
        **{name: positions(column[first]) for name, column in kinds.items()},
        layer=places.layers[positions(places.layer[first])],
        phase=PHASES[positions(places.phase[first])],
        is_uncosted=is_uncosted[first],
    )
    timeline.split_kinds(events, first, context, described)
    # The kernels of one op are one execution of it. Each collective is one of its own.
    is_alone = (launchers < 0) | timeline.matches(is_own_collective(_NAME) | is_collective(kernel=_NAME), work)
    timeline.set_sparse(Stat.SCOPE_RANGE_ID, Sparse(work, np.where(is_alone, work, launchers).astype(np.int64)))


def _with_misleading_shapes(timeline: Timeline, modelled: Indices) -> Indices:
    """Those of the ops whose recorded shapes are not what was computed. As a rule, an op inside them has the true ones.

    A DTensor's op has the global shapes, one under `vmap` lacks the batch, and one under autocast has the types before
    the cast. Each calls an op of its own name again, or holds one of the signs. Shapes are also tried out on fake
    tensors, in a dispatch mode inside the subclass.
    """
    if not len(modelled):
        return modelled
    callers, name = timeline.parent[modelled], indices_of(timeline.kinds["event_type_id"])
    found = [callers[follow(name, follow(timeline.kind, callers)) == name[timeline.kind[modelled]]]]
    inner = timeline.select(_MISLEADS_CALLERS)
    nearest = timeline.nearest(modelled) if len(inner) else inner
    while len(inner):
        around = follow(modelled, follow(nearest, timeline.parent[inner]))
        found.append(inner := np.unique(around[around >= 0]))
    if len(modes := timeline.select(named("PythonDispatchMode"))):
        trials = modes[enclosing(timeline, timeline.select(named("PythonSubclass")), modes) >= 0]
        found.append(modelled[enclosing(timeline, trials, modelled) >= 0])
    return np.unique(np.concatenate(found))


def _name_allocations(timeline: Timeline) -> None:
    """An allocation is for the op around it, or for the one that called that op if it only allocates.

    The op's layer stands before its name, as TensorFlow's scopes do.
    """
    is_memory = named(HostEvent.MEMORY_ALLOCATION, HostEvent.MEMORY_DEALLOCATION) & stat(Stat.TF_OP).is_null()
    if len(events := timeline.select(is_memory)):
        owner = enclosing(timeline, timeline.select(names.IS_OP & ~_ONLY_ALLOCATES), events)
        owner = np.where(owner >= 0, owner, enclosing(timeline, timeline.select(names.IS_OP), events))
        kind = follow(timeline.kind, owner)
        first, context = distinct_rows(timeline.kind[events], kind)
        path = pl.concat_str("layer", "name", separator="/", ignore_nulls=True).replace("", None)
        ops = timeline.kinds["layer", "name"][positions(kind[first])]
        timeline.split_kinds(events, first, context, ops.select(path.alias(f"stat.{Stat.TF_OP}")))


def _launching_ops(timeline: Timeline, work: Indices, launches: Indices) -> Indices:
    """By the op's own id where the file has that, since times in whole microseconds can put a launch outside its op."""
    ops = timeline.select(names.IS_OP)
    ids, has_id = timeline.lookup(Arg.EXTERNAL_ID, work)
    by_id = unset(len(work))
    if (ids != timeline.ints(Stat.CORRELATION_ID, work))[has_id].any():  # Some versions repeat the launch's id there.
        op_ids, is_known = timeline.lookup(Arg.EXTERNAL_ID, ops)
        ops_with_id, op_ids = ops[is_known & (op_ids != 0)], op_ids[is_known & (op_ids != 0)]
        known = Ends(ops_with_id, ranks_of(timeline, ops_with_id), op_ids)
        by_id = follow(ops_with_id, links.match(known, Ends(work, ranks_of(timeline, work), ids))[1])
    return np.where(by_id >= 0, by_id, enclosing(timeline, ops, launches))
