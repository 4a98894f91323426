"""What each plane and line of an XSpace is for."""

import re
from enum import StrEnum
from functools import cache

import polars as pl

from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest.vocabulary import Line, Plane, Stat, find_line, find_plane


class Role(StrEnum):
    HOST = "host"
    GPU = "gpu"  # A stream of kernels and copies.
    TPU_OPS = "tpu_ops"
    TPU_ASYNC = "tpu_async"
    TPU_MODULES = "tpu_modules"
    TPU_OTHER = "tpu_other"
    DEVICE_STEPS = "device_steps"
    OTHER = "other"


_HOST_PLANES = (Plane.HOST, Plane.CUPTI, Plane.PYTHON_TRACER)
_DERIVED_IDS = range(0xDEADBEEF, 0xDEADBEEF + 390)
_TPU_ROLES = {
    Line.XLA_OPS: Role.TPU_OPS,
    Line.SPARSE_CORE_OPS: Role.TPU_OPS,
    Line.ASYNC_XLA_OPS: Role.TPU_ASYNC,
    Line.XLA_MODULES: Role.TPU_MODULES,
    Line.SPARSE_CORE_MODULES: Role.TPU_MODULES,
    Line.COUNTERS: Role.OTHER,
}


@cache
def on(*roles: Role) -> pl.Expr:
    return pl.col("role").is_in([role.value for role in roles])


def plane_stat(plane_stats: pl.DataFrame, name: str, column: str = "int_value") -> pl.Series:
    return plane_stats.filter(name=str(name))[column].drop_nulls()


def describe_planes(space: XSpace, plane_stats: pl.DataFrame) -> pl.DataFrame:
    names = space.planes["name"].to_list()
    processes = dict(plane_stats.filter(name=Stat.PROCESS_ID.value).select("owner", "int_value").iter_rows())
    return space.planes.with_columns(
        plane_id=pl.row_index().cast(pl.Int32),
        device=pl.Series([_device(name) for name in names], dtype=pl.String),
        process=pl.Series([processes.get(plane) for plane in range(len(names))], dtype=pl.Int64),
    )


def describe_lines(space: XSpace, planes: pl.DataFrame) -> pl.DataFrame:
    lines = space.lines.with_columns(
        line_id=pl.row_index().cast(pl.Int32),
        name=pl.when(pl.col("name") != "").then("name").otherwise("display_name"),
        is_derived=(pl.col("source_id") & 0xFFFFFFFF).is_between(_DERIVED_IDS[0], _DERIVED_IDS[-1]),
    )
    devices = planes["device"].gather(lines["plane_id"])
    roles = [_role(*line).value for line in zip(devices, lines["name"], lines["is_derived"], strict=True)]
    return lines.with_columns(role=pl.Series(roles, dtype=pl.String)).with_columns(
        line_group=pl.struct("plane_id", "role").rank("dense").cast(pl.Int64) - 1
    )


def _device(plane_name: str) -> str | None:
    plane = find_plane(plane_name)
    if plane in _HOST_PLANES:
        return "host"
    if plane in (Plane.GPU, Plane.TPU) and (match := re.search(r"[GT]PU:\d+( SparseCore \d+)?", plane_name)):
        return match[0]
    return None


def _role(device: str | None, name: str, is_derived: bool) -> Role:
    line = find_line(name)
    if device is None:
        return Role.OTHER
    if device == "host":
        return Role.OTHER if is_derived else Role.HOST
    if line in (Line.STEPS, Line.SPARSE_CORE_STEPS):
        return Role.DEVICE_STEPS
    if device.startswith("GPU"):
        return Role.OTHER if is_derived or line else Role.GPU
    return _TPU_ROLES.get(line, Role.TPU_OTHER) if line else Role.TPU_OTHER
