"""One unit of an export: read a few profiles and commit their tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from tfprof_polars.contents import Contents
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile, Selection
from tfprof_polars.inventory import StoredProfile, read_capture, skipped_files
from tfprof_polars.query.database import Database, connect
from tfprof_polars.schema import SUMMARY_VIEWS, TABLES, Identity
from tfprof_polars.store.dataset_writer import DatasetWriter
from tfprof_polars.store.sources import Capture, Failure

_TASK_PROFILES = 16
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
    with connect(pl.thread_pool_size()) as connection:
        database = Database(contents, connection)
        summaries = {name: _whole(database, contents, name) for name in writer.tables if name in SUMMARY_VIEWS}
        for item in opened:
            try:
                writer.commit(item.identity.profile_id, partial(_batches, item, database, summaries))
            except ProfileError as error:
                outcome.failures.append(Failure(item.identity, str(error)))
                continue
            outcome.written += 1
            outcome.failures += skipped_files(item.source) if isinstance(item.source, Profile) else []
            if pl.concat(_batches(item, database, summaries, "profiles"))["is_salvaged"].any():
                outcome.salvaged.append(item.identity.path)
    return outcome


def label_rows(identity: Identity, labels: dict[str, str]) -> pl.DataFrame:
    rows = [(identity.profile_id, identity.run, identity.host, *label) for label in sorted(labels.items())]
    return pl.DataFrame(rows, TABLES["labels"].dtypes, orient="row")


def _whole(database: Database, contents: Contents, name: str) -> pl.DataFrame:
    table = None if contents.stored else contents.imported_table(name)
    return table.frame() if table else database.query(f"FROM {name}")


def _batches(item: Item, database: Database, summaries: dict[str, pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    batches: Iterable[pl.DataFrame]
    if name == "labels":
        batches = [label_rows(item.identity, item.labels)]
    elif name in summaries:
        batches = [summaries[name].filter(profile_id=item.identity.profile_id)]
    elif isinstance(item.source, Profile):
        batches = item.source.batches(name, Selection())
    else:
        batches = database.batches(name)  # A stored profile is alone in its task.
    is_renamed = item.identity.run != item.source.identity.run
    for batch in batches:
        yield batch.with_columns(run=pl.lit(item.identity.run)) if is_renamed and "run" in batch.columns else batch
