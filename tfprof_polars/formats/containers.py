"""A file's bytes as a stream or for reading at any place, unpacked if they were gzipped."""

import errno
import gzip
import io
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple, Protocol

import numpy as np

from tfprof_polars.errors import ProfileError
from tfprof_polars.formats.file_bytes import Bytes, FileBytes
from tfprof_polars.formats.sniff import GZIP_MAGIC, read_head
from tfprof_polars.model import limits

_BLOCK_BYTES = 1 << 20
_LARGE_BYTES = 4 << 20  # A large file stays open, and a thousand small ones would run out of descriptors.


class InputFile(Protocol):
    @property
    def label(self) -> str:
        """The path as the user would recognise it."""

    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def check_unchanged(self) -> None:
        """Raise ProfileError if the file is no longer as it was found."""


class Contents(NamedTuple):
    data: Bytes
    is_cut: bool = False  # The gzip stream ended early.


@contextmanager
def naming(file: InputFile) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except ProfileError as error:
        raise ProfileError(f"{file.label}: {error}") from None
    except OSError as error:
        raise ProfileError(f"{file.label}: {error.strerror or error}") from None
    except MemoryError:
        raise ProfileError(f"{file.label}: needs more memory than this process may have") from None


class Stream:
    """A file's contents, a block at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.size = file, file.seek(0, io.SEEK_END)
        limits.refuse_above(self.size, limits.FILE_BYTES, "bytes")
        file.seek(0)
        self.is_packed = file.read(2) == GZIP_MAGIC
        file.seek(0)
        self.head = b""  # The first block, once it has been read.
        self.is_cut = False  # Whether the gzip stream ended early.

    @property
    def descriptor(self) -> int | None:
        """Of a local file that holds just these contents."""
        is_local = isinstance(getattr(self._file, "raw", None), io.FileIO)
        return self._file.fileno() if is_local and not self.is_packed else None

    def __iter__(self) -> Iterator[bytes]:
        read = gzip.GzipFile(fileobj=self._file, mode="rb").read1 if self.is_packed else self._file.read
        unpacked = 0
        try:
            while block := read(_BLOCK_BYTES):
                refuse_expansion(unpacked := unpacked + len(block), self.size)
                self.head = self.head or block
                yield block
        except EOFError:
            self.is_cut = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ProfileError(f"is a damaged gzip file ({error})") from None

    def copy_to(self, target: IO[bytes]) -> None:
        """`target` is a temporary file."""
        try:
            target.writelines(self)
            target.flush()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise ProfileError(f"there is no room for its copy in {tempfile.gettempdir()}; set TMPDIR") from None


@contextmanager
def stream_of(file: InputFile) -> Iterator[Stream]:
    try:
        with file.open() as opened:
            yield Stream(opened)
    finally:
        file.check_unchanged()  # If it changed, that is the cause of any damage too.


def head_of(file: InputFile) -> bytes:
    with file.open() as opened:
        return read_head(opened)


def contents_of(file: InputFile) -> Contents:
    with stream_of(file) as stream:
        if not stream.is_packed and stream.size < _LARGE_BYTES:
            return Contents(np.frombuffer(b"".join(stream), np.uint8))
        if stream.descriptor is not None:
            return Contents(FileBytes(stream.descriptor))
        with tempfile.TemporaryFile() as copy:
            stream.copy_to(copy)
            data = FileBytes(copy.fileno())
            return Contents(data[:] if len(data) < _LARGE_BYTES else data, stream.is_cut)


def refuse_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(limits.GZIP_FREE_BYTES, packed * limits.GZIP_RATIO):
        raise ProfileError(f"expands past the limit of {limits.GZIP_RATIO} times its size; if you trust it, unpack it")
    limits.refuse_above(unpacked, limits.FILE_BYTES, "bytes or more when unpacked")
