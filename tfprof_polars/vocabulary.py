"""The names that XPlane recorders use for planes, lines, events and stats, in their old and new spellings.

Each enum's value is today's spelling, so `HostEvent.FUNCTION_RUN.value` is the look-up from type to name.
"""

from tfprof_polars.ingest.timeline.op_names import find_op_event
from tfprof_polars.ingest.timeline.vocabulary import (
    HostEvent,
    Line,
    Plane,
    Stat,
    find_host_event,
    find_line,
    find_plane,
    find_stat,
    is_internal,
)

__all__ = [
    "HostEvent",
    "Line",
    "Plane",
    "Stat",
    "find_host_event",
    "find_line",
    "find_op_event",
    "find_plane",
    "find_stat",
    "is_internal",
]
