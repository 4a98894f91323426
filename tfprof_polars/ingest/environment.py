"""The row of `profiles` for an XSpace: when it was recorded, and on what."""

import numpy as np
import polars as pl

from tfprof_polars.ingest import clock
from tfprof_polars.ingest.layout import plane_stat
from tfprof_polars.ingest.timeline import Timeline
from tfprof_polars.ingest.vocabulary import Stat

_BLOCK = 1 << 16  # Small enough to stay in the cache.
_FRAMEWORKS = ("jax", "jaxlib", "tensorflow", "tf", "libtpu")


def describe_capture(timeline: Timeline) -> pl.DataFrame:
    stats = timeline.plane_stats
    accelerators = timeline.planes["device"].unique().str.contains(r"^[GT]PU:\d+$").sum()
    texts = dict(stats.select("name", "str_value").drop_nulls().iter_rows())
    versions = [f"{name} {texts[f'{name}_version']}" for name in _FRAMEWORKS if f"{name}_version" in texts]
    origin_us = timeline.origin_ns // 1000 if timeline.origin_ns and timeline.origin_ns > 0 else None
    return pl.DataFrame(
        {
            "format": ["xspace"],
            "started_at": pl.Series([origin_us], dtype=pl.Int64).cast(pl.Datetime("us")),
            "duration_ps": [_duration(timeline)],
            "device_type": [texts.get("device_type_string") or texts.get("gpu_device_name") or _gpu(stats, texts)],
            "device_count": [accelerators],
            "framework_versions": [", ".join(versions) or None],
        }
    )


def _gpu(stats: pl.DataFrame, texts: dict[str, str]) -> str | None:
    major, minor = (plane_stat(stats, name) for name in (Stat.COMPUTE_CAP_MAJOR, Stat.COMPUTE_CAP_MINOR))
    if not len(major):
        return None
    vendor = "AMD" if texts.get("device_vendor") == "AMD" else "NVIDIA"
    return f"{vendor} GPU, capability {major[0]}.{minor[0] if len(minor) else 0}"


def _duration(timeline: Timeline) -> int | None:
    start, duration = timeline.start, timeline.duration
    if not timeline.are_all_placed:
        is_placed = timeline.flaws & clock.NO_START == 0
        start, duration = start[is_placed], duration[is_placed]
    ends = [np.max(start[at : at + _BLOCK] + duration[at : at + _BLOCK]) for at in range(0, len(start), _BLOCK)]
    return int(max(ends) - start.min()) if ends else None
