"""A column of protobuf messages: the one interface behind which the two decoders stand."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Flags, Indices, Longs, Mask
from tfprof_polars.columns.series import nullable, positions, table
from tfprof_polars.errors import ProfileError
from tfprof_polars.model import limits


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

    def frame(self, *, with_defaults: bool = False) -> pl.DataFrame:
        """NULL where a field is not set, or `with_defaults` 0 and empty text."""
        texts = text_series([*self.texts, b"" if with_defaults else None])  # The last stands for an absent field.

        def column(name: str, wire: Wire) -> pl.Series:
            values, is_set = self.values[name], self.is_set[name]
            if wire is Wire.INT:
                return pl.Series(values) if with_defaults else nullable(values, is_set)
            return texts[positions(np.where(is_set, values, len(texts) - 1))]

        return table(**{name: column(name, wire) for name, (_, wire) in self.fields.items()})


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
    def byte_count(self) -> int: ...

    @abstractmethod
    def digests(self) -> list[bytes]:
        """A hash of the bytes of each of a few messages."""

    @abstractmethod
    def take(self, rows: Array) -> Self:
        """The messages at these rows, which ascend."""

    @abstractmethod
    def repeated(self, number: int, limit: int = limits.RECORDS, what: str = "records") -> tuple[Self, Indices]:
        """The elements of a repeated message field, and the row that holds each."""

    @abstractmethod
    def single(self, number: int) -> Self:
        """A singular message field of each row; an absent one is an empty message."""

    @abstractmethod
    def scalars(self, fields: Fields, oneof: Collection[str] = ()) -> Scalars:
        """Of the fields in `oneof`, only the last written is set."""

    def read(self, fields: Fields, oneof: Collection[str] = (), *, with_defaults: bool = False) -> pl.DataFrame:
        return self.scalars(fields, oneof).frame(with_defaults=with_defaults)

    @abstractmethod
    def stats(self, number: int, *, with_bytes: bool) -> RawStats:
        """The elements of a repeated XStat field. Without `with_bytes`, a bytes value reads as none."""

    @abstractmethod
    def ints(self, number: int) -> tuple[Longs, Indices]:
        """The elements of a repeated integer field, and the row that holds each."""

    @abstractmethod
    def texts(self) -> list[str]:
        """The rows themselves as text, for a repeated string field."""


def to_text(raw: bytes) -> str:
    return raw.decode(errors="replace")


def text_series(texts: Sequence[bytes | None]) -> pl.Series:
    try:
        return pl.Series(texts, dtype=pl.Binary).cast(pl.String)
    except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
        return pl.Series([None if raw is None else to_text(raw) for raw in texts], dtype=pl.String)
