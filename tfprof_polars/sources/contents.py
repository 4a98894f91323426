"""Tells whether files hold a capture that was seen before, wherever they lie now.

A capture's content reads `<bytes on disk>:<bytes unpacked>:<SHA-256 of those>`.
"""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import IO

from tfprof_polars.errors import ProfileError
from tfprof_polars.sources.locations import File

_CHUNK_BYTES = 1 << 20


def content_of(files: Sequence[File], limit: int | None = None) -> str:
    """With a `limit`, of only that many unpacked bytes."""
    hasher, length = sha256(), 0
    for chunk in _chunks(files):
        chunk = chunk if limit is None else chunk[: limit - length]
        hasher.update(chunk)
        if (length := length + len(chunk)) == limit:
            break
    return f"{sum(file.size for file in files)}:{length}:{hasher.hexdigest()[:32]}"


def size_on_disk(content: str) -> int:
    return int(content.partition(":")[0])


def is_same(content: str, other: str) -> bool:
    """Gzipping changes nothing."""
    return content.partition(":")[2] == other.partition(":")[2]


def starts_with(files: Sequence[File], content: str) -> bool:
    """Whether they are that capture, or have grown from it."""
    return is_same(content_of(files, int(content.split(":")[1])), content)


def _chunks(files: Sequence[File]) -> Iterator[bytes]:
    for file in files:
        try:
            with file.open() as stream:
                yield from _unpacked(stream)
        except OSError as error:
            raise ProfileError(f"{file.label}: {error.strerror or error}") from None


def _unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    is_packed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    read = gzip.GzipFile(fileobj=stream).read1 if is_packed else stream.read
    with suppress(EOFError, zlib.error, gzip.BadGzipFile):  # What comes before the damage is its content.
        while chunk := read(_CHUNK_BYTES):
            yield chunk
