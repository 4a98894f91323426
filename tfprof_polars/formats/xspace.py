"""The planes, lines, names and stats of an XSpace, as Polars tables."""

import numpy as np
import polars as pl

from tfprof_polars.arrays import Array, Indices, Longs, unset
from tfprof_polars.formats.outline import Entries, Outline
from tfprof_polars.formats.wire import Messages, RawStats, to_text
from tfprof_polars.series import indices_of, nullable, positions, repeated, table

_DOUBLE, _UINT, _INT, _TEXT, _BYTES, _REFERENCE = range(2, 8)  # The fields of an XStat's value.
_DIRECT_SLOTS = 1 << 23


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

    def resolve(self, stats: RawStats, owner_planes: Array, names: pl.Series | None = None) -> pl.DataFrame:
        """A row for each stat, with its name and any reference looked up in its owner's plane.

        `names` stands in for the column of `stat_names`, for a caller that has it in a more compact type.
        """
        planes, numbers, values = owner_planes.take(stats.owners), stats.numbers, stats.values
        known = self.stat_names["name"]
        referring, written, binary = (np.flatnonzero(numbers == number) for number in (_REFERENCE, _TEXT, _BYTES))
        text_rows, bytes_rows = unset(len(values)), unset(len(values))
        text_rows[referring] = self._stat_rows.find(planes[referring], values[referring])
        text_rows[written], bytes_rows[binary] = len(known) + values[written], values[binary]
        is_text = np.zeros(len(stats.texts), np.bool_)
        is_text[values[written]] = True
        texts = [to_text(raw) if flag else None for raw, flag in zip(stats.texts, is_text.tolist(), strict=True)]
        return table(
            owner=stats.owners,
            name=(known if names is None else names)[positions(self._stat_rows.find(planes, stats.keys))],
            int_value=nullable(values, (numbers == _INT) | (numbers == _UINT)),
            double_value=nullable(values.view(np.float64), numbers == _DOUBLE),
            str_value=(pl.concat([known, pl.Series(texts, dtype=pl.String)], rechunk=True) if texts else known)[
                positions(text_rows)
            ],
            bytes_value=pl.Series(stats.texts, dtype=pl.Binary)[positions(bytes_rows)]
            if len(binary)
            else repeated(None, pl.Binary(), len(values)),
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
        if self._direct is None:
            rows = self._rows.select("plane_id", "key").with_row_index("row")
            wanted = table(plane_id=planes, key=keys)
            return indices_of(wanted.join(rows, on=["plane_id", "key"], how="left", maintain_order="left")["row"])
        slots = np.minimum(keys.view(np.uint64), self._width - 1).view(np.int64)
        found: Indices = self._direct.take(slots + planes * self._width)
        return found
