"""The rows of profiles that are read from their own files.

A profile's short tables come from the cache, or from decoding its file once. A few small files, or one of any size,
are decoded here and stay in memory. More go through the workers, and only their tables are kept.
"""

import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from tfprof_polars.columns.series import CODED_ROWS, is_coded
from tfprof_polars.columns.threads import parallel_map
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.tables import (
    SHORT_TABLES,
    Built,
    Chunk,
    Job,
    Needs,
    Tables,
    build,
    meets_damage,
    open_capture,
    read_batch,
    schema_of,
)
from tfprof_polars.engine.workers import Workers, is_one_batch
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.schema import LAST_TABLE, LONG_TABLES, REDUCTIONS, TABLES, conform, is_long
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.query.stream import Stream
from tfprof_polars.sources.failures import Failure
from tfprof_polars.sources.search import Capture
from tfprof_polars.store.cache import Cache

SPOOLED_BYTES = 4 << 30  # The long tables of more input than this are not set aside on disk, but decoded as needed.

_BATCH_ROWS = 1 << 17


@dataclass(frozen=True)
class Reading:
    """How files are read."""

    options: ReadOptions = field(default_factory=ReadOptions)
    selection: Selection = WHOLE
    workers: Workers = field(default_factory=Workers)
    uses_cache: bool = False


@dataclass
class _Entry:
    """What is at hand of one profile."""

    identity: Identity
    capture: Capture | None = None
    profile: Profile | None = None
    tables: Tables = field(default_factory=dict)
    columns: dict[str, Collection[str]] = field(default_factory=dict)  # Of each long table among them.
    late_damage: list[str] = field(default_factory=list)  # What only a long table met, which then lacks rows.

    def has(self, name: str, columns: Collection[str] | None) -> bool:
        return name in self.tables and (not is_long(name) or set(schema_of(name, columns)) <= set(self.columns[name]))

    def add(self, tables: Tables) -> None:
        """Diagnostics join those that were met before."""
        chunks = (chunk for own in (self.tables, tables) for chunk in own.get(LAST_TABLE, ()))
        notes = [conform(chunk.frame(), TABLES[LAST_TABLE].own_dtypes) for chunk in chunks]
        known = sum(chunk.height for chunk in self.tables.get(LAST_TABLE, ()))
        self.tables |= tables
        if notes:
            rows = pl.concat(notes).unique(maintain_order=True) if len(notes) > 1 else notes[0]
            self.late_damage += rows[known:].filter(code="damaged_hlo")["message"].to_list()
            self.tables[LAST_TABLE] = [Chunk(rows.height, rows)]


