"""The planes, lines, names and stats of an XSpace."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from tfprof_polars import limits
from tfprof_polars.arrays import Array, Flags, positions, table, unset
from tfprof_polars.formats.wire import Messages, Wire, open_messages

_STAT_VALUE = {
    "double_value": (2, Wire.DOUBLE),
    "uint_value": (3, Wire.INT),
    "int_value": (4, Wire.INT),
    "str_value": (5, Wire.TEXT),
    "bytes_value": (6, Wire.BYTES),
    "ref_value": (7, Wire.INT),
}
_LINE = {
    "source_id": (1, Wire.INT),
    "name": (2, Wire.TEXT),
    "timestamp_ns": (3, Wire.INT),
    "display_name": (11, Wire.TEXT),
}
_DIRECT_SLOTS = 1 << 23
_NAME = {"name": (2, Wire.TEXT)}


class XSpace:
    """Everything but the events. Planes, lines and event types are numbered by position, as their own ids repeat."""

    def __init__(self, data: Flags) -> None:
        self.size = len(data)
        self._root = open_messages(data)
        self._planes, _ = self._root.repeated(1, limits.PLANES, "planes")
        self.planes = self._planes.read({"source_id": (1, Wire.INT), **_NAME}, with_defaults=True)
        self.line_messages, line_planes = self._planes.repeated(3, limits.LINES, "lines")
        self.lines = self.line_messages.read(_LINE, with_defaults=True).hstack([pl.Series("plane_id", line_planes)])
        self._event_types, keys = self._map(4)
        self.event_types = keys.hstack(
            self._event_types.read({**_NAME, "display_name": (4, Wire.TEXT)}, with_defaults=True)
        )
        stat_types, keys = self._map(5)
        self.stat_names = keys.hstack(stat_types.read(_NAME, with_defaults=True))
        self._stat_rows = _KeyIndex(self.stat_names, self.planes.height)

    def errors(self) -> pl.Series:
        return self._root.repeated(2)[0].texts()

    def warnings(self) -> pl.Series:
        return self._root.repeated(3)[0].texts()

    def plane_stats(self) -> pl.DataFrame:
        stats, owners = self._planes.repeated(6)
        return self.read_stats(stats, owners, owners)

    def event_type_stats(self, *, with_bytes: bool) -> pl.DataFrame:
        stats, owners = self._event_type_stats
        return self.read_stats(stats, owners, self.event_types["plane_id"].to_numpy()[owners], with_bytes=with_bytes)

    def event_type_payloads(self, rows: Array) -> Messages:
        """The bytes values at these rows of `event_type_stats`, as messages."""
        return self._event_type_stats[0].take(rows).single(6)

    def read_stats(self, stats: Messages, owners: Array, planes: Array, *, with_bytes: bool = True) -> pl.DataFrame:
        """A row for each XStat, with its name and any reference resolved in its plane."""
        value = _STAT_VALUE if with_bytes else _STAT_VALUE | {"bytes_value": (6, Wire.SIZE)}
        raw = stats.read({"key": (1, Wire.INT), **value}, oneof=value)
        names, text, integer = self.stat_names["name"], raw["str_value"], raw["int_value"]
        if (refs := raw["ref_value"]).count():
            referred = names[self._stat_rows.find(planes, refs)]
            text = text.zip_with(refs.is_null(), referred) if text.count() else referred
        if raw["uint_value"].count():
            integer = integer.zip_with(integer.is_not_null(), raw["uint_value"])
        return table(
            owner=owners,
            name=names[self._stat_rows.find(planes, raw["key"].fill_null(0) if raw["key"].has_nulls() else raw["key"])],
            int_value=integer,
            double_value=raw["double_value"],
            str_value=text,
            bytes_value=raw["bytes_value"],
        )

    def find_event_types(self, planes: Array, metadata_ids: pl.Series) -> pl.Series:
        return _KeyIndex(self.event_types, self.planes.height).find(planes, metadata_ids)

    def stat_keys(self, names: Collection[str]) -> Iterator[tuple[int, int, str]]:
        """The plane, metadata id and name of each stat with one of these names."""
        return self.stat_names.filter(pl.col("name").is_in(list(names))).iter_rows()

    @cached_property
    def _event_type_stats(self) -> tuple[Messages, Array]:
        return self._event_types.repeated(5)

    def _map(self, number: int) -> tuple[Messages, pl.DataFrame]:
        """The values of a map field of the planes, and their (plane_id, key). Of equal keys the last counts."""
        entries, planes = self._planes.repeated(number, what="names")
        keys = entries.read({"key": (1, Wire.INT)}, with_defaults=True)["key"].to_numpy()
        order = np.lexsort((keys, planes))
        is_replaced = (np.diff(keys[order]) == 0) & (np.diff(planes[order]) == 0)
        kept = np.delete(np.arange(len(keys)), order[:-1][is_replaced])
        return entries.single(2).take(kept), table(plane_id=planes[kept], key=keys[kept])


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

    def find(self, planes: Array, keys: pl.Series) -> pl.Series:
        """NULL where there is no such row."""
        if self._direct is None:
            rows = self._rows.select("plane_id", "key").with_row_index("row")
            return table(plane_id=planes, key=keys).join(
                rows, on=["plane_id", "key"], how="left", maintain_order="left"
            )["row"]
        wanted = (keys.fill_null(-1) if keys.has_nulls() else keys).to_numpy()
        slots = np.minimum(wanted.view(np.uint64), self._width - 1).view(np.int64)
        return positions(self._direct.take(slots + planes * self._width))
