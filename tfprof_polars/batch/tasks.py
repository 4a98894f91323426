"""One unit of an export: read a few profiles and commit their tables."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from tfprof_polars.contents import Contents
from tfprof_polars.errors import ProfileError
from tfprof_polars.identity import Identity
from tfprof_polars.ingest.profile import Profile, Selection
from tfprof_polars.inventory import StoredProfile, read_capture, skipped_files
from tfprof_polars.query.connection import connect
from tfprof_polars.query.database import Database
from tfprof_polars.schema import SUMMARY_VIEWS, TABLES
from tfprof_polars.store.dataset_writer import DatasetWriter
from tfprof_polars.store.sources import Capture, Failure

_TASK_PROFILES = 12
_TASK_BYTES = 16 << 20


@dataclass(frozen=True)
class Item:
    source: Capture | StoredProfile | Profile
    identity: Identity  # With the run's name in the target.
    labels: dict[str, str]


@dataclass
class Outcome:
    written: int = 0
    unchanged: int = 0
    salvaged: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def into_tasks(items: Sequence[Item], least: int) -> Iterator[list[Item]]:
    """Small profiles share a task, since planning the summaries' SQL costs more than running it for one."""
    most = min(_TASK_PROFILES, -(-len(items) // least))
    task: list[Item] = []
    total = 0
    for item in items:
        size = sum(file.size for file in item.source.files) if isinstance(item.source, Capture) else _TASK_BYTES
        if task and (len(task) == most or total + size > _TASK_BYTES):
            yield task
            task, total = [], 0
        task.append(item)
        total += size
    if task:
        yield task


def run_task(items: Sequence[Item], writer: DatasetWriter, salvage: bool) -> Outcome:
    outcome, opened = Outcome(), []
    for item in items:
        try:
            source = read_capture(item.source, salvage=salvage) if isinstance(item.source, Capture) else item.source
            opened.append(replace(item, source=source))
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
    imported = [item.source for item in opened if isinstance(item.source, Profile)]
    stored = [item.source for item in opened if isinstance(item.source, StoredProfile)]
    contents = Contents(imported, stored, list({profile.export: None for profile in stored}))
    with connect() as connection:
        connection.execute(f"SET threads = {pl.thread_pool_size()}").complete()
        rows = _Rows(contents, Database(contents, connection))
        for item in opened:
            try:
                writer.commit(item.identity.profile_id, partial(rows.batches, item))
            except ProfileError as error:
                outcome.failures.append(Failure(item.identity, str(error)))
                continue
            outcome.written += 1
            outcome.failures += skipped_files(item.source) if isinstance(item.source, Profile) else []
            if rows.whole("profiles").filter(profile_id=item.identity.profile_id)["is_salvaged"].any():
                outcome.salvaged.append(item.identity.path)
    return outcome


def label_rows(identity: Identity, labels: dict[str, str]) -> pl.DataFrame:
    rows = [(identity.profile_id, identity.run, identity.host, *label) for label in sorted(labels.items())]
    return pl.DataFrame(rows, TABLES["labels"].dtypes, orient="row")


class _Rows:
    """The tables of a task's profiles, for a writer that may ask from several threads."""

    def __init__(self, contents: Contents, database: Database) -> None:
        self._contents, self._database = contents, database
        self._wholes: dict[str, pl.DataFrame] = {}
        self._lock = threading.RLock()

    def whole(self, name: str) -> pl.DataFrame:
        with self._lock:
            if name not in self._wholes:
                table = None if self._contents.stored else self._contents.imported_table(name)
                self._wholes[name] = table.frame() if table else self._database.query(f"FROM {name}")
            return self._wholes[name]

    def batches(self, item: Item, name: str) -> Iterator[pl.DataFrame]:
        is_renamed = item.identity.run != item.source.identity.run
        for batch in self._batches(item, name):
            yield batch.with_columns(run=pl.lit(item.identity.run)) if is_renamed and "run" in batch.columns else batch

    def _batches(self, item: Item, name: str) -> Iterator[pl.DataFrame]:
        if name == "labels":
            yield label_rows(item.identity, item.labels)
        elif name in SUMMARY_VIEWS:
            rows = self.whole(name)
            yield rows.filter(profile_id=item.identity.profile_id) if rows.height else rows
        elif isinstance(item.source, Profile):
            yield from item.source.batches(name, Selection(), is_compact=True)
        else:  # A stored profile is alone in its task.
            yield from Database(self._contents).batches(name)
