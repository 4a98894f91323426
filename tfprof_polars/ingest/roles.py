"""What each plane and line of an XSpace is for."""

import re
from enum import StrEnum
from typing import NamedTuple

from tfprof_polars.formats.outline import Outline
from tfprof_polars.ingest.vocabulary import Line, Plane, find_line, find_plane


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


class Roles(NamedTuple):
    devices: list[str | None]  # For each plane. The others are for each line.
    names: list[str]
    is_derived: list[bool]
    roles: list[Role]
    groups: list[int]  # One number for the lines of a plane that have the same role.


def find_roles(outline: Outline) -> Roles:
    devices, lines, planes = list(map(_device, outline.plane_names)), outline.lines, outline.line_planes.tolist()
    names = [name or other for name, other in zip(lines.text("name"), lines.text("display_name"), strict=True)]
    is_derived = [source_id & 0xFFFFFFFF in _DERIVED_IDS for source_id in lines.values["source_id"].tolist()]
    roles = list(map(_role, (devices[plane] for plane in planes), names, is_derived))
    numbers: dict[tuple[int, Role], int] = {}
    groups = [numbers.setdefault(group, len(numbers)) for group in zip(planes, roles, strict=True)]
    return Roles(devices, names, is_derived, roles, groups)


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
