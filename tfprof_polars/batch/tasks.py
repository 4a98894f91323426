"""One unit of an export: read a few profiles and commit their tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import polars as pl

from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart
from tfprof_polars.engine.stored import StoredProfile, by_export
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.rows import Rows
from tfprof_polars.model.schema import SUMMARY_VIEWS, TABLES
from tfprof_polars.model.selection import WHOLE
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.search import Capture
from tfprof_polars.store.dataset_writer import DatasetWriter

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
        size = item.source.size if isinstance(item.source, Capture) else _TASK_BYTES
        if task and (len(task) == most or total + size > _TASK_BYTES):
            yield task
            task, total = [], 0
        task.append(item)
        total += size
    if task:
        yield task


def run_task(items: Sequence[Item], writer: DatasetWriter, options: ReadOptions) -> Outcome:
    outcome = Outcome()
    opened: list[tuple[Item, Profile | StoredProfile]] = []
    for item in items:
        try:
            opened.append((item, item.source.read(options) if isinstance(item.source, Capture) else item.source))
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
    stored = by_export((rows for _, rows in opened if isinstance(rows, StoredProfile)), WHOLE)
    read = FilePart([rows for _, rows in opened if isinstance(rows, Profile)], WHOLE)
    whole = cache(Engine(stored or [read], [part.export for part in stored]).table)  # A task has one or the other.
    for item, rows in opened:
        try:
            writer.commit(item.identity.profile_id, partial(_batches, item, rows, whole))
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
            continue
        outcome.written += 1
        outcome.failures += skipped_files(rows) if isinstance(rows, Profile) else []
        if whole("profiles").filter(profile_id=item.identity.profile_id)["is_salvaged"].any():
            outcome.salvaged.append(item.identity.path)
    return outcome


def label_rows(identity: Identity, labels: dict[str, str]) -> pl.DataFrame:
    rows = [(identity.profile_id, identity.run, identity.host, *label) for label in sorted(labels.items())]
    return pl.DataFrame(rows, TABLES["labels"].dtypes, orient="row")


def _batches(item: Item, rows: Rows, whole: Callable[[str], pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    batches: Iterable[pl.DataFrame]
    if name == "labels":
        batches = [label_rows(item.identity, item.labels)]
    elif name in SUMMARY_VIEWS:
        batches = [whole(name).filter(profile_id=item.identity.profile_id)]
    else:
        batches = rows.batches(name)
    is_renamed = item.identity.run != rows.identity.run
    for batch in batches:
        yield batch.with_columns(run=pl.lit(item.identity.run)) if is_renamed and "run" in batch.columns else batch
