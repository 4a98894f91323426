"""A column of protobuf messages: the one interface behind which the two decoders stand."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Self

from tfprof_polars import limits
from tfprof_polars.arrays import Array, Flags, Indices, Longs, Mask
from tfprof_polars.errors import ProfileError

if TYPE_CHECKING:
    import polars as pl

IS_COMPILED = find_spec("tfprof_polars.formats._scanner") is not None


class Wire(Enum):
    INT = auto()  # Any varint, as its Int64 bit pattern.
    TEXT = auto()


Fields = Mapping[str, tuple[int, Wire]]


class Scalars(NamedTuple):
    """Scalar fields, with a row for each message."""

    fields: Fields
    values: dict[str, Longs]  # 0 where not set. For text, its place in `texts`.
    is_set: dict[str, Mask]
    texts: list[bytes]

    def text(self, name: str) -> list[str]:
        rows = zip(self.values[name].tolist(), self.is_set[name].tolist(), strict=True)
        return [to_text(self.texts[place]) if is_set else "" for place, is_set in rows]

    def frame(self, *, with_defaults: bool = False) -> "pl.DataFrame":
        """NULL where a field is not set, or `with_defaults` 0 and empty text."""
        from tfprof_polars.formats.frames import to_frame

        return to_frame(self, with_defaults=with_defaults)


class RawStats(NamedTuple):
    """XStat messages, before their ids are looked up."""

    owners: Indices
    keys: Longs
    numbers: Flags  # Of the field that holds the value; 0 if there is none.
    values: Longs  # Its bits, or for text and bytes its place in `texts`.
    texts: list[bytes]


class DamageError(ProfileError):
    """The bytes do not follow the protobuf wire format."""


class Messages(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """The messages at these rows, which ascend."""

    @abstractmethod
    def repeated(self, number: int, limit: int = limits.RECORDS, what: str = "records") -> tuple[Self, Indices]:
        """The elements of a repeated message field, and the row that holds each."""

    def repeated_in_batches(self, number: int) -> Iterator[tuple[Self, Indices]]:
        """As `repeated`, in one or more consecutive parts."""
        yield self.repeated(number, limits.EVENTS)

    @abstractmethod
    def single(self, number: int) -> Self:
        """A singular message field of each row; an absent one is an empty message."""

    def without(self, number: int) -> Self:
        """The same messages, for reading other fields than this long repeated one."""
        return self

    @abstractmethod
    def scalars(self, fields: Fields, oneof: Collection[str] = ()) -> Scalars:
        """Of the fields in `oneof`, only the last written is set."""

    def read(self, fields: Fields, oneof: Collection[str] = (), *, with_defaults: bool = False) -> "pl.DataFrame":
        return self.scalars(fields, oneof).frame(with_defaults=with_defaults)

    @abstractmethod
    def stats(self, number: int, *, with_bytes: bool) -> RawStats:
        """The elements of a repeated XStat field. Without `with_bytes`, a bytes value reads as none."""

    @abstractmethod
    def first_int(self, number: int) -> Longs:
        """The first element of a repeated integer field, or -1."""

    @abstractmethod
    def texts(self) -> list[str]:
        """The rows themselves as text, for a repeated string field."""


def to_text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def open_messages(data: Flags) -> Messages:
    """One message, which fills `data`."""
    if IS_COMPILED:
        from tfprof_polars.formats.scanned import ScannedMessages

        return ScannedMessages.whole(data)
    from tfprof_polars.formats.parsed import ParsedMessages

    return ParsedMessages.whole(data)
