"""The row of `profiles`: when the capture was recorded, and on what."""

from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.arrays import where
from tfprof_polars.columns.series import distinct_texts, is_one_of, positions
from tfprof_polars.ingest.backends import backend_of, backends
from tfprof_polars.ingest.frameworks import frameworks
from tfprof_polars.ingest.frameworks.base import HostActivity
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.trace import Trace

_FRAMEWORKS = ("jax", "jaxlib", "tensorflow", "tf", "libtpu")


def _profiles(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    timeline = trace.timeline
    owners = map(backend_of, filter(None, distinct_texts(timeline.planes["device"])))
    texts = {name: text for name, text in timeline.plane_stats["name", "str_value"].rows() if text is not None}
    models = [texts.get("device_type_string"), texts.get("gpu_device_name")]
    models += [backend.model(trace.layout) for backend in backends()]
    versions = [f"{name} {texts[f'{name}_version']}" for name in _FRAMEWORKS if f"{name}_version" in texts]
    yield pl.DataFrame(
        {
            "started_at": pl.Series([timeline.started_at], dtype=pl.Datetime("us")),
            "duration_ps": [timeline.length],
            "device_type": [next(filter(None, models), None)],
            "device_count": [sum(owner.is_accelerator and not owner.is_helper for owner in owners)],
            "framework_versions": [", ".join(versions) or None],
            "framework": [trace.host.framework and trace.host.framework.name],
            "is_salvaged": [any(note.code == "salvaged" for note in trace.notes)],
            "rank": [_of_job(trace, "rank")],
            "world_size": [_of_job(trace, "world_size")],
            "after_steps_ps": [trace.aftermath.time_ps if trace.aftermath else 0],
            "clock_ms": [trace.note and trace.note.clock_ms],
            "recorded_with": [trace.note and trace.note.settings],
            "features": [", ".join(_features(trace)) or None],
        }
    )


def _features(trace: Trace) -> list[str]:
    host = trace.host
    names = distinct_texts(trace.timeline.kinds["name"][positions(where(host.activity != HostActivity.NOTHING))])
    found = {"loader"} if (host.activity == HostActivity.INPUT).any() else set()
    for framework in frameworks():
        if framework.name and is_one_of(trace.spans.kinds["framework"], framework.name).any():
            found |= framework.features(names, trace.spans.kinds)
    return sorted(found)


def _of_job(trace: Trace, name: str) -> int | None:
    """A file that merges several ranks is none of them."""
    return None if trace.timeline.has_ranks else next(iter(trace.layout.plane_stat(name)), None)


BUILDERS: dict[str, Builder] = {"profiles": _profiles}
