"""Where an XSpace's planes, lines and names lie."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from tfprof_polars.columns.arrays import Indices, Longs
from tfprof_polars.formats import wire
from tfprof_polars.formats.file_bytes import Bytes
from tfprof_polars.formats.wire.messages import Fields, Messages, Scalars, Wire
from tfprof_polars.formats.xspace.structure import Structure, Whole

if wire.IS_COMPILED:
    from tfprof_polars.formats.xspace.survey import Survey

_NAME = {"name": (2, Wire.TEXT)}
_LINE = {"source_id": (1, Wire.INT), **_NAME, "timestamp_ns": (3, Wire.INT), "display_name": (11, Wire.TEXT)}


class Entries(NamedTuple):
    """The entries of one map field of all planes."""

    planes: Indices
    keys: Longs
    messages: Messages
    scalars: Scalars


class Outline:
    """Planes, lines and event types are numbered by position, as their own ids repeat."""

    def __init__(self, data: Bytes, size: int | None = None) -> None:
        """With a `size`, of only so many bytes."""
        size = len(data) if size is None else size
        self.structure: Structure = Survey(data, size) if wire.IS_COMPILED else Whole(data[:size])
        self.plane_messages, self.line_planes = self.structure.planes, self.structure.line_planes
        self.planes = self.plane_messages.scalars({"source_id": (1, Wire.INT), **_NAME})
        self.plane_names = self.planes.frame(with_defaults=True)["name"].to_list()
        self.lines = self.structure.lines.scalars(_LINE)
        self.event_types = self._entries(4, {**_NAME, "display_name": (4, Wire.TEXT)})
        self.stat_names = self._entries(5, _NAME)

    def stat_keys(self, names: Collection[str]) -> Iterator[tuple[int, int, str]]:
        """The plane, metadata id and name of each stat with one of these names."""
        planes, keys, _, (_, values, is_set, texts) = self.stat_names
        wanted = {name.encode(): name for name in names}
        is_wanted = np.array([*(text in wanted for text in texts), False])
        for row in np.flatnonzero(is_set["name"] & is_wanted[values["name"]]).tolist():
            yield int(planes[row]), int(keys[row]), wanted[texts[values["name"][row]]]

    def _entries(self, number: int, fields: Fields) -> Entries:
        """Of equal keys the last counts."""
        entries, planes = self.plane_messages.repeated(number, what="names")
        keys = entries.scalars({"key": (1, Wire.INT)}).values["key"]
        order = np.lexsort((keys, planes))
        is_replaced = (np.diff(keys[order]) == 0) & (np.diff(planes[order]) == 0)
        kept = np.delete(np.arange(len(keys)), order[:-1][is_replaced])
        messages = entries.single(2).take(kept)
        return Entries(planes[kept], keys[kept], messages, messages.scalars(fields))
