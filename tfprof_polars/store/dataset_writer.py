"""Writes a dataset so that a kill at any moment leaves every committed profile whole."""

import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, Self

import polars as pl
from filelock import FileLock

from tfprof_polars.columns.threads import result_of
from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST, NO_FAILURES, PENDING
from tfprof_polars.model.schema import LONG_TABLES, TABLES
from tfprof_polars.sources.locations import File, canonical, is_url, open_filesystem, remote_errors
from tfprof_polars.store.manifest import Manifest
from tfprof_polars.store.parquet import write_parquet

_SCRIPT = "views.sql"
_LOCK = ".lock"
_TABLES_AT_ONCE = 2
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def writing(location: str) -> Iterator[None]:
    try:
        with remote_errors(location):
            yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise DatasetError(f"{location}: cannot write: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def locked(location: str) -> Iterator[None]:
    """Waits for any other export to the same local target. A bucket has no locks."""
    if is_url(location):
        yield
        return
    with writing(str(Path(location).parent)):
        Path(location).parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(location)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class DatasetWriter:
    """Small and picklable, since workers write for themselves."""

    location: str
    tables: tuple[str, ...]

    @classmethod
    @contextmanager
    def open(cls, location: str, manifest: Manifest | None) -> Iterator[Self]:
        filesystem, root = open_filesystem(canonical(location))
        with writing(location):
            _refuse_foreign(filesystem, root, location)
        with locked(f"{canonical(location)}/{_LOCK}"):
            with writing(location):
                is_new = not filesystem.exists(f"{root}/{MANIFEST}")
                if not is_new:
                    manifest = Manifest.parse(filesystem.cat_file(f"{root}/{MANIFEST}"), location).agreeing(
                        manifest, location
                    )
                manifest = manifest or Manifest.choosing(None)
                writer = cls(canonical(location), manifest.tables)
                writer._prepare(manifest if is_new else None)
            yield writer

    def commit(self, profile_id: str, batches: Callable[[str], Iterator[pl.DataFrame]]) -> None:
        """Write all files aside; take the old `profiles` file away; rename, with the new `profiles` file last."""
        names = [*(name for name in self.tables if name not in ("profiles", "failures")), "profiles"]
        with writing(self.location), self._aside(len(names)) as pending:
            self._write_all(dict(zip(names, pending, strict=True)), batches)
            self.remove("profiles", profile_id)
            for name, path in zip(names, pending, strict=True):
                self._rename(path, self._path(name, profile_id))

    def put(self, table: str, profile_id: str, rows: pl.DataFrame) -> None:
        self._replace(self._path(table, profile_id), lambda file: write_parquet(file, iter([rows])))

    def put_script(self, text: str) -> None:
        path = f"{self._root}/{_SCRIPT}"
        with writing(self.location):
            if not self._filesystem.exists(path) or self._filesystem.cat_file(path) != text.encode():
                self._replace(path, lambda file: file.write(text.encode()))

    def remove(self, table: str, profile_id: str) -> None:
        with writing(self.location), suppress(FileNotFoundError):
            self._filesystem.rm_file(self._path(table, profile_id))

    def delete_all(self) -> None:
        """`profiles` goes first and the manifest last, so that what a kill leaves is still a dataset."""
        with writing(self.location):
            paths = self._filesystem.find(self._root)
            for path in sorted(
                paths, key=lambda path: (path.endswith(MANIFEST), "/profiles/" not in path[len(self._root) :])
            ):
                self._filesystem.rm_file(path)
            if not is_url(self.location):
                for folder in (*Path(self._root).iterdir(), Path(self._root)):
                    folder.rmdir()

    @property
    def _filesystem(self) -> Any:
        return open_filesystem(self.location)[0]

    @cached_property
    def _root(self) -> str:
        return open_filesystem(self.location)[1]

    def _path(self, table: str, profile_id: str) -> str:
        if not profile_id.replace("_", "").isalnum():
            raise DatasetError(f"{profile_id!r} is not a profile id")
        return f"{self._root}/{table}/{profile_id}.parquet"

    def _prepare(self, new_manifest: Manifest | None) -> None:
        filesystem, root = self._filesystem, self._root
        if is_url(self.location):  # Without a lock, a young file may be another export's.
            for path, details in filesystem.find(f"{root}/{PENDING}", detail=True).items():
                if time.time() - File.remote(filesystem, details).modified_ns / 1e9 > _ABANDONED_SECONDS:
                    filesystem.rm_file(path)
        else:
            shutil.rmtree(Path(root, PENDING), ignore_errors=True)
        self._make_folder(PENDING)
        if new_manifest:
            self._replace(f"{root}/{MANIFEST}", lambda file: file.write(new_manifest.to_json().encode()))
        for table in self.tables:
            self._make_folder(table)
        if not filesystem.exists(self._path("failures", NO_FAILURES)):
            self.put("failures", NO_FAILURES, TABLES["failures"].dtypes.to_frame())

    def _make_folder(self, name: str) -> None:
        if not self.location.startswith(("s3", "gs", "gcs")):  # There it would create the bucket.
            self._filesystem.makedirs(f"{self._root}/{name}", exist_ok=True)

    @contextmanager
    def _aside(self, count: int) -> Iterator[list[str]]:
        stem = f"{self._root}/{PENDING}/{uuid.uuid4().hex}"
        paths = [f"{stem}-{number}.tmp" for number in range(count)]
        try:
            yield paths
        except BaseException:
            for path in paths:
                with suppress(Exception):
                    self._filesystem.rm_file(path)
            raise

    def _write_all(self, paths: dict[str, str], batches: Callable[[str], Iterator[pl.DataFrame]]) -> None:
        """Write each table to its path. With cores to spare, long tables are encoded while the others are built."""
        is_abandoned = threading.Event()

        def unless_abandoned(name: str) -> Iterator[pl.DataFrame]:
            for batch in batches(name):
                yield batch
                if is_abandoned.is_set():
                    return

        def write(names: Iterable[str]) -> None:
            for name in takewhile(lambda _: not is_abandoned.is_set(), names):
                with self._create(paths[name]) as file:
                    write_parquet(file, unless_abandoned(name))

        if pl.thread_pool_size() == 1:
            write(paths)
            return
        shares = [
            [name for name in paths if name not in LONG_TABLES],
            *([name] for name in LONG_TABLES if name in paths),
        ]
        pool = ThreadPoolExecutor(_TABLES_AT_ONCE)
        try:
            for future in [pool.submit(write, share) for share in shares]:
                result_of(future)
        finally:
            is_abandoned.set()
            pool.shutdown(cancel_futures=True)

    def _replace(self, path: str, write: Callable[[IO[bytes]], object]) -> None:
        with writing(self.location), self._aside(1) as (pending,):
            with self._create(pending) as file:
                write(file)
            self._rename(pending, path)

    def _create(self, path: str) -> IO[bytes]:
        return self._filesystem.open(path, "wb") if is_url(self.location) else Path(path).open("wb")

    def _rename(self, old: str, new: str) -> None:
        if is_url(self.location):
            self._filesystem.cp_file(old, new)
            self._filesystem.rm_file(old)
        else:
            os.replace(old, new)  # noqa: PTH105


def _refuse_foreign(filesystem: Any, root: str, location: str) -> None:
    if filesystem.isfile(root):
        raise DatasetError(f"{location}: is a file; give a folder, or a name that ends in .duckdb")
    try:
        names = {
            path.rstrip("/").rpartition("/")[2]
            for path in filesystem.ls(root, detail=False)
            if path.rstrip("/") != root
        }
    except FileNotFoundError:
        return
    # The manifest is looked for after the listing, since another export may have begun in the meantime.
    if names - {PENDING, _LOCK, ".DS_Store", "lost+found"} and not filesystem.exists(f"{root}/{MANIFEST}"):
        raise DatasetError(f"{location}: is not empty and is no tfprof dataset; give a new or empty folder")
