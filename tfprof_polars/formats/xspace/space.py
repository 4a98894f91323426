"""An XSpace as a recording."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, Mask
from tfprof_polars.columns.series import coalesce, new_categorical, table, without_empty
from tfprof_polars.formats.projection import Projection, RawEvents
from tfprof_polars.formats.recording import Recording
from tfprof_polars.formats.wire.messages import Messages
from tfprof_polars.formats.xspace.events import read_events
from tfprof_polars.formats.xspace.names import BYTES, Names
from tfprof_polars.formats.xspace.outline import Outline


class XSpace(Recording):
    def __init__(self, outline: Outline) -> None:
        self._outline, self._names = outline, Names(outline)
        self.planes = outline.planes.frame(with_defaults=True)
        lines = outline.lines.frame(with_defaults=True)
        name = coalesce(without_empty(lines["name"]), lines["display_name"])
        self.lines = lines["source_id", "timestamp_ns"].hstack(table(name=name, plane_id=outline.line_planes))
        self.event_types, self.stat_names = self._names.event_types, self._names.stat_names

    def events(self, projection: Projection) -> RawEvents:
        return read_events(self._outline, self._names, projection)

    def event_stats(self, event_at: Indices | None = None, is_wanted: Mask | None = None) -> Iterator[pl.DataFrame]:
        coded, first = self.stat_names["name"].cast(new_categorical()), 0
        for events, lines in self._outline.structure.event_batches():
            last = first + len(events)
            ids = np.arange(first, last) if event_at is None else event_at[first:last].astype(np.int64)
            if is_wanted is None or is_wanted[ids].any():
                stats = events.stats(4, with_bytes=True)
                rows = self._names.resolve(stats, self._outline.line_planes[lines], coded)
                yield rows.replace_column(0, pl.Series("owner", ids.take(stats.owners)))
            first = last

    def plane_stats(self) -> pl.DataFrame:
        stats = self._outline.plane_messages.stats(6, with_bytes=True)
        return self._names.resolve(stats, np.arange(self.planes.height, dtype=np.int32))

    def event_type_stats(self, *, with_bytes: bool) -> pl.DataFrame:
        types = self._outline.event_types
        return self._names.resolve(types.messages.stats(5, with_bytes=with_bytes), types.planes)

    def event_type_payloads(self, rows: Array) -> Messages:
        return self._outline.event_types.messages.repeated(5)[0].take(rows).single(BYTES)

    def errors(self) -> list[str]:
        return self._outline.structure.root.repeated(2)[0].texts()

    def warnings(self) -> list[str]:
        return self._outline.structure.root.repeated(3)[0].texts()
