"""The tables that mirror what a file holds."""

from tfprof_polars.model.columns import (
    DEVICE,
    DURATION,
    EVENT_ID,
    EVENT_NAME,
    EVENT_TYPE,
    EVENT_TYPE_ID,
    IS_INTERNAL,
    LINE_ID,
    PLANE_ID,
    SOURCE_ID,
    STEP_ID,
    flag,
    integer,
    profile_table,
    stats_table,
    text,
)

TABLES = {
    "planes": profile_table(
        "A plane: the host, a device, or metadata. In RunMetadata, a device.",
        plane_id=PLANE_ID,
        name=text("The plane's name."),
        device=DEVICE,
        source_id=SOURCE_ID,
    ),
    "lines": profile_table(
        "A thread or stream.",
        plane_id=PLANE_ID,
        line_id=LINE_ID,
        name=text("The line's name."),
        is_derived=flag("Whether its events were computed from other lines, so that counting them doubles time."),
        source_id=SOURCE_ID,
    ),
    "event_types": profile_table(
        "An entry of a plane's event metadata.",
        event_type_id=EVENT_TYPE_ID,
        plane_id=PLANE_ID,
        name=EVENT_NAME,
        display_name=text("The short name that trace viewers show."),
        type=EVENT_TYPE,
        is_internal=IS_INTERNAL,
    ),
    "events": profile_table(
        "Every event in the file, and no others.",
        event_id=EVENT_ID,
        event_type_id=EVENT_TYPE_ID,
        plane_id=PLANE_ID,
        line_id=LINE_ID,
        name=EVENT_NAME,
        type=EVENT_TYPE,
        is_internal=IS_INTERNAL,
        start_ps=integer("The start, from the profile's origin; NULL for an aggregated event."),
        duration_ps=DURATION,
        self_ps=integer("The duration, less the time inside child events."),
        depth=integer("How many events of its line contain it."),
        parent_id=integer("The innermost event of its line that contains it."),
        step_id=STEP_ID,
        occurrences=integer("1, or the count of an aggregated event."),
    ),
    "event_stats": stats_table("A stat on an event.", event_id=EVENT_ID),
    "event_type_stats": stats_table(
        "A stat on event metadata; it holds for all its events.", event_type_id=EVENT_TYPE_ID
    ),
    "plane_stats": stats_table("A stat on a plane.", plane_id=PLANE_ID),
}
