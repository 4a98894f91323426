"""The events of an XSpace as columns, in the form that projection.py describes."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Longs
from tfprof_polars.columns.series import indices_of, table
from tfprof_polars.formats import wire
from tfprof_polars.formats.projection import OCCURRENCES, Projection, RawEvents, own_stats
from tfprof_polars.formats.sparse import Packed, Sparse
from tfprof_polars.formats.wire.messages import Messages, Wire
from tfprof_polars.formats.xspace.names import Names
from tfprof_polars.formats.xspace.outline import Outline

if wire.IS_COMPILED:
    from tfprof_polars.formats.xspace.scan import Scan

_EVENT = {"key": (1, Wire.INT), "offset": (2, Wire.INT), "duration": (3, Wire.INT), OCCURRENCES: (5, Wire.INT)}


def read_events(outline: Outline, names: Names, projection: Projection) -> RawEvents:
    if not wire.IS_COMPILED:
        return _read_one_by_one(outline, names, projection)
    scan = Scan(outline, projection)
    found = scan.run()
    kinds, stats = _describe_kinds(outline, names, projection, found.groups, found.metadata_ids, found.kind_messages)
    return RawEvents(
        scan.line_sizes, scan.kind, scan.offset, scan.duration, found.own, kinds, stats, found.has_invalid_text
    )


def _describe_kinds(
    outline: Outline, names: Names, projection: Projection, groups: Array, keys: Longs, events: Messages
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`RawEvents.kinds` and `kind_stats`, from an XEvent message for each kind."""
    group_planes = np.zeros(projection.line_groups.max(initial=0) + 1, np.int32)
    group_planes[projection.line_groups] = outline.line_planes
    planes = group_planes[groups]
    kinds = table(line_group=groups, event_type_id=names.find_event_types(planes, keys))
    return kinds, names.resolve(events.stats(4, with_bytes=False), planes)


def _read_one_by_one(outline: Outline, names: Names, projection: Projection) -> RawEvents:
    """The plain way, in which every event is a kind of its own."""
    ((_, events, lines),) = outline.structure.event_batches()
    columns = events.read(_EVENT, oneof=("offset", OCCURRENCES))
    kinds, stats = _describe_kinds(
        outline, names, projection, projection.line_groups[lines], columns["key"].fill_null(0).to_numpy(), events
    )
    own = own_stats(stats, projection)
    if (counted := columns[OCCURRENCES].is_not_null()).any():
        own[OCCURRENCES] = Sparse(indices_of(counted.arg_true()), columns[OCCURRENCES].drop_nulls().to_numpy())
    planes = outline.line_planes[lines][stats["owner"].to_numpy()]
    is_shared = [name in projection.shared[plane] for name, plane in zip(stats["name"], planes, strict=True)]
    return RawEvents(
        line_sizes=outline.structure.line_sizes(),
        kind=np.arange(len(events), dtype=np.int32),
        offset_ps=columns["offset"].fill_null(0).to_numpy(writable=True),
        duration_ps=columns["duration"].fill_null(0).to_numpy(writable=True),
        own={name: Packed.of(whole) for name, whole in own.items()},
        kinds=kinds,
        kind_stats=stats.filter(pl.Series(is_shared, dtype=pl.Boolean)),
        has_invalid_text=bool(stats["str_value"].str.contains("\ufffd").any()),
    )
