"""Looks up the names behind an XSpace's metadata ids, which count anew in each plane."""

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, Longs, unset
from tfprof_polars.columns.series import indices_of, nullable, positions, repeated, table
from tfprof_polars.formats.wire.messages import RawStats, text_series
from tfprof_polars.formats.xspace.outline import Entries, Outline

_DOUBLE, _UINT, _INT, _TEXT, BYTES, _REFERENCE = range(2, 8)  # The fields of an XStat's value.
_DIRECT_SLOTS = 1 << 23


class Names:
    def __init__(self, outline: Outline) -> None:
        self.event_types, self.stat_names = _keyed(outline.event_types), _keyed(outline.stat_names)
        self._plane_count = len(outline.plane_messages)
        self._stat_rows = _KeyIndex(self.stat_names, self._plane_count)

    def resolve(self, stats: RawStats, owner_planes: Array, coded: pl.Series | None = None) -> pl.DataFrame:
        """A row for each stat, with its name and any reference looked up in its owner's plane.

        `coded` holds the stat names as a Categorical, which all text then becomes.
        """
        names = known = self.stat_names["name"] if coded is None else coded
        numbers, values = stats.numbers, stats.values
        is_one_plane = len(owner_planes) and owner_planes.min() == owner_planes.max()
        planes = owner_planes[:1] if is_one_plane else owner_planes.take(stats.owners)
        referring, written, binary = (np.flatnonzero(numbers == number) for number in (_REFERENCE, _TEXT, BYTES))
        text_rows = unset(len(values))
        text_rows[referring] = self._stat_rows.find(planes if is_one_plane else planes[referring], values[referring])
        if len(written):
            text_rows[written] = len(known) + (places := values.take(written))
            texts = text_series(_only(stats.texts, places) if len(binary) else stats.texts)
            known = pl.concat([known, texts.cast(known.dtype)], rechunk=True)
        payloads = repeated(None, pl.Binary(), len(values))
        if len(binary):
            payloads = pl.Series(stats.texts, dtype=pl.Binary)[positions(np.where(numbers == BYTES, values, -1))]
        return table(
            owner=stats.owners,
            name=names[positions(self._stat_rows.find(planes, stats.keys))],
            int_value=nullable(values, (numbers == _INT) | (numbers == _UINT)),
            double_value=nullable(values.view(np.float64), numbers == _DOUBLE),
            str_value=known[positions(text_rows)],
            bytes_value=payloads,
        )

    def find_event_types(self, planes: Array, metadata_ids: Longs) -> pl.Series:
        return positions(_KeyIndex(self.event_types, self._plane_count).find(planes, metadata_ids))


def _only(texts: list[bytes], places: Longs) -> list[bytes | None]:
    """The others are no text, and may be long."""
    wanted = set(places.tolist())
    return [raw if place in wanted else None for place, raw in enumerate(texts)]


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
