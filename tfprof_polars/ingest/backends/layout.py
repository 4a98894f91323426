"""Asks the backends what each plane and line of a recording is."""

import numpy as np
import polars as pl

from tfprof_polars.formats.recording import Recording
from tfprof_polars.ingest.backends import backend_of, backends
from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.ingest.timeline.roles import Layout, Role
from tfprof_polars.ingest.timeline.vocabulary import Stat

_DERIVED_IDS = range(0xDEADBEEF, 0xDEADBEEF + 390)


def lay_out(recording: Recording) -> Layout:
    plane_stats = recording.plane_stats()
    processes = dict(plane_stats.filter(name=Stat.PROCESS_ID.value).select("owner", "int_value").iter_rows())
    devices = list(map(_device, recording.planes["name"]))
    owners = [backend_of(device) if device else None for device in devices]
    ordinals = [device and backend_of(device).ordinal(device) for device in devices]
    planes = recording.planes.with_columns(
        plane_id=np.arange(len(devices), dtype=np.int32),
        device=pl.Series(devices, dtype=pl.String),
        ordinal=pl.Series(ordinals, dtype=pl.Int64),
        is_helper=pl.Series([bool(owner and owner.is_helper) for owner in owners], dtype=pl.Boolean),
        runs=pl.Series([owner and owner.runs.value for owner in owners], dtype=pl.String),
        process=pl.Series([processes.get(plane) for plane in range(len(devices))], dtype=pl.Int64),
    )
    return Layout(planes, _describe_lines(recording.lines, owners), plane_stats)


def _device(plane_name: str) -> str | None:
    return next(filter(None, (backend.device(plane_name) for backend in backends())), None)


def _describe_lines(lines: pl.DataFrame, owners: list[Backend | None]) -> pl.DataFrame:
    """The lines of a plane that have the same role form one `line_group`."""
    planes = lines["plane_id"].to_list()
    are_derived = [source_id & 0xFFFFFFFF in _DERIVED_IDS for source_id in lines["source_id"]]
    roles = [
        owner.role(name, is_derived=is_derived) if (owner := owners[plane]) else Role.OTHER
        for plane, name, is_derived in zip(planes, lines["name"], are_derived, strict=True)
    ]
    numbers: dict[tuple[int, Role], int] = {}
    groups = [numbers.setdefault(group, len(numbers)) for group in zip(planes, roles, strict=True)]
    return lines.with_columns(
        line_id=np.arange(lines.height, dtype=np.int32),
        is_derived=np.array(are_derived, np.bool_),
        role=pl.Series([role.value for role in roles], dtype=pl.String),
        line_group=np.array(groups, np.int64),
    )
