from collections.abc import Callable

from tfprof_polars.columns.arrays import Array, Flags, Indices, Longs

def count(data: Flags, starts: Longs, ends: Longs, tag: int) -> int:
    """How many fields with this tag the messages hold."""

def find(data: Flags, starts: Longs, ends: Longs, tag: int, total: int) -> tuple[Longs, Longs, Indices]:
    """The byte range of each sized field with this tag, and the message that holds it."""

def pick(
    data: Flags, starts: Longs, ends: Longs, rows: Indices, row_count: int, slot_of_tag: Array, is_wanted_text: Flags
) -> tuple[Array, Longs, list[bytes]]:
    """For each slot and row, the last field's tag (0 if absent) and value. Texts are numbered into the list."""

def varints(data: Flags, starts: Longs, ends: Longs, number: int, room: int) -> tuple[int, Longs, Indices]:
    """How many elements a repeated integer field has, packed or not; the first `room` of them; the message of each."""

def cut(
    data: Flags, starts: Longs, ends: Longs, tag: int, most: int, passed: Callable[[int, int], None]
) -> tuple[Longs, Longs]:
    """Rows of (message, start, end, count): pieces of the messages, each with at most `most` fields of this tag.

    Then such rows for ranges that cover all other fields; two at most for a piece, so that they stay few.
    `passed` hears the start and end of each long piece once it has been read.
    """

def stats(
    data: Flags, starts: Longs, ends: Longs, tag: int, room: int, with_bytes: bool
) -> tuple[Indices, Longs, Flags, Longs, list[bytes]]:
    """The columns of `wire.RawStats` for the XStat fields with this tag."""

class EventScanner:
    """Reads the events of XLine pieces. Each thread needs its own."""

    def __init__(self, data: Flags, is_real: list[bool]) -> None:
        """`is_real` says of each own slot whether it holds the bits of doubles."""

    def set_roles(self, roles: dict[int, int]) -> None:
        """Map the plane's stat ids to an own slot, or to -2 for a shared stat."""

    def scan(
        self, start: int, stop: int, group: int, first: int, kinds: Indices, offsets: Longs, durations: Longs
    ) -> dict[int, tuple[Indices, Longs]]:
        """Fill the columns from row `first`; return each own slot's (events, values). The last is num_occurrences."""

    def non_ascii_texts(self) -> list[bytes]: ...

class KindMerger:
    """Gives the kinds of several scanners one numbering."""

    def renumber(self, scanner: EventScanner, kinds: Indices) -> None:
        """Replace the numbers that this scanner gave, which is unchecked."""

    def columns(self) -> tuple[Longs, Longs, Flags, Longs]:
        """Each kind's group and metadata id; its shared stats as XEvent fields, and their bounds in those bytes."""
