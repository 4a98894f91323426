"""The TensorCores of TPUs. Their planes state their own peaks."""

import re
from collections.abc import Mapping
from typing import ClassVar

import polars as pl

from tfprof_polars.columns.arrays import Indices
from tfprof_polars.ingest.backends import xla
from tfprof_polars.ingest.backends.base import UNNAMED, Backend
from tfprof_polars.ingest.backends.collectives import is_between_slices, kind_between_slices
from tfprof_polars.ingest.backends.xla import unsigned_text
from tfprof_polars.ingest.timeline.kinds import meta, named, stat
from tfprof_polars.ingest.timeline.links import Ends, keyed, keyed_by_stats
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.timeline.vocabulary import HostEvent, Line, Plane, Stat, find_line, find_plane

_ROLES = {
    Line.STEPS: Role.DEVICE_STEPS,
    Line.SPARSE_CORE_STEPS: Role.DEVICE_STEPS,
    Line.XLA_OPS: Role.CORE_OPS,
    Line.SPARSE_CORE_OPS: Role.CORE_OPS,
    Line.ASYNC_XLA_OPS: Role.ASYNC_OPS,
    Line.XLA_MODULES: Role.MODULES,
    Line.SPARSE_CORE_MODULES: Role.MODULES,
    Line.COUNTERS: Role.OTHER,
}
_REQUESTS = (
    r"^((RunProgram|HostCallback|Transfer(H2D|PreprocessedH2D|D2H)|OnDeviceSendRecvLocal)Request"
    r"|OnDevice(Send|Recv)Request(Multi)?|CustomWait|PjrtAsyncWait)$"
)


class Tpu(Backend):
    device_names = "^TPU:"
    runs = Runs.ON_CORE
    memory_peaks: ClassVar[Mapping[str, str]] = {
        "peak_cmem_rd_bw_gigabytes_per_second": "CMEM Read",
        "peak_cmem_wr_bw_gigabytes_per_second": "CMEM Write",
        "peak_vmem_rd_bw_gigabytes_per_second": "VMEM Read",
        "peak_vmem_wr_bw_gigabytes_per_second": "VMEM Write",
    }

    def device(self, plane_name: str) -> str | None:
        match = re.search(r"TPU:\d+", plane_name)
        return match[0] if match and find_plane(plane_name) is Plane.TPU else None

    def ordinal(self, device: str) -> int | None:
        match = re.fullmatch(r"TPU:(\d{1,9})", device)
        return int(match[1]) if match else None

    def role(self, line_name: str, *, is_derived: bool) -> Role:
        line = find_line(line_name)
        return _ROLES.get(line, Role.CORE_DETAIL) if line else Role.CORE_DETAIL

    def ops(self, kinds: pl.DataFrame) -> pl.DataFrame:
        def cost(name: Stat) -> pl.Expr:
            """A custom call adds its own count to that of its metadata."""
            is_added = (meta(Stat.HLO_CATEGORY) == "custom-call") & stat(name).is_not_null()
            return pl.when(is_added).then(meta(name).fill_null(0) + stat(name)).otherwise(meta(name))

        short_name = xla.instruction_name(pl.col("name")).replace("", None)
        return kinds.filter(on(Role.CORE_OPS), backend=self.name).select(
            "kind",
            "device",
            side=pl.lit("device"),
            instruction=pl.coalesce("display_name", short_name, pl.lit(UNNAMED)),
            hlo_module_id=unsigned_text(meta(Stat.PROGRAM_ID)),
            hlo_module=unsigned_text(meta(Stat.PROGRAM_ID)).replace_strict(_module_names(kinds), default=None),
            trusts_provenance=True,
            category=pl.when(is_between_slices(pl.col("name"))).then(pl.lit("collectives")),
            collective_kind=kind_between_slices(pl.col("name")),
            hlo_category=meta(Stat.HLO_CATEGORY),
            provenance=meta(Stat.TF_OP),
            source_file=meta(Stat.SOURCE).str.replace(r":\d+$", ""),
            source_line=meta(Stat.SOURCE).str.extract(r":(\d+)$").cast(pl.Int64, strict=False),
            flops=cost(Stat.FLOPS),
            bytes_accessed=cost(Stat.BYTES_ACCESSED),
        )

    def links(self, timeline: Timeline) -> list[tuple[Ends, Ends]]:
        """The runtime's requests follow from their enqueueing, and a core's programs from theirs."""
        pairs, stats = [], (Stat.REQUEST_ID, Stat.QUEUE_ADDR)
        if len((requests := keyed_by_stats(timeline, pl.col("name").str.contains(_REQUESTS), stats)).events):
            pairs.append((keyed_by_stats(timeline, named(HostEvent.ENQUEUE_REQUEST_LOCKED), stats), requests))
        if len(producers := timeline.select(named(HostEvent.DO_ENQUEUE_PROGRAM))):
            consumers = timeline.select(named(HostEvent.COMPLETE_CALLBACKS) | on(Role.MODULES))
            pairs.append((_keyed_by_run(timeline, producers), _keyed_by_run(timeline, consumers)))
        return pairs


BACKEND = Tpu()


def _module_names(kinds: pl.DataFrame) -> dict[str, str]:
    parts = kinds.filter(on(Role.MODULES))["name"].str.extract_groups(r"^(.*)\((\d+)\)$").struct.unnest()
    return {program: module for module, program in parts.drop_nulls().iter_rows()}


def _keyed_by_run(timeline: Timeline, events: Indices) -> Ends:
    """A TPU keeps only the low 27 bits of a run id."""
    core = pl.coalesce(stat(Stat.DEVICE_ORDINAL), "ordinal")
    queue = pl.struct(core, stat(Stat.QUEUE_ID).fill_null(0), stat(Stat.CORE_TYPE).fill_null(0)).rank("dense")
    run, is_known = timeline.lookup(Stat.RUN_ID, events)
    key = timeline.of_kinds(queue.cast(pl.Int64), events).to_numpy() << 27 | run & (1 << 27) - 1
    return keyed(events[is_known], key[is_known])
