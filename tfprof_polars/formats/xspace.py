"""The planes, lines, names and stats of an XSpace, as Polars tables."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.arrays import Array, Indices, Longs, unset
from tfprof_polars.formats.frames import text_series
from tfprof_polars.formats.outline import Entries, Outline
from tfprof_polars.formats.wire import Messages, RawStats
from tfprof_polars.series import indices_of, nullable, positions, repeated, table

_DOUBLE, _UINT, _INT, _TEXT, _BYTES, _REFERENCE = range(2, 8)  # The fields of an XStat's value.
_DIRECT_SLOTS = 1 << 23


class StatNames(NamedTuple):
    """Stands in for `XSpace.stat_names`, row for row, where a long table needs more columns or more compact ones."""

    labels: pl.DataFrame  # The columns that a stat gets from its name.
    texts: pl.Series  # What a reference gives. Other text takes its type.


class XSpace:
    """Everything but the events."""

    def __init__(self, outline: Outline) -> None:
        self._root, self._planes, self.line_messages = outline.root, outline.plane_messages, outline.line_messages
        self._event_types = outline.event_types.messages
        self.planes = outline.planes.frame(with_defaults=True)
        self.lines = outline.lines.frame(with_defaults=True).hstack([pl.Series("plane_id", outline.line_planes)])
        self.event_types, self.stat_names = _keyed(outline.event_types), _keyed(outline.stat_names)
        self._stat_rows = _KeyIndex(self.stat_names, self.planes.height)

    def errors(self) -> list[str]:
        return self._root.repeated(2)[0].texts()

    def warnings(self) -> list[str]:
        return self._root.repeated(3)[0].texts()

    def plane_stats(self) -> pl.DataFrame:
        return self.resolve(self._planes.stats(6, with_bytes=True), np.arange(self.planes.height, dtype=np.int32))

    def event_type_stats(self, *, with_bytes: bool) -> pl.DataFrame:
        return self.resolve(self._event_types.stats(5, with_bytes=with_bytes), self.event_types["plane_id"].to_numpy())

    def event_type_payloads(self, rows: Array) -> Messages:
        """The bytes values at these rows of `event_type_stats`, as messages."""
        return self._event_types.repeated(5)[0].take(rows).single(_BYTES)

    def resolve(self, stats: RawStats, owner_planes: Array, names: StatNames | None = None) -> pl.DataFrame:
        """A row for each stat, with its name and any reference looked up in its owner's plane."""
        labels, known = names or StatNames(self.stat_names[["name"]], self.stat_names["name"])
        numbers, values = stats.numbers, stats.values
        is_one_plane = len(owner_planes) and owner_planes.min() == owner_planes.max()
        planes = owner_planes[:1] if is_one_plane else owner_planes.take(stats.owners)
        referring, written, binary = (np.flatnonzero(numbers == number) for number in (_REFERENCE, _TEXT, _BYTES))
        text_rows = unset(len(values))
        text_rows[referring] = self._stat_rows.find(planes if is_one_plane else planes[referring], values[referring])
        if len(written):
            places, is_text = values.take(written), np.zeros(len(stats.texts), np.bool_)
            text_rows[written], is_text[places] = len(known) + places, True
            texts = text_series(
                [raw if flag else None for raw, flag in zip(stats.texts, is_text.tolist(), strict=True)]
            )
            known = pl.concat([known, texts.cast(known.dtype)], rechunk=True)
        payloads = repeated(None, pl.Binary(), len(values))
        if len(binary):
            payloads = pl.Series(stats.texts, dtype=pl.Binary)[positions(np.where(numbers == _BYTES, values, -1))]
        return table(
            owner=stats.owners,
            **labels[positions(self._stat_rows.find(planes, stats.keys))].to_dict(),
            int_value=nullable(values, (numbers == _INT) | (numbers == _UINT)),
            double_value=nullable(values.view(np.float64), numbers == _DOUBLE),
            str_value=known[positions(text_rows)],
            bytes_value=payloads,
        )

    def find_event_types(self, planes: Array, metadata_ids: Longs) -> pl.Series:
        return positions(_KeyIndex(self.event_types, self.planes.height).find(planes, metadata_ids))


def _keyed(entries: Entries) -> pl.DataFrame:
    return table(plane_id=entries.planes, key=entries.keys).hstack(entries.scalars.frame(with_defaults=True))


class _KeyIndex:
    """Finds the rows of a table by (plane_id, key)."""

    def __init__(self, rows: pl.DataFrame, plane_count: int) -> None:
        self._rows = rows
        planes, keys = rows["plane_id"].to_numpy(), rows["key"].to_numpy()
        # Recorders count their keys up from 1, so one array can hold them all.
        self._width = int(keys.max(initial=0)) + 2
        self._direct = None
        if keys.min(initial=0) >= 0 and self._width * plane_count <= _DIRECT_SLOTS:
            self._direct = unset(self._width * plane_count)
            self._direct[planes * self._width + keys] = np.arange(len(keys))

    def find(self, planes: Array, keys: Longs) -> Indices:
        """`planes` may be a single one for all keys."""
        if self._direct is None:
            rows = self._rows.select("plane_id", "key").with_row_index("row")
            wanted = table(plane_id=np.broadcast_to(planes, len(keys)).copy(), key=keys)
            return indices_of(wanted.join(rows, on=["plane_id", "key"], how="left", maintain_order="left")["row"])
        if len(planes) == 1 and keys.min(initial=0) >= 0:
            first = int(planes[0]) * self._width
            return np.take(self._direct[first : first + self._width], keys, mode="clip")
        slots = np.minimum(keys.view(np.uint64), self._width - 1).view(np.int64)
        found: Indices = self._direct.take(slots + planes * self._width)
        return found
