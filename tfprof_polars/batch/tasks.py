"""One unit of an export: read a batch of profiles and write its tables."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from tfprof_polars.columns.packing import pack
from tfprof_polars.columns.series import CODED_ROWS, new_categorical, recoded
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import Files, Reading
from tfprof_polars.engine.stored import StoredProfile, by_export
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import PROFILE, Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.schema import LAST_TABLE, LONG_TABLES, REDUCTIONS, TABLES, conform, is_long
from tfprof_polars.model.selection import WHOLE
from tfprof_polars.query import catalog
from tfprof_polars.query.editions import Edition
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.matching import Candidate
from tfprof_polars.sources.search import Capture
from tfprof_polars.store.batch_writer import write_batch
from tfprof_polars.store.manifest import Batch
from tfprof_polars.store.records import as_rows

Source = Capture | StoredProfile | Profile

_BATCH_ROWS = 1 << 17
_STORED_EXPANDS_BY = 20  # From a profile's Parquet to its XSpace, roughly.


@dataclass(frozen=True)
class Item:
    source: Source
    candidate: Candidate
    identity: Identity  # In the target.
    edition: Edition
    was_salvaged: bool  # Whether it is written again from a file that was salvaged before.

    @property
    def weight(self) -> int:
        if isinstance(self.source, StoredProfile):
            return _STORED_EXPANDS_BY * self.source.record.bytes
        return self.source.weight if isinstance(self.source, Capture) else 0

    @property
    def kind(self) -> tuple[str, bool]:
        """Only items of one kind can share a task."""
        return self.edition.key, isinstance(self.source, StoredProfile)


@dataclass
class Outcome:
    batch: Batch = field(default_factory=lambda: Batch({}, {}))
    failures: list[Failure] = field(default_factory=list)


def run_task(items: Sequence[Item], location: str, options: ReadOptions) -> Outcome:
    outcome, opened, private = Outcome(), [], {}
    for item in items:
        try:
            content = item.candidate.content  # First, since reading notices if the file changed.
            opened.append(_open(item, options))
        except ProfileError as error:
            outcome.failures.append(Failure(item.identity, str(error)))
        else:
            private[item.identity.profile_id] = {
                **item.identity._asdict(),
                "_edition": item.edition.key,
                "_content": content,
            }
    if not opened:
        return outcome
    tables, decoded = list(items[0].edition.columns), [one for one in opened if isinstance(one, Profile)]
    outcome.failures += [failure for profile in decoded for failure in skipped_files(profile)]
    stored = by_export((one for one in opened if isinstance(one, StoredProfile)), WHOLE)
    engine = Engine(stored or [Files(decoded, Reading(), _short_tables_behind(tables))])

    owners = {name: pl.Enum(sorted({getattr(one.identity, name) for one in opened})) for name in PROFILE}

    def batches(name: str) -> Iterator[pl.DataFrame]:
        if name not in (*LONG_TABLES, LAST_TABLE):  # To `diagnostics`, the engine would add the ranks of other batches.
            yield engine.table(name)
            return
        each = (batch for profile in opened for batch in profile.batches(name))
        yield from each if len(opened) == 1 else _with_one_schema(each, TABLES[name].dtypes, owners)

    rows = {key: {**row, **private[key]} for key, row in as_rows(engine.table("profiles")).items()}
    outcome.batch = write_batch(location, rows, tables, batches)
    return outcome


def _with_one_schema(
    batches: Iterator[pl.DataFrame], dtypes: pl.Schema, known: Mapping[str, pl.Enum]
) -> Iterator[pl.DataFrame]:
    """Each profile has codes of its own for its text. A file takes one set of codes or, for short batches, the text.

    The codes of some columns are `known` beforehand, and those are written far quicker.
    """
    first = next(batches)
    if first.height <= CODED_ROWS:
        plain = (conform(batch, dtypes) for batch in chain([first], batches))
        yield from map(pl.concat, pack(plain, len, _BATCH_ROWS))
        return
    codes = {name: known.get(name) or new_categorical() for name, dtype in dtypes.items() if dtype == pl.String}
    for batch in chain([first], batches):
        yield pl.DataFrame([recoded(one, codes[one.name]) if one.name in codes else one for one in batch])


def _open(item: Item, options: ReadOptions) -> Profile | StoredProfile:
    """With the identity that it has in the target."""
    if isinstance(item.source, Capture):
        own = replace(options, salvage=options.salvage or item.was_salvaged)
        return replace(item.source, identity=item.identity).read(own)
    if isinstance(item.source, StoredProfile):
        return replace(item.source, identity=item.identity)
    profile = copy(item.source)
    profile.identity = item.identity
    return profile


def _short_tables_behind(tables: Sequence[str]) -> dict[str, None]:
    behind = catalog.tables_behind(tables, [*REDUCTIONS, *TWINS])
    return dict.fromkeys(name for name in behind if not is_long(name) and name not in ("profiles", "failures"))
