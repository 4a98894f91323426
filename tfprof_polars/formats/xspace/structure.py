"""The messages that an XSpace nests: its planes, their lines, and those lines' events."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from tfprof_polars.columns.arrays import Flags, Indices, Longs, Mask
from tfprof_polars.formats.wire import open_messages
from tfprof_polars.formats.wire.messages import Messages
from tfprof_polars.model import limits

LINE_EVENTS = 4


class Structure(ABC):
    """`root`, `planes` and `lines` are for their other fields, and need not hold the messages that they nest."""

    root: Messages
    planes: Messages
    lines: Messages
    line_planes: Indices

    @abstractmethod
    def line_sizes(self) -> Longs:
        """The number of events on each line."""

    @abstractmethod
    def event_batches(self, is_wanted: Mask | None = None) -> Iterator[tuple[int, Messages, Indices]]:
        """The events in one or more parts: the place of the first, the events, and the line of each.

        A part may be left out if none of its events, by their place in the file, is wanted.
        """


class Whole(Structure):
    """All in memory, and all events in one batch."""

    def __init__(self, data: Flags) -> None:
        self.root = open_messages(data)
        self.planes, _ = self.root.repeated(1, limits.PLANES, "planes")
        self.lines, self.line_planes = self.planes.repeated(3, limits.LINES, "lines")

    def line_sizes(self) -> Longs:
        ((_, _, lines),) = self.event_batches()
        return np.bincount(lines, minlength=len(self.lines))

    def event_batches(self, is_wanted: Mask | None = None) -> Iterator[tuple[int, Messages, Indices]]:
        yield 0, *self.lines.repeated(LINE_EVENTS, limits.EVENTS, "events")
