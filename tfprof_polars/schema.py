"""The stored tables: their columns, types and meaning. The views describe themselves, in sql/."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from tfprof_polars.series import is_coded, repeated, table

FORMAT_VERSION = 1

# In order of precedence: an instant of a step goes to the first that is under way.
STEP_CATEGORIES = (
    "device_compute",
    "output",
    "device_to_device",
    "input_wait",
    "collectives",
    "compile",
    "kernel_launch",
    "host_to_device",
    "host_compute",
    "other",
)


class Column(NamedTuple):
    dtype: pl.DataType
    description: str


@dataclass(frozen=True)
class Table:
    description: str
    columns: dict[str, Column]

    @cached_property
    def dtypes(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self.columns.items()})

    @cached_property
    def empty(self) -> pl.DataFrame:
        return self.dtypes.to_frame()


def _int(description: str) -> Column:
    return Column(pl.Int64(), description)


def _real(description: str) -> Column:
    return Column(pl.Float64(), description)


def _text(description: str) -> Column:
    return Column(pl.String(), description)


def _flag(description: str) -> Column:
    return Column(pl.Boolean(), description)


_PROFILE_ID = _text("A hash of the profile's canonical path or URL.")
_RUN = _text("The capture's name, as TensorBoard shows it.")
_HOST = _text("The host, named after its file.")
_PLANE_ID = _int("The plane's position in the file.")
_LINE_ID = _int("The line's position in the file, counted across planes.")
_EVENT_ID = _int("The event's number in its profile: by line, then by start.")
_EVENT_TYPE_ID = _int("The event metadata's position in the file, counted across planes.")
_STEP_ID = _int("The step's position in its profile, from 0; NULL outside steps.")
_START = _int("The start, from the profile's origin.")
_DURATION = _int("The time from start to end.")
_SOURCE_ID = _text("The id in the file, which may repeat.")
_EVENT_NAME = _text("The event's name, without any `#key=value#` suffix.")
_EVENT_TYPE = _text("The known host event, or `TfOpRun` or `Iterator` for an op; else NULL.")
_IS_INTERNAL = _flag("Whether trace viewers hide it.")
_SIDE = _text("`device` for what an accelerator or XLA ran, else `host`. Nothing adds across sides.")
_DEVICE = _text("`GPU:0`, `TPU:3`, `CPU:0` (XLA on the CPU) or `host`.")
_MODULE_ID = _text("The XLA program id, in decimal.")
_OP_NAME = _text("The HLO instruction, else the framework op, else the kernel.")
_OP_TYPE = _text("The framework op's type, else the HLO category.")
_FRAMEWORK_OP = _text("The TensorFlow or JAX op, with its name scopes.")
_CATEGORY = _text("One of " + ", ".join(f"`{category}`" for category in STEP_CATEGORIES) + ".")


def _table(description: str, /, **columns: Column) -> Table:
    return Table(description, {"profile_id": _PROFILE_ID, "run": _RUN, "host": _HOST, **columns})


def _stats(description: str, **key: Column) -> Table:
    values = {
        "name": _text("The stat's name."),
        "int_value": _int("An integer. An unsigned one keeps its bit pattern, so it may read as negative."),
        "double_value": _real("A floating-point value."),
        "str_value": _text("Text, with references resolved."),
        "bytes_value": Column(pl.Binary(), "Bytes, such as an HLO module."),
        "is_internal": _IS_INTERNAL,
    }
    return Table(description, {"profile_id": _PROFILE_ID, **key, **values})


TABLES = {
    "profiles": _table(
        "One host's capture.",
        path=_text("The canonical path or URL of its file, or of the folder of its RunMetadata files."),
        run_path=_text("The canonical path or URL that identifies its run."),
        format=_text("`xspace` or `run_metadata`."),
        started_at=Column(pl.Datetime("us"), "The profile's origin in UTC, where the file has it."),
        duration_ps=_int("From the first event's start to the last one's end."),
        device_type=_text("The accelerator's model, as far as the file tells it."),
        device_count=_int("The accelerators in the file, idle ones too."),
        framework_versions=_text("Such as `jax 0.10.2, jaxlib 0.10.2`, where the file has them."),
        is_salvaged=_flag("Whether the file was cut short and only its whole planes were read."),
        fingerprint=_text("Changes when the file does."),
    ),
    "planes": _table(
        "A plane: the host, a device, or metadata. In RunMetadata, a device.",
        plane_id=_PLANE_ID,
        name=_text("The plane's name."),
        device=_DEVICE,
        source_id=_SOURCE_ID,
    ),
    "lines": _table(
        "A thread or stream.",
        plane_id=_PLANE_ID,
        line_id=_LINE_ID,
        name=_text("The line's name."),
        is_derived=_flag("Whether its events were computed from other lines, so that counting them doubles time."),
        source_id=_SOURCE_ID,
    ),
    "event_types": _table(
        "An entry of a plane's event metadata.",
        event_type_id=_EVENT_TYPE_ID,
        plane_id=_PLANE_ID,
        name=_EVENT_NAME,
        display_name=_text("The short name that trace viewers show."),
        type=_EVENT_TYPE,
        is_internal=_IS_INTERNAL,
    ),
    "events": _table(
        "Every event in the file, and no others.",
        event_id=_EVENT_ID,
        event_type_id=_EVENT_TYPE_ID,
        plane_id=_PLANE_ID,
        line_id=_LINE_ID,
        name=_EVENT_NAME,
        type=_EVENT_TYPE,
        is_internal=_IS_INTERNAL,
        start_ps=_int("The start, from the profile's origin; NULL for an aggregated event."),
        duration_ps=_DURATION,
        self_ps=_int("The duration, less the time inside child events."),
        depth=_int("How many events of its line contain it."),
        parent_id=_int("The innermost event of its line that contains it."),
        step_id=_STEP_ID,
        occurrences=_int("1, or the count of an aggregated event."),
    ),
    "event_stats": _stats("A stat on an event.", event_id=_EVENT_ID),
    "event_type_stats": _stats("A stat on event metadata; it holds for all its events.", event_type_id=_EVENT_TYPE_ID),
    "plane_stats": _stats("A stat on a plane.", plane_id=_PLANE_ID),
    "ops": _table(
        "An event in which an op ran, its time counted once. A GPU op has a row for each kernel or copy.",
        event_id=_EVENT_ID,
        line_id=_LINE_ID,
        side=_SIDE,
        device=_DEVICE,
        hlo_module=_text("The XLA module's name."),
        hlo_module_id=_MODULE_ID,
        name=_OP_NAME,
        op_type=_OP_TYPE,
        hlo_category=_text("XLA's class of the instruction, such as `loop fusion`."),
        framework_op=_FRAMEWORK_OP,
        scope=_text("The framework op's name scopes, without wrappers such as `jit(f)` and `jvp(...)`."),
        source_file=_text("The file of the program that made the op."),
        source_line=_int("The line in that file."),
        category=_text("The step category that its time counts towards."),
        is_eager=_flag("Whether TensorFlow ran it eagerly."),
        step_id=_STEP_ID,
        start_ps=_START,
        duration_ps=_DURATION,
        self_ps=_int("The duration, less the time inside other ops."),
        occurrences=_int("Executions: 1, but 0 on the later kernels of one execution; an aggregated event's count."),
        min_time_ps=_int("The time of the whole execution, on its first row; for an aggregated event the shortest."),
        flops=_int("Floating-point operations, where the file has a count."),
        bytes_accessed=_int("Bytes read and written, where the file has a count."),
        memory_bytes=_int("Bytes that it asked an allocator for, where allocations were recorded."),
        kernel=_text("The name of the GPU kernel or copy."),
        grid=_text("The kernel's grid, as `x,y,z`."),
        block=_text("The kernel's block, as `x,y,z`."),
        registers=_int("Registers per thread."),
        shared_bytes=_int("Static and dynamic shared memory per block."),
        occupancy_percent=_real("The kernel's theoretical occupancy."),
        uses_tensor_cores=_flag("Whether the kernel's name shows tensor or matrix cores; NULL if it cannot tell."),
        copied_bytes=_int("The size of a GPU copy."),
        launch_id=_int("The host event that launched the kernel or copy."),
        launch_delay_ps=_int("From the start of that launch to the start on the GPU."),
    ),
    "op_traffic": _table(
        "The bytes that one execution of a TPU op moves in one memory.",
        device=_DEVICE,
        hlo_module_id=_MODULE_ID,
        name=_OP_NAME,
        resource=_text("`HBM`, `CMEM Read`, `CMEM Write`, `VMEM Read` or `VMEM Write`."),
        bytes=_int("Bytes per execution."),
    ),
    "async_collectives": _table(
        "An XLA collective in flight, from its `-start` op to the end of its `-done` op.",
        device=_DEVICE,
        name=_OP_NAME,
        step_id=_STEP_ID,
        start_ps=_START,
        duration_ps=_DURATION,
    ),
    "steps": _table(
        "A step of a profile.",
        step_id=_STEP_ID,
        step_num=_int("The program's own number for it."),
        name=_text("The marker's name and number, or what an inferred step repeats."),
        source=_text("`marker` or `inferred`."),
        start_ps=_START,
        duration_ps=_DURATION,
        is_complete=_flag("False where the capture's start or end cuts it."),
    ),
    "step_breakdown": _table(
        "A category in a step, the profile's devices pooled. A step's rows add up to its duration.",
        step_id=_STEP_ID,
        category=_CATEGORY,
        time_ps=_int("The time in this category."),
    ),
    "device_step_breakdown": _table(
        "A category in a step on one device. A device's rows add up to the step's duration.",
        step_id=_STEP_ID,
        device=_DEVICE,
        category=_CATEGORY,
        time_ps=_int("The time in this category."),
    ),
    "input_stage_steps": _table(
        "A stage of a tf.data pipeline during one step.",
        step_id=_STEP_ID,
        stage=_text("The iterator's full name."),
        parent=_text("The stage that consumes its output."),
        calls=_int("Elements asked of it."),
        work_ps=_int("Its own work on all threads, its map function included."),
        wait_ps=_int("The time for which the program waited on this stage and on none of its inputs."),
    ),
    "memory_events": _table(
        "An allocation or deallocation, with its allocator's state after it.",
        event_id=_EVENT_ID,
        step_id=_STEP_ID,
        start_ps=_START,
        allocator=_text("The allocator's name, or a TPU's number."),
        is_allocation=_flag("False for a deallocation."),
        address=_int("The block's address."),
        requested_bytes=_int("The bytes asked for."),
        allocation_bytes=_int("The block's size."),
        used_bytes=_int("Bytes allocated and reserved."),
        available_bytes=_int("Bytes still free."),
        lifetime_peak_bytes=_int("The allocator's greatest use since the program began."),
        fragmentation=_real("The share of free memory that is not in the largest free block."),
        framework_op=_FRAMEWORK_OP,
        region=_text("What the block is for, such as `output` or `temp`."),
        shape=_text("The tensor's shape."),
    ),
    "function_calls": _table(
        "A call of a `tf.function`, or an XLA compilation.",
        event_id=_EVENT_ID,
        step_id=_STEP_ID,
        name=_text("The function, or the compiler's event."),
        kind=_text("`call`, `trace` (a call that traced the function) or `compile`."),
        start_ps=_START,
        duration_ps=_DURATION,
    ),
    "node_records": _table(
        "A RunMetadata record as StatsCalculator takes it. The columns are named as in `ops`.",
        event_id=_EVENT_ID,
        step_id=_STEP_ID,
        side=_text("Always NULL, since StatsCalculator pools all records."),
        hlo_module_id=_text("Always NULL."),
        name=_text("The node, with ` [Kernel]` or ` [MemCpy]` for GPU work."),
        op_type=_text("The node's type, or `<>`."),
        run_order=_int("The record's position in its run, from 1."),
        start_ps=_int("The start, from the first record of its run."),
        self_ps=_int("The record's elapsed time."),
        occurrences=_int("Always 1."),
        memory_bytes=_int("The bytes allocated."),
    ),
    "graph_nodes": _table(
        "A node of a RunMetadata profile or of its GraphDef, as tfprof's advisor sees it.",
        name=_text("The node's name."),
        op_type=_OP_TYPE,
        placement=_text("The full name of the device that executed it."),
        data_format=_text("Its `data_format` attribute."),
        cpu_ps=_int("Its executor's time, averaged over the runs in which it ran."),
        accelerator_ps=_int("Its kernels' time, averaged likewise."),
        last_start_ps=_int("Its start in its last run."),
        last_end_ps=_int("Its end in its last run."),
        last_accelerator_ps=_int("Its kernels' time in its last run."),
    ),
    "diagnostics": _table(
        "A problem of the capture or of its import.",
        code=_text("A stable name for the kind of problem."),
        severity=_text("`info`, `warning` or `error`."),
        message=_text("What happened, and what to do."),
    ),
    "labels": _table("A user's label on a profile's run.", key=_text("Its name."), value=_text("Its value.")),
    "failures": _table("A file that could not be read.", path=_text("Its path or URL."), message=_text("The cause.")),
}
# The views that an export stores, one file per profile.
SUMMARY_VIEWS = (
    *("op_metrics", "op_totals", "framework_op_metrics", "op_type_metrics", "kernel_metrics", "device_utilization"),
    *("step_summary", "category_summary", "input_ops", "input_time_breakdown", "input_stages", "input_analysis"),
    *("node_type_summary", "memory_peaks", "function_summary", "advice"),
)

LONG_TABLES = ("event_stats", "events", "ops", "memory_events")  # As a rule, the longest first.

# The columns of sql/_op_sums.sql.
_PER_EVENT = ("event_id", "step_id", "memory_bytes", "launch_id", "launch_delay_ps")
OP_SUMS = pl.Schema(
    {name: dtype for name, dtype in TABLES["ops"].dtypes.items() if name not in _PER_EVENT}
    | dict.fromkeys(["end_ps", "last_start_ps", "launches"], pl.Int64())
)


def conform(frame: pl.DataFrame, dtypes: pl.Schema, keeps_codes: bool = False, /, **constants: str) -> pl.DataFrame:
    """The frame with exactly these columns and types. A column that it lacks is one of `constants`, or NULL.

    With `keeps_codes`, text may stay or become Enum or Categorical.
    """
    present = {column.name: column for column in frame.get_columns()}

    def column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in present:
            value = constants.get(name)
            return repeated(value, pl.Enum([value]) if keeps_codes and value is not None else dtype, frame.height)
        return present[name] if keeps_codes and is_coded(present[name].dtype) else present[name].cast(dtype)

    return table(**{name: column(name, dtype) for name, dtype in dtypes.items()})
