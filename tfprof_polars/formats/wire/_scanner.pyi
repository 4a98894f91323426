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

def stats(
    data: Flags, starts: Longs, ends: Longs, tag: int, room: int, with_bytes: bool
) -> tuple[Indices, Longs, Flags, Longs, list[bytes]]:
    """The columns of `wire.RawStats` for the XStat fields with this tag."""

class Surveyor:
    """Walks an XSpace of `size` bytes. A range is a row of (message, start, end, fields)."""

    at: int

    def __init__(self, size: int, since: int, until: int, most_events: int, most_bytes: int) -> None:
        """It goes only into the lines that begin from `since` and before `until`.

        A piece of a line ends once it has so many events or bytes.
        """

    def read(self, window: Flags) -> tuple[int, int]:
        """Go on through the bytes from `at`, more than 20 or all that remain. Return the planes and lines so far."""

    def found(self) -> tuple[list[Longs], Longs, Indices]:
        """The ranges of the other fields of the root, the planes and the lines; those of events; each line's plane.

        A range may take in short fields of the other sort, so that ranges stay few.
        """

class EventScanner:
    """Reads the events of XLine pieces. Each thread needs its own."""

    def __init__(self, is_real: list[bool], most_events: int) -> None:
        """`is_real` says of each own slot whether it holds the bits of doubles."""

    def set_roles(self, roles: dict[int, int]) -> None:
        """Map the plane's stat ids to an own slot, or to -2 for a shared stat."""

    def scan(
        self, piece: Flags, group: int, first: int, kinds: Indices, offsets: Longs, durations: Longs
    ) -> dict[int, tuple[Indices, Longs]]:
        """Fill the columns from row `first`; return each own slot's (events, values), which the next scan overwrites.

        The last slot is num_occurrences.
        """

    def kind_count(self) -> int: ...
    def renumber(self, kinds: Indices) -> None:
        """Replace the numbers that it gave by a KindMerger's, which must have merged them. That is unchecked."""

    def non_ascii_texts(self) -> list[bytes]: ...

class KindMerger:
    """Gives the kinds of several scanners one numbering."""

    def merge(self, scanner: EventScanner, count: int) -> None:
        """Number the first so many kinds that a scanner met."""

    def columns(self) -> tuple[Longs, Longs, Flags, Longs]:
        """Each kind's group and metadata id; its shared stats as XEvent fields, and their bounds in those bytes."""
