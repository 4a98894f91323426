"""One unit of an export: read a few profiles and commit their tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import ceil

import polars as pl

from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart
from tfprof_polars.engine.matching import Candidate
from tfprof_polars.engine.stored import StoredProfile, by_export
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.rows import Rows
from tfprof_polars.model.schema import SUMMARY_VIEWS, TABLES
from tfprof_polars.model.selection import WHOLE
from tfprof_polars.query.editions import Edition
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.search import Capture
from tfprof_polars.store.profile_writer import commit_profile

Source = Capture | StoredProfile | Profile

_TASK_PROFILES = 36
_TASK_BYTES = 32 << 20


@dataclass(frozen=True)
class Item:
    source: Source
    candidate: Candidate
    identity: Identity  # In the target.
    labels: Mapping[str, str]
    edition: Edition
    is_new: bool  # Whether the target surely has no profile of its id.
    was_salvaged: bool  # Whether it is written again from a file that was salvaged before.


@dataclass
class Outcome:
    written: int = 0
    salvaged: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def into_tasks(items: Sequence[Item], least: int) -> Iterator[list[Item]]:
    """Small profiles share a task, since planning the summaries' SQL costs more than running it for one."""
    most = ceil(len(items) / max(least, ceil(len(items) / _TASK_PROFILES)))  # Equal tasks end together.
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


def run_task(
    items: Sequence[Item], location: str, options: ReadOptions, check_wanted: Callable[[], None] = lambda: None
) -> Outcome:
    """`check_wanted` raises if the export has been given up."""
    outcome = Outcome()
    opened: list[tuple[Item, Profile | StoredProfile, str]] = []
    for item in items:
        try:
            opened.append((item, *_open(item, options)))
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
    stored = by_export((rows for _, rows, _ in opened if isinstance(rows, StoredProfile)), WHOLE)
    read = FilePart([rows for _, rows, _ in opened if isinstance(rows, Profile)], WHOLE)
    engine = Engine(stored or [read], [part.export for part in stored])  # A task has one or the other.
    shares = cache(lambda name: _by_profile(engine.table(name)))
    for item, rows, content in opened:
        check_wanted()
        private = {"_edition": item.edition.key, "_content": content}
        try:
            batches = partial(_batches, item, rows, shares)
            commit_profile(
                location, item.identity.profile_id, item.edition.columns, batches, private, is_new=item.is_new
            )
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
            continue
        outcome.written += 1
        outcome.failures += skipped_files(rows) if isinstance(rows, Profile) else []
        if shares("profiles")[rows.identity.profile_id]["is_salvaged"].any():
            outcome.salvaged.append(item.identity.path)
    return outcome


def _open(item: Item, options: ReadOptions) -> tuple[Profile | StoredProfile, str]:
    """Its rows, and the content of the files that they came from."""
    content = item.candidate.content  # First, since reading notices if the file has changed meanwhile.
    if isinstance(item.source, Capture):
        own = replace(options, salvage=options.salvage or item.was_salvaged)
        return replace(item.source, identity=item.identity).read(own), content
    with suppress(ProfileError, OSError):
        for file in item.candidate.capture.files if item.candidate.capture else ():
            file.check_unchanged()
        return item.source, content
    return item.source, ""


def _by_profile(rows: pl.DataFrame) -> Mapping[str, pl.DataFrame]:
    return defaultdict(rows.clear, {own["profile_id"][0]: own for own in rows.partition_by("profile_id")})


def _batches(
    item: Item, rows: Rows, shares: Callable[[str], Mapping[str, pl.DataFrame]], name: str
) -> Iterator[pl.DataFrame]:
    identity = item.identity
    batches: Iterable[pl.DataFrame]
    if name == "labels":
        labels = [(*identity[:3], *label) for label in sorted(item.labels.items())]
        batches = [pl.DataFrame(labels, TABLES["labels"].dtypes, orient="row")]
    elif name in SUMMARY_VIEWS:
        batches = [shares(name)[rows.identity.profile_id]]
    else:
        batches = rows.batches(name)
    fields = Identity._fields if name == "profiles" else ("profile_id", "run", "host")
    changed = [one for one in fields if name == "profiles" or getattr(identity, one) != getattr(rows.identity, one)]
    for batch in batches:
        values = {one: pl.lit(getattr(identity, one)) for one in changed if one in batch.columns}
        yield batch.with_columns(**values) if values else batch
