"""Holds a dataset for one command that changes it, and keeps its manifest, its script and its empty files true."""

import json
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import polars as pl
from filelock import FileLock, Timeout

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.layout import MANIFEST, PENDING, REMOVED
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query.connection import connect
from tfprof_polars.query.editions import no_rows
from tfprof_polars.query.quoting import literal
from tfprof_polars.query.scripts import dataset_script
from tfprof_polars.sources.contents import size_on_disk
from tfprof_polars.sources.locations import is_url, open_filesystem
from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store.dataset import COPIED, Dataset, copy_name, empty_name, loose_name
from tfprof_polars.store.exports import reading, renaming
from tfprof_polars.store.folder import Folder
from tfprof_polars.store.manifest import FIRST_EDITION, Manifest
from tfprof_polars.store.parquet import write_parquet
from tfprof_polars.store.profile_writer import writing
from tfprof_polars.store.records import Record

Say = Callable[[str], None]

_SCRIPT = "views.sql"
_LOCK = ".lock"
_LOCK_POLL_SECONDS = 0.1
_EMPTY_OF_FORMAT_1 = "failures/_schema.parquet"


@contextmanager
def locked(lock_path: str, label: str, say: Say) -> Iterator[None]:
    """Waits for any other command that writes to the same local target. A bucket has no locks."""
    if is_url(lock_path):
        yield
        return
    with writing(label):
        Path(lock_path).parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(lock_path)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"{label}: another command is writing to it; waiting for that to finish")
            lock.acquire(poll_interval=_LOCK_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


class DatasetWriter:
    def __init__(self, label: str, folder: Folder, manifest: Manifest, stored_text: bytes) -> None:
        self.label, self.folder, self._stored_text = label, folder, stored_text
        self.dataset = Dataset(label, folder, manifest)

    @classmethod
    @contextmanager
    def open(cls, location: str, wanted: Manifest | None, say: Say) -> Iterator[Self]:
        """Without `wanted`, a new dataset gets every table and an existing one keeps its own."""
        with writing(location):
            _refuse_foreign(folder := Folder(location), location)
        with locked(folder.url(_LOCK), location, say):
            with writing(location):
                if not folder.is_remote:
                    shutil.rmtree(folder.url(PENDING), ignore_errors=True)
                    Path(folder.url(PENDING)).mkdir(exist_ok=True)
                text = b"" if folder.size(MANIFEST) is None else folder.read(MANIFEST)
                if folder.size(MANIFEST) is None:
                    manifest = wanted or Manifest.choosing(None)
                else:
                    manifest = Manifest.parse(text, location).agreeing(wanted, location)
                writer = cls(location, folder, manifest, text)
                writer.dataset.check_identities()
                if not text:
                    writer.save(manifest)
            yield writer

    @property
    def manifest(self) -> Manifest:
        return self.dataset.manifest

    def save(self, manifest: Manifest) -> None:
        if (text := manifest.to_json().encode()) != self._stored_text:
            with writing(self.label):
                self.folder.write(MANIFEST, text)
        self._stored_text, self.dataset.manifest = text, manifest

    def reopen(self) -> Dataset:
        """After a change to its profiles."""
        self.dataset = Dataset(self.label, self.folder, self.manifest)
        return self.dataset

    def catch_up(self, profile_ids: Collection[str]) -> None:
        """After other processes have written these profiles. In a bucket, other exports may have written too."""
        if self.folder.is_remote:
            self.folder.list_anew()
            self.folder.drop_copies(loose_name(table, one) for table in self.manifest.folders for one in profile_ids)
            with writing(self.label):
                self._stored_text = self.folder.read(MANIFEST)
            others = Manifest.parse(self._stored_text, self.label).editions
            self.save(replace(self.manifest, editions=others).with_editions(self.manifest.editions))
        self.reopen()

    def put(self, name: str, rows: pl.DataFrame) -> None:
        with writing(self.label), self.folder.scratch() as scratch:
            with (path := scratch / "rows.tmp").open("wb") as file:
                write_parquet(file, iter([rows]))
            self.folder.install({name: path})

    def delete(self, names: Collection[str]) -> None:
        with writing(self.label):
            self.folder.delete(names)

    def rewrite(self, table: str, profile_ids: Collection[str], change: Callable[..., pl.DataFrame]) -> None:
        """Rewrite each file of `profiles` or `labels` that has these profiles, as `change(rows, its ids)` says."""
        dataset = self.dataset
        files = {loose_name(table, one): [one] for one in profile_ids if one in dataset.loose}
        if packed := [one for one in profile_ids if one not in dataset.loose]:
            files[dataset.packs(table)[0]] = packed
        for name, ids in files.items():
            is_pack = name in dataset.packs(table)
            with reading(dataset):
                paths = self.folder.local_paths(dataset.readable_packs(table) if is_pack else dataset.whole([name]))
                rows = pl.read_parquet(paths[0], glob=False, hive_partitioning=False) if paths else TABLES[table].empty
            for target in (name, *[copy_name(table)] * (is_pack and table in COPIED)):
                self.put(target, change(rows, ids))

    @cached_property
    def removed(self) -> dict[str, Record]:
        """The profiles that were removed, which an export does not bring back unasked."""
        if self.folder.size(REMOVED) is None:
            return {}
        try:
            with reading(self.dataset):
                rows = json.loads(self.folder.read(REMOVED))
            records = [_removed_record(row) for row in rows]
        except (ValueError, LookupError, TypeError, AttributeError):
            remedy = "delete it, after which removed runs come back with the next export"
            raise DatasetError(f"{self.label}: its {REMOVED} is damaged; {remedy}") from None
        return {record.identity.profile_id: record for record in records}

    def save_removed(self, records: Mapping[str, Record]) -> None:
        rows = (
            one.identity._asdict()
            | {"content": one.content, "started_at": one.started_at and one.started_at.isoformat()}
            | {"duration_ps": one.duration_ps, "is_salvaged": one.is_salvaged}
            for one in records.values()
        )
        with writing(self.label):
            self.folder.write(REMOVED, ("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n").encode())
        self.removed = dict(records)

    def finish(self) -> None:
        """Bring what serves other readers into line with the profiles."""
        with writing(self.label):
            self._give_each_table_a_file()
            text = dataset_script(_script_tables(self.dataset)).encode()
            if self.folder.size(_SCRIPT) != len(text) or self.folder.read(_SCRIPT) != text:
                self.folder.write(_SCRIPT, text)
        self.save(replace(self.manifest, job="", removing=()))

    def delete_all(self) -> None:
        """`profiles` goes first and the manifest last, so that what a kill leaves is still a dataset."""
        filesystem, root = open_filesystem(self.folder.location)
        with writing(self.label):
            names = [path[len(root) + 1 :] for path in filesystem.find(root)]
            self.folder.delete([name for name in names if name.startswith("profiles/")])
            self.folder.delete([name for name in names if name != MANIFEST and not name.startswith("profiles/")])
            self.folder.delete([MANIFEST])
            if not self.folder.is_remote:
                shutil.rmtree(root)

    def _give_each_table_a_file(self) -> None:
        dataset, needed, needless = self.dataset, [], []
        for table in self.manifest.tables:
            name = empty_name(table)
            # Failures come and go, and a reader's glob should not fail between two.
            if table == "failures" or not (dataset.packs(table) or dataset.loose_ids(table)):
                needed += [] if dataset.whole([name]) else [table]
            elif self.folder.size(name) is not None:
                needless.append(name)
        with self.folder.scratch() as scratch:
            paths = {empty_name(table): scratch / f"{table}.tmp" for table in needed}
            for table, rows in zip(needed, _empty_frames(needed), strict=True):
                with paths[empty_name(table)].open("wb") as file:
                    write_parquet(file, iter([rows]))
            self.folder.install(paths)
        self.folder.delete([*needless, *[_EMPTY_OF_FORMAT_1] * (self.folder.size(_EMPTY_OF_FORMAT_1) is not None)])


def _empty_frames(tables: Sequence[str]) -> list[pl.DataFrame]:
    if all(table in TABLES for table in tables):
        return [TABLES[table].empty for table in tables]
    with connect() as connection:
        return [pl.DataFrame(connection.sql(no_rows(table))) for table in tables]


def _removed_record(row: dict[str, Any]) -> Record:
    identity = Identity(*(str(row[field]) for field in Identity._fields))
    started_at = datetime.fromisoformat(row["started_at"]) if row["started_at"] else None
    content, duration_ps, is_salvaged = row["content"], row["duration_ps"], bool(row["is_salvaged"])
    if content:
        size_on_disk(content)
    return Record(identity, identity.run, "", content, frozenset(), started_at, duration_ps, is_salvaged)


def _script_tables(dataset: Dataset) -> dict[str, str]:
    """The SELECT of each stored table for `views.sql`, over whatever files there are when it runs."""
    records = dataset.records.values()
    editions = sorted({record.edition for record in records})
    runs = {one.identity.profile_id: one.identity.run for one in records if one.identity.run != one.stored_run}
    is_plain = len(editions) <= 1 and not any(map(dataset.is_outdated, records))

    def files(table: str) -> str:
        options = "hive_partitioning = false" + ", union_by_name = true" * (not is_plain or bool(dataset.packs(table)))
        return f"read_parquet('{table}/*.parquet', {options})"

    def stored(edition: str, table: str) -> str:
        own = f"SELECT profile_id FROM _committed WHERE edition = {literal(edition)}"
        return f"FROM (FROM {files(table)} UNION ALL BY NAME {no_rows(table)}) WHERE profile_id IN ({own})"

    rows = f"FROM {files('profiles')} UNION ALL BY NAME SELECT NULL::VARCHAR AS _edition WHERE false"
    selects = {"_committed": f"SELECT profile_id, coalesce(_edition, '{FIRST_EDITION}') AS edition FROM ({rows})"}
    for table in dataset.manifest.tables:
        if table == "failures":
            select = f"FROM {files(table)} WHERE profile_id NOT IN (SELECT profile_id FROM _committed)"
        elif is_plain:
            columns = "COLUMNS(lambda name: name[1] <> '_')" if table == "profiles" else "*"
            select = f"SELECT {columns} FROM {files(table)} WHERE profile_id IN (SELECT profile_id FROM _committed)"
        else:
            select = dataset.union(table, {edition: partial(stored, edition) for edition in editions})
        selects[table] = renaming(table, select, "run", runs)
    return selects


def _refuse_foreign(folder: Folder, location: str) -> None:
    is_empty = folder.is_empty({PENDING, _LOCK, ".DS_Store", "lost+found"})
    if is_empty and kind_of(location) == "file":
        raise DatasetError(f"{location}: is a file; give a folder, or a name that ends in .duckdb")
    # The manifest is looked for after the listing, since another export may have begun in the meantime.
    if not is_empty and folder.size(MANIFEST) is None:
        raise DatasetError(f"{location}: is not empty and is no tfprof dataset; give a new or empty folder")
