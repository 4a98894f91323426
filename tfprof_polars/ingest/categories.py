"""The step category that an event's time counts towards."""

import polars as pl

from tfprof_polars.ingest.kinds import stat

_COLLECTIVES = "all-reduce|all-gather|all-to-all|ragged-all-to-all|reduce-scatter|collective-(permute|broadcast)"
_COMPILATION = (
    r"^(backend_compile(_and_load)?|CompileToLocalExecutable|XlaCompiler::Compile\w*"
    r"|(Cpu|Gpu|NVPTX|AMDGPU|\w*Tpu)Compiler::(Compile|RunHloPasses|RunBackend)|\w+Client::Compile(AndLoad)?)$"
)
CONTROL_FLOW = ["while", "conditional", "call"]


def is_collective(text: pl.Expr) -> pl.Expr:
    return text.str.contains(f"^({_COLLECTIVES})")


def is_compilation(name: pl.Expr) -> pl.Expr:
    return name.str.contains(_COMPILATION)


def copy_type(name: pl.Expr) -> pl.Expr:
    """`MemcpyHToD` and the like, for each spelling that CUDA, ROCm and TensorFlow 1 tracers use."""
    short = (
        name.str.head(24).str.to_lowercase().str.replace_many(["host", "device", "peer", "2"], ["h", "d", "p", "to"])
    )
    ends = short.str.extract("^(?:memcpy|copy)([hdp]to[hdp])").str.replace_all("p", "d").str.to_uppercase()
    return "Memcpy" + ends.str.replace("TO", "To")


def gpu_category(kernel: pl.Expr) -> pl.Expr:
    copies = {"MemcpyHToD": "host_to_device", "MemcpyDToH": "output", "MemcpyDToD": "device_to_device"}
    return pl.coalesce(
        copy_type(kernel).replace_strict(copies | {"MemcpyHToH": "host_compute"}, default=None),
        pl.when(kernel.str.contains(r"(?i)^(void )?(nccl|rccl|msccl)")).then(pl.lit("collectives")),
        pl.when(kernel.str.starts_with("__amd_rocclr_copyBuffer")).then(pl.lit("device_to_device")),
        pl.lit("device_compute"),
    )


def xla_category(hlo_category: pl.Expr, instruction: pl.Expr) -> pl.Expr:
    """NULL for plain compute. Asynchronous wrappers show a collective only in their name."""
    transfers = {"infeed": "input_wait", "outfeed": "output"}
    transfers |= dict.fromkeys(["host recv", "host recv-done"], "host_to_device")
    transfers |= dict.fromkeys(["host send", "host send-done"], "output")
    return pl.coalesce(
        hlo_category.replace_strict(transfers, default=None),
        pl.when(is_collective(hlo_category) | is_collective(instruction)).then(pl.lit("collectives")),
    )


def host_category(*, has_gpu: bool) -> pl.Expr:
    """For the kinds of host events. NULL for wrappers, which only wait for what they call."""
    name, op_type = pl.col("name"), pl.col("named_type")
    return (
        pl.when(name.str.contains("^(EagerExecute|EagerLocalExecute|EagerKernelExecute|FunctionRun)"))
        .then(None)
        .when(op_type.str.starts_with("InfeedEnqueue") | (op_type == "MemcpyHToD"))
        .then(pl.lit("host_to_device"))
        .when(name.str.starts_with("ExecutorState::Process") & has_gpu)
        .then(pl.lit("kernel_launch"))
        .when(name.str.contains("(?i)^IteratorGetNext") | stat("_ipl_stage_name").is_not_null())
        .then(pl.lit("input_wait"))
        .when(is_compilation(name))
        .then(pl.lit("compile"))
        .otherwise(pl.lit("host_compute"))
    )
