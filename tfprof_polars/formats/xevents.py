"""The events of an XSpace as columns.

Most of what an event says, it says in common with many others. Events that agree in line group, name and *shared*
stats are of one *kind*, so that text is handled once per kind. An event's *own* stats are numbers that vary.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars import limits
from tfprof_polars.arrays import Array, Indices, Longs, as_enum, indices_of, table, unset
from tfprof_polars.formats import wire
from tfprof_polars.formats.wire import Messages, Wire
from tfprof_polars.formats.xspace import XSpace

OCCURRENCES = "num_occurrences"  # XEvent.num_occurrences, delivered like an own stat.
_EVENT = {"key": (1, Wire.INT), "offset": (2, Wire.INT), "duration": (3, Wire.INT), OCCURRENCES: (5, Wire.INT)}


class Sparse(NamedTuple):
    """A number that only some events have. The events ascend."""

    events: Indices
    values: Array

    @classmethod
    def joined(cls, parts: Sequence["Sparse"]) -> "Sparse":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else cls(unset(0), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Projection:
    line_groups: Array  # For each line. Lines of one group lie in one plane.
    shared: Sequence[frozenset[str]]  # For each plane.
    own: Mapping[str, str]  # From a stat's name to the name under which it is delivered.
    real: frozenset[str]  # The own stats that are delivered as doubles; the others count only if they are integers.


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


def read_events(space: XSpace, projection: Projection) -> RawEvents:
    if wire.IS_COMPILED:
        from tfprof_polars.formats.xevents_scanned import scan_events

        return scan_events(space, projection)
    return _read_one_by_one(space, projection)


def read_event_stats(space: XSpace) -> Iterator[pl.DataFrame]:
    """Every stat of every event, in batches of bounded size. The owner is the event's position in the file."""
    line_planes = space.lines["plane_id"].to_numpy()
    first, names = 0, as_enum(space.stat_names["name"])
    for events, lines in space.line_messages.repeated_in_batches(4):
        stats = space.resolve(events.stats(4, with_bytes=True), line_planes[lines], names)
        yield stats.replace_column(0, stats["owner"] + first)
        first += len(events)


def describe_kinds(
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
    events, lines = space.line_messages.repeated(4, limits.EVENTS, "events")
    columns = events.read(_EVENT, oneof=("offset", OCCURRENCES))
    kinds, stats = describe_kinds(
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
