"""Keeps each profile's short tables in the user's cache folder, so that later commands need not decode its file.

A key holds all that the tables depend on, so an entry is never stale. No fault of the cache is ever an error.
"""

import marshal
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import diskcache
import polars as pl
from platformdirs import user_cache_dir
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from tfprof_polars.errors import TfprofError
from tfprof_polars.sources.archives import Member
from tfprof_polars.sources.locations import File, is_url
from tfprof_polars.sources.search import Capture
from tfprof_polars.version import code_digest

MOST_BYTES = 2 * 10**9
LEAST_INPUT_BYTES = 1 << 20  # Less is decoded as quickly as it is looked up.

_WAIT_SECONDS = 2  # For another command's write.
_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9  # A file that is changed twice within a tick keeps its times.
_SETTINGS = {
    "eviction_policy": "least-recently-used",
    "disk_min_file_size": 0,  # Each entry is a file, and the index stays small.
    "cull_limit": 0,  # `put` culls, until the cache is within its bound.
    # Nothing is mapped into memory, which fails on a network drive and crashes if the index is cut.
    "sqlite_journal_mode": "truncate",
    "sqlite_mmap_size": 0,
    "sqlite_synchronous": 0,
}

Packed = dict[str, list[tuple[Any, ...]]]


class Usage(NamedTuple):
    folder: Path | None
    profiles: int
    bytes: int


class Cache:
    def __init__(self, folder: Path, settings: object) -> None:
        self._folder, self._settings = folder, settings
        self._store: Any = None
        self._keys: dict[str, str | None] = {}  # As they were before the files were read.

    @classmethod
    def for_reading(cls, captures: Sequence[Capture], settings: object) -> Self | None:
        """None where it is turned off, or would not pay. `settings` are whatever else the tables depend on."""
        folder = cache_folder()
        return cls(folder, settings) if folder and sum(one.weight for one in captures) >= LEAST_INPUT_BYTES else None

    def get(self, capture: Capture) -> Packed | None:
        if key := self._keys.setdefault(capture.identity.profile_id, self._key(capture)):
            with self._tolerating():
                body, seal = self._opened().get(key, tag=True)
                if isinstance(body, bytes) and seal == _seal(key, body):
                    tables: Packed = marshal.loads(body)
                    return tables
        return None

    def put(self, capture: Capture, tables: Packed) -> None:
        """Only after `get`, and only if the files have not changed since."""
        if (key := self._keys.get(capture.identity.profile_id)) and key == self._key(capture):
            body = marshal.dumps(tables)
            with self._tolerating():
                if len(body) < MOST_BYTES // 4:
                    self._opened().set(key, body, tag=_seal(key, body))
                    self._opened().cull()

    def _key(self, capture: Capture) -> str | None:
        versions = [_version(file) for file in (*capture.files, *capture.graphs)]
        reader = capture.reader and capture.reader.file_names
        facts = (code_digest(), pl.__version__, self._settings, reader, len(capture.files), versions)
        return None if None in versions else xxh3_128_hexdigest(ascii(facts).encode())

    def _opened(self) -> Any:
        if self._store is None:
            self._store = _open(self._folder)
        return self._store

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError, diskcache.Timeout):  # It is read-only, full or busy.
            pass
        except Exception:  # Its index is damaged, which can raise anything.
            self._store = None
            shutil.rmtree(self._folder, ignore_errors=True)
        finally:
            if self._store is not None:
                self._store.close()  # This thread's connection, which the next use opens again.


def cache_folder() -> Path | None:
    """None if it is turned off. The last part is ours alone, since it is deleted as a whole."""
    parent = os.environ.get("TFPROF_CACHE_DIR", user_cache_dir("tfprof", appauthor=False))
    return Path(parent).expanduser().absolute() / "tfprof-tables" if parent else None


def usage() -> Usage:
    if (folder := cache_folder()) and folder.is_dir():
        with suppress(sqlite3.Error), _open(folder) as store:
            return Usage(folder, len(store), store.volume() if len(store) else 0)
    return Usage(folder, 0, 0)


def clear() -> Usage:
    """Returns what it held."""
    if (held := usage()).folder and held.folder.exists():
        shutil.rmtree(held.folder)
    return held


def _open(folder: Path) -> Any:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder}: belongs to another user")
    folder.chmod(0o700)
    return diskcache.Cache(str(folder), _WAIT_SECONDS, size_limit=MOST_BYTES, **_SETTINGS)


def _seal(key: str, body: bytes) -> bytes:
    return xxh3_128_digest(key.encode() + xxh3_128_digest(body))


def _version(file: File) -> tuple[object, ...] | None:
    """What changes whenever its bytes do; None if nothing is sure to."""
    if isinstance(file, Member):
        return (outer := _version(file.archive)) and (*outer, file.name)
    with suppress(OSError, TfprofError):
        if is_url(file.location):
            return (file.location, file.size, file.etag) if file.etag else None
        status = Path(file.location).stat()
        tick = _TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        is_as_listed = (status.st_size, status.st_ctime_ns) == (file.size, file.changed_ns)
        if is_as_listed and abs(time.time_ns() - status.st_ctime_ns) > tick and os.name != "nt":  # There it is none.
            return file.location, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None