class Files:
    def __init__(self, sources: Sequence[Capture | Profile], reading: Reading, together: Needs = SHORT_TABLES) -> None:
        """The tables of `together` are all built as soon as one of them is needed."""
        self.reading, self._together = reading, together
        self.failures: list[Failure] = []
        self._entries = [
            _Entry(one.identity, one) if isinstance(one, Capture) else _Entry(one.identity, profile=one)
            for one in sources
        ]
        captures = [one for one in sources if isinstance(one, Capture)]
        self._stay_decoded = not captures or (is_one_batch(captures) and not reading.workers.scheduler)
        self._cache = Cache.for_reading(captures, (reading.options, reading.selection)) if reading.uses_cache else None
        self._turn = threading.RLock()
        self._joined: dict[str, pl.DataFrame] = {}  # Short tables, of all the profiles.

    @property
    def identities(self) -> list[Identity]:
        return [entry.identity for entry in self._entries]

    @property
    def warnings(self) -> list[str]:
        return [f"{entry.identity.path}: {message}" for entry in self._entries for message in entry.late_damage]

    def open(self, needs: Needs, of_runs: Collection[str] | None = None) -> None:
        """Read every file, and leave out those that fail. With `of_runs`, the others need only short tables."""
        least = {"profiles": None} if self._stay_decoded else self._together
        size = sum(one.capture.size for one in self._entries if one.capture and _is_of(one, of_runs))
        streams = self._stay_decoded or size > SPOOLED_BYTES
        # No other table is as long as `event_stats`, which would fill a disk.
        needs = {name: own for name, own in needs.items() if not (is_long(name) and (streams or name == "event_stats"))}
        failed = self._provide([(one, {**least, **needs} if _is_of(one, of_runs) else least) for one in self._entries])
        self._entries = [entry for entry in self._entries if entry.identity not in {one.identity for one in failed}]
        self.failures += failed
        self._joined = {}

    def of_runs(self, runs: Collection[str]) -> Self:
        some = copy(self)
        some._entries, some._joined = [entry for entry in self._entries if _is_of(entry, runs)], {}
        return some

    def find(self, name: str, columns: Collection[str] | None, *, by_view: bool) -> Stream | None:
        """None for what a view must compute."""
        if name not in TABLES and name not in REDUCTIONS and (by_view or name not in TWINS):
            return None
        heights = (chunk.height for entry in self._entries for chunk in entry.tables.get(name, ()))
        is_streamed = is_long(name) or (not self._stay_decoded and sum(heights) > 2 * _BATCH_ROWS)
        is_joined = not is_streamed and columns is None and name != LAST_TABLE  # That may still grow.
        batches = partial(self._whole, name) if is_joined else partial(self.batches, name, columns)
        return Stream(schema_of(name, columns), batches, is_long=is_streamed)

    def _whole(self, name: str) -> list[pl.DataFrame]:
        with self._turn:
            if name not in self._joined:
                empty, *parts = (conform(one, schema_of(name)) for one in self.batches(name))
                self._joined[name] = pl.concat(parts or [empty], rechunk=True)
            return [self._joined[name].clone()]

    def batches(self, name: str, columns: Collection[str] | None = None) -> Iterator[pl.DataFrame]:
        yield (dtypes := schema_of(name, columns)).to_frame()
        if is_long(name) and not all(entry.has(name, columns) for entry in self._entries):
            yield from self._streamed(name, columns)
            return
        self._require(name, columns)
        entries = sorted(self._entries, key=_place) if name in TWINS else self._entries
        pending: list[tuple[Identity, Chunk]] = []
        height = 0
        for entry in entries:
            for chunk in entry.tables[name]:
                if name in LONG_TABLES and chunk.height > CODED_ROWS:  # Its text can then stay in its own codes.
                    yield from [_identified(pending, dtypes)] if pending else ()
                    yield conform(chunk.frame(), dtypes, True, **entry.identity._asdict())
                    pending, height = [], 0
                    continue
                pending.append((entry.identity, chunk))
                if (height := height + chunk.height) >= _BATCH_ROWS:
                    yield _identified(pending, dtypes)
                    pending, height = [], 0
        if pending:
            yield _identified(pending, dtypes)

    def profiles(self, ids: Collection[str] | None = None) -> Iterator[Profile]:
        """Decoded, one at a time."""
        for entry in self._entries:
            if ids is None or entry.identity.profile_id in ids:
                if isinstance(profile := self._decoded(entry), Failure):
                    raise ProfileError(profile.message)
                yield profile

    def in_memory(self) -> dict[str, Profile]:
        """Those that need no decoding, by profile id."""
        return {entry.identity.profile_id: entry.profile for entry in self._entries if entry.profile}

    def _streamed(self, name: str, columns: Collection[str] | None) -> Iterator[pl.DataFrame]:
        if meets_damage(name):
            self._require(LAST_TABLE)  # First, so that the cache gets only what every command meets.
        for entry, profile in zip(self._entries, self.profiles(), strict=True):
            yield from profile.batches(name, columns, self.reading.selection)
            if meets_damage(name):
                entry.add(build([profile], {LAST_TABLE: None}, self.reading.selection, packs=False)[0].others)

    def _require(self, name: str, columns: Collection[str] | None = None) -> None:
        if failed := self._provide([(entry, {name: columns}) for entry in self._entries]):
            raise ProfileError(failed[0].message)

    def _decoded(self, entry: _Entry) -> Profile | Failure:
        with self._turn:
            if entry.profile:
                return entry.profile
            assert entry.capture
            profile = open_capture(entry.capture, self.reading.options)
            if self._stay_decoded and isinstance(profile, Profile):
                entry.profile = profile
            return profile

    def _provide(self, wanted: Sequence[tuple[_Entry, Needs]]) -> list[Failure]:
        """Bring these tables to hand. Returns the profiles that could not be read."""
        with self._turn:
            lacking, failed = [], []
            for entry, needs in wanted:
                if self._cache and entry.capture and not entry.tables:
                    stored = self._cache.get(entry.capture) or {}
                    entry.tables = {name: [Chunk(*chunk) for chunk in own] for name, own in stored.items()}
                if needs := {name: own for name, own in needs.items() if not entry.has(name, own)}:
                    is_together = any(name in self._together for name in needs if name != "profiles")
                    lacking.append((entry, {**self._together, **needs} if is_together else needs))
            for (entry, needs), built in self._built(lacking):
                if built.short or built.others:
                    self._keep(entry, needs, built)
                else:
                    failed += built.failures
            return sorted(failed, key=lambda failure: failure.identity[1:4])

    def _built(self, lacking: Sequence[tuple[_Entry, Needs]]) -> Iterator[tuple[tuple[_Entry, Needs], Built]]:
        reading = self.reading
        if not lacking:
            return
        if self._stay_decoded:
            opened = []
            for done, item in enumerate(lacking):
                reading.workers.advance(done, len(lacking))
                if isinstance(profile := self._decoded(item[0]), Failure):
                    yield item, Built({}, {}, [profile])
                else:
                    opened.append((item, profile))
            needs = {name: own for _, needs in lacking for name, own in needs.items()}
            built = build([profile for _, profile in opened], needs, reading.selection, packs=False)
            reading.workers.advance(len(lacking), len(lacking))
            yield from zip((item for item, _ in opened), built, strict=True)
            return
        items = {entry.identity: (entry, needs) for entry, needs in lacking}
        jobs = [Job(entry.capture, needs) for entry, needs in lacking if entry.capture]
        work = partial(read_batch, options=reading.options, selection=reading.selection)
        for batch, results in reading.workers.map(work, jobs, lambda job: job.capture.weight, lambda job: job.needs):
            if isinstance(results, str):
                identity = batch[0].capture.identity
                results = [Built({}, {}, [Failure(identity, f"{identity.path}: {results}")])]
            yield from zip((items[job.capture.identity] for job in batch), results, strict=True)

    def _keep(self, entry: _Entry, needs: Needs, built: Built) -> None:
        if not entry.tables:
            self.failures += built.failures
        if self._cache and entry.capture and built.short and not built.failures:
            packed = iter(parallel_map(Chunk.packed, [chunk for own in built.short.values() for chunk in own]))
            tables = {name: [tuple(next(packed)) for _ in own] for name, own in built.short.items()}
            self._cache.put(entry.capture, tables)
        entry.tables |= built.short
        long = {name: list(map(self._spooled, chunks)) for name, chunks in built.others.items() if is_long(name)}
        entry.columns |= {name: schema_of(name, needs[name]).names() for name in long}
        if built.others:
            entry.add(built.others | long)

    def _spooled(self, chunk: Chunk) -> Chunk:
        assert isinstance(chunk.data, bytes)
        (path := Path(self._spool, uuid.uuid4().hex)).write_bytes(chunk.data)
        return Chunk(chunk.height, str(path))

    @cached_property
    def _spool(self) -> str:
        weakref.finalize(self, shutil.rmtree, folder := tempfile.mkdtemp(prefix="tfprof-"), ignore_errors=True)
        return folder


def _is_of(entry: _Entry, runs: Collection[str] | None) -> bool:
    return runs is None or entry.identity.run in runs


def _place(entry: _Entry) -> tuple[str, str, str]:
    """In the order of the views' rows."""
    return entry.identity.run, entry.identity.host, entry.identity.profile_id


def _identified(chunks: Sequence[tuple[Identity, Chunk]], dtypes: pl.Schema) -> pl.DataFrame:
    frames = [chunk.frame() for _, chunk in chunks]
    if len(frames) == 1:
        return conform(frames[0], dtypes, **chunks[0][0]._asdict())
    rows = pl.concat(map(_with_plain_text, frames), how="diagonal")
    owners = pl.DataFrame(
        [identity for identity, _ in chunks], dict.fromkeys(Identity._fields, pl.String), orient="row"
    )
    places = np.repeat(np.arange(len(chunks), dtype=np.uint32), [chunk.height for _, chunk in chunks])
    return conform(rows.hstack([one[places] for one in owners if one.name in dtypes and one.name not in rows]), dtypes)


def _with_plain_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({pl.Enum: pl.String, pl.Categorical: pl.String}) if any(map(is_coded, frame.dtypes)) else frame
