"""The planes, lines, names and stats of an XSpace."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from tfprof_polars import limits
from tfprof_polars.arrays import Array, Flags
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
_NAME = {"name": (2, Wire.TEXT)}


class XSpace:
    """Everything but the events. Planes, lines and event types are numbered by position, as their own ids repeat."""

    def __init__(self, data: Flags) -> None:
        self._root = open_messages(data)
        self._planes, _ = self._root.repeated(1, limits.PLANES, "planes")
        self.planes = _with_defaults(self._planes.read({"source_id": (1, Wire.INT), **_NAME}))
        self.line_messages, line_planes = self._planes.repeated(3, limits.LINES, "lines")
        self.lines = _with_defaults(self.line_messages.read(_LINE)).with_columns(plane_id=line_planes)
        self._event_types, keys = self._map(4)
        self.event_types = keys.hstack(
            _with_defaults(self._event_types.read({**_NAME, "display_name": (4, Wire.TEXT)}))
        )
        stat_types, keys = self._map(5)
        self.stat_names = keys.hstack(_with_defaults(stat_types.read(_NAME)))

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
        names = self.stat_names["name"]
        referred = names.gather(_find_keys(self.stat_names, planes, raw["ref_value"]))
        return raw.select(
            owner=pl.Series(owners),
            name=names.gather(_find_keys(self.stat_names, planes, raw["key"].fill_null(0))),
            int_value=pl.coalesce("int_value", "uint_value"),
            double_value="double_value",
            str_value=pl.coalesce("str_value", referred),
            bytes_value="bytes_value",
        )

    def find_event_types(self, planes: Array, metadata_ids: pl.Series) -> pl.Series:
        return _find_keys(self.event_types, planes, metadata_ids)

    def stat_keys(self, names: Collection[str]) -> Iterator[tuple[int, int, str]]:
        """The plane, metadata id and name of each stat with one of these names."""
        return self.stat_names.filter(pl.col("name").is_in(list(names))).iter_rows()

    @cached_property
    def _event_type_stats(self) -> tuple[Messages, Array]:
        return self._event_types.repeated(5)

    def _map(self, number: int) -> tuple[Messages, pl.DataFrame]:
        """The values of a map field of the planes, and their (plane_id, key). Of equal keys the last counts."""
        entries, planes = self._planes.repeated(number, what="names")
        keys = pl.DataFrame({"plane_id": planes, "key": entries.read({"key": (1, Wire.INT)})["key"].fill_null(0)})
        kept = np.flatnonzero(keys.to_struct().is_last_distinct().to_numpy())
        return entries.single(2).take(kept), keys[kept]


def _with_defaults(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column.fill_null("" if column.dtype == pl.String else 0) for column in frame])


def _find_keys(table: pl.DataFrame, planes: Array, keys: pl.Series) -> pl.Series:
    """The row of `table` that has each (plane, key), or NULL."""
    wanted = pl.DataFrame({"plane_id": planes, "key": keys})
    rows = table.select("plane_id", "key").with_row_index("row")
    return wanted.join(rows, on=["plane_id", "key"], how="left", maintain_order="left")["row"]
