"""A file's bytes as one array, unpacked if they were gzipped.

Large contents are mapped, so that the system can take back what has been read. What is mapped is a private copy:
touching a mapping of the user's own file would kill the process if someone had truncated it meanwhile.
"""

import errno
import gzip
import io
import mmap
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple, Protocol

import numpy as np

from tfprof_polars.columns.arrays import Flags
from tfprof_polars.errors import ProfileError
from tfprof_polars.formats.sniff import GZIP_MAGIC
from tfprof_polars.model import limits

_BLOCK_BYTES = 1 << 20
_MAPPED_FROM_BYTES = 4 << 20  # A mapping holds a file descriptor, which a thousand small files would run out of.


class InputFile(Protocol):
    @property
    def label(self) -> str:
        """The path as the user would recognise it."""

    def open(self) -> AbstractContextManager[IO[bytes]]: ...

    def check_unchanged(self) -> None:
        """Raise ProfileError if the file is no longer as it was found."""


class Contents(NamedTuple):
    data: Flags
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


def contents_of(file: InputFile) -> Contents:
    try:
        with file.open() as stream:
            return _read(stream)
    finally:
        file.check_unchanged()  # If it changed, that is the cause of any damage too.


def _read(file: IO[bytes]) -> Contents:
    size = file.seek(0, io.SEEK_END)
    limits.refuse_above(size, limits.FILE_BYTES, "bytes")
    file.seek(0)
    is_packed = file.read(2) == GZIP_MAGIC
    file.seek(0)
    if not is_packed and size < _MAPPED_FROM_BYTES:
        return Contents(np.frombuffer(file.read(), np.uint8))
    with tempfile.TemporaryFile() as copy:
        is_cut = False
        try:
            if is_packed:
                is_cut = _unpack(file, size, copy)
            else:
                shutil.copyfileobj(file, copy, _BLOCK_BYTES)
            copy.flush()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise ProfileError(f"there is no room for its copy in {tempfile.gettempdir()}; set TMPDIR") from None
        is_small = copy.tell() < _MAPPED_FROM_BYTES
        copy.seek(0)
        return Contents(np.frombuffer(copy.read(), np.uint8) if is_small else _map(copy), is_cut)


def release_pages(data: Flags, start: int, end: int) -> None:
    """Let the system take back a part of a mapped file that has been read. It can still be read again."""
    base: object = data
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, memoryview) and isinstance(base.obj, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        start -= start % mmap.PAGESIZE
        base.obj.madvise(mmap.MADV_DONTNEED, start, end - start)


def _map(file: IO[bytes]) -> Flags:
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def _unpack(file: IO[bytes], size: int, target: IO[bytes]) -> bool:
    """Unpack into `target`, and say whether the stream ended early."""
    try:
        with gzip.open(file) as stream:
            while block := stream.read1(_BLOCK_BYTES):
                target.write(block)
                if target.tell() > max(limits.GZIP_FREE_BYTES, size * limits.GZIP_RATIO):
                    raise ProfileError(
                        f"expands past the limit of {limits.GZIP_RATIO} times its size; if you trust it, gunzip it"
                    )
                limits.refuse_above(target.tell(), limits.FILE_BYTES, "bytes or more when unpacked")
    except EOFError:
        return True
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ProfileError(f"is a damaged gzip file ({error})") from None
    return False
