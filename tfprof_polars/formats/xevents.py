"""The events of an XSpace as columns, in the form that projection.py describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tfprof_polars import limits
from tfprof_polars.arrays import Array, Indices, Longs
from tfprof_polars.formats.outline import LINE_EVENTS
from tfprof_polars.formats.projection import OCCURRENCES, Projection, Sparse
from tfprof_polars.formats.wire import Messages, Wire
from tfprof_polars.formats.xspace import StatNames, XSpace
from tfprof_polars.series import indices_of, table

if TYPE_CHECKING:
    from tfprof_polars.formats.scan import Scan

_EVENT = {"key": (1, Wire.INT), "offset": (2, Wire.INT), "duration": (3, Wire.INT), OCCURRENCES: (5, Wire.INT)}


@dataclass
class RawEvents:
    line_sizes: Longs
    kind: Indices
    offset_ps: Longs
    duration_ps: Longs
    own: dict[str, list[Sparse]]  # In consecutive parts, which are joined only if needed.
    kinds: pl.DataFrame  # line_group, event_type_id
    kind_stats: pl.DataFrame  # As XSpace.resolve gives them; the owner is a kind.
    has_invalid_text: bool


def read_events(space: XSpace, projection: Projection, scan: "Scan | None") -> RawEvents:
    """`scan` is the compiled scanner's, if there is one."""
    if scan is None:
        return _read_one_by_one(space, projection)
    found = scan.finish()
    kinds, kind_stats = _describe_kinds(space, projection, found.groups, found.metadata_ids, found.kind_messages)
    return RawEvents(
        scan.line_sizes, scan.kind, scan.offset, scan.duration, found.own, kinds, kind_stats, found.has_invalid_text
    )


def read_event_stats(
    space: XSpace, names: StatNames | None = None, event_at: Indices | None = None
) -> Iterator[pl.DataFrame]:
    """Every stat of every event, in batches of bounded size.

    The owner is the event's position in the file, or what `event_at` holds there.
    """
    line_planes, first = space.lines["plane_id"].to_numpy(), 0
    for events, lines in space.line_messages.repeated_in_batches(LINE_EVENTS):
        stats, last = events.stats(4, with_bytes=True), first + len(events)
        ids = np.arange(first, last) if event_at is None else event_at[first:last].astype(np.int64)
        owners = ids.take(stats.owners)
        yield space.resolve(stats, line_planes[lines], names).replace_column(0, pl.Series("owner", owners))
        first = last


def _describe_kinds(
    space: XSpace, projection: Projection, groups: Array, keys: Longs, events: Messages
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`RawEvents.kinds` and `kind_stats`, from an XEvent message for each kind."""
    group_planes = np.zeros(projection.line_groups.max(initial=0) + 1, np.int32)
    group_planes[projection.line_groups] = space.lines["plane_id"].to_numpy()
    planes = group_planes[groups]
    kinds = table(line_group=groups, event_type_id=space.find_event_types(planes, keys))
    return kinds, space.resolve(events.stats(4, with_bytes=False), planes)


def own_stats(stats: pl.DataFrame, projection: Projection) -> dict[str, Sparse]:
    """The own stats among long rows whose owners are events."""
    named = stats.with_columns(pl.col("name").replace_strict(projection.own, default=None)).drop_nulls("name")
    own = {}
    for (name,), part in named.group_by("name"):
        value = pl.coalesce("double_value", "int_value") if name in projection.real else pl.col("int_value")
        rows = part.select("owner", value=value).drop_nulls().unique("owner", keep="last").sort("owner")
        if rows.height:
            own[name] = Sparse(indices_of(rows["owner"]), rows["value"].to_numpy())
    return own


def _read_one_by_one(space: XSpace, projection: Projection) -> RawEvents:
    """The plain way, in which every event is a kind of its own."""
    events, lines = space.line_messages.repeated(LINE_EVENTS, limits.EVENTS, "events")
    columns = events.read(_EVENT, oneof=("offset", OCCURRENCES))
    kinds, stats = _describe_kinds(
        space, projection, projection.line_groups[lines], columns["key"].fill_null(0).to_numpy(), events
    )
    own = own_stats(stats, projection)
    if (counted := columns[OCCURRENCES].is_not_null()).any():
        own[OCCURRENCES] = Sparse(indices_of(counted.arg_true()), columns[OCCURRENCES].drop_nulls().to_numpy())
    planes = space.lines["plane_id"].to_numpy()[lines][stats["owner"].to_numpy()]
    is_shared = [name in projection.shared[plane] for name, plane in zip(stats["name"], planes, strict=True)]
    return RawEvents(
        line_sizes=np.bincount(lines, minlength=space.lines.height),
        kind=np.arange(len(events), dtype=np.int32),
        offset_ps=columns["offset"].fill_null(0).to_numpy(writable=True),
        duration_ps=columns["duration"].fill_null(0).to_numpy(writable=True),
        own={name: [whole] for name, whole in own.items()},
        kinds=kinds,
        kind_stats=stats.filter(pl.Series(is_shared, dtype=pl.Boolean)),
        has_invalid_text=bool(stats["str_value"].str.contains("\ufffd").any()),
    )
