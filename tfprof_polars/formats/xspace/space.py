"""An XSpace as a recording."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, Mask, where
from tfprof_polars.columns.gathering import take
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
        coded = self.stat_names["name"].cast(new_categorical())
        in_file = is_wanted if is_wanted is None or event_at is None else take(is_wanted, event_at)
        for first, events, lines in self._outline.structure.event_batches(in_file):
            places = np.arange(len(events), dtype=np.int32)
            if in_file is not None:
                places = where(in_file[first : first + len(events)])
                events, lines = events.take(places), lines[places]
            stats = events.stats(4, with_bytes=True)
            ids = places + np.int32(first) if event_at is None else take(event_at[first:], places)
            rows = self._names.resolve(stats, self._outline.line_planes[lines], coded)
            yield rows.replace_column(0, pl.Series("owner", take(ids.astype(np.int64), stats.owners)))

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
