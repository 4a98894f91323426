"""The host itself, where TensorFlow runs its ops and input pipelines run their stages."""

import polars as pl

from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.ingest.timeline.kinds import named, stat
from tfprof_polars.ingest.timeline.links import GET_NEXT, Ends, keyed_by_stats
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Plane, Stat, find_plane

_PLANES = (Plane.HOST, Plane.CUPTI, Plane.PYTHON_TRACER)
_FUNCTION_CALL = r"^(__inference_|__wrapped_|__forward_|XlaModule$)"  # A type that names a whole function.
_COMPILATION = (
    r"^(backend_compile(_and_load)?|CompileToLocalExecutable|XlaCompiler::Compile\w*"
    r"|(Cpu|Gpu|NVPTX|AMDGPU|\w*Tpu)Compiler::(Compile|RunHloPasses|RunBackend)|\w+Client::Compile(AndLoad)?)$"
)


class Host(Backend):
    device_names = "^host$"
    runs = Runs.ON_HOST
    is_accelerator = False

    def device(self, plane_name: str) -> str | None:
        return "host" if find_plane(plane_name) in _PLANES else None

    def role(self, line_name: str, *, is_derived: bool) -> Role:
        return Role.OTHER if is_derived or line_name.endswith("/NVTX") else Role.HOST

    def ops(self, kinds: pl.DataFrame) -> pl.DataFrame:
        is_named = pl.col("op_category").is_not_null()
        is_eager = named(HostEvent.EAGER_EXECUTE) & (stat(Stat.IS_FUNC) == 0) & stat(Stat.EAGER_OP).is_not_null()
        is_stage = stat("_ipl_stage_id").is_not_null() & stat("_ipl_stage_cat").is_not_null()
        is_tagged = stat(Stat.TF_OP).is_not_null() & ~pl.col("is_internal")
        candidates = kinds.filter(
            on(Role.HOST), stat(Stat.HLO_OP).is_null(), is_named | is_eager | is_stage | is_tagged
        )
        staged = pl.when(is_stage).then(pl.format("{} (stage {})", "name", stat("_ipl_stage_id")))
        name = pl.coalesce(staged, pl.when(is_named).then("named_op"), pl.when(is_eager).then(stat(Stat.EAGER_OP)))
        op_type = pl.coalesce(pl.when(is_stage).then(stat("_ipl_stage_cat")), "named_type", stat(Stat.EAGER_OP))
        return candidates.select(
            "kind",
            side=pl.lit("host"),
            device=pl.lit("host"),
            framework_op=name,
            op_type=op_type,
            provenance=pl.when(name.is_null()).then(stat(Stat.TF_OP)),
            is_eager=pl.when(is_eager).then(True).otherwise(stat(Stat.IS_EAGER) != 0),
            flops=stat(Stat.FLOPS),
            bytes_accessed=stat(Stat.BYTES_ACCESSED),
        ).filter(~pl.coalesce("op_type", "provenance").str.strip_suffix(":").str.contains(_FUNCTION_CALL))

    def links(self, timeline: Timeline) -> list[tuple[Ends, Ends]]:
        """An asynchronous op of TensorFlow's executor shares its step and iteration with the executor's event."""
        stats = Stat.STEP_ID, Stat.ITER_NUM
        consumers = keyed_by_stats(timeline, named(*GET_NEXT, HostEvent.TPU_EXECUTE_OP), stats)
        if not len(consumers.events):
            return []
        return [(keyed_by_stats(timeline, named(HostEvent.EXECUTOR_STATE_PROCESS), stats), consumers)]


BACKEND = Host()


def is_compilation(name: pl.Expr) -> pl.Expr:
    return name.str.contains(_COMPILATION)


def host_category(*, has_streams: bool) -> pl.Expr:
    """For the kinds of host events. NULL for wrappers, which only wait for what they call."""
    name, op_type = pl.col("name"), pl.col("named_type")
    return (
        pl.when(name.str.contains("^(EagerExecute|EagerLocalExecute|EagerKernelExecute|FunctionRun)"))
        .then(None)
        .when(op_type.str.starts_with("InfeedEnqueue") | (op_type == "MemcpyHToD"))
        .then(pl.lit("host_to_device"))
        .when(name.str.starts_with("ExecutorState::Process") & has_streams)
        .then(pl.lit("kernel_launch"))
        .when(name.str.contains("(?i)^IteratorGetNext") | stat("_ipl_stage_name").is_not_null())
        .then(pl.lit("input_wait"))
        .when(is_compilation(name))
        .then(pl.lit("compile"))
        .otherwise(pl.lit("host_compute"))
    )
