"""Profiles that are read from their own files, a few at a time."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, groupby
from typing import Self, TypeVar

import polars as pl

from tfprof_polars.engine.part import Part
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.selection import Selection
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.search import Capture

Item = TypeVar("Item")

_PART_BYTES = 32 << 20  # Small files share a part, since planning a view costs more than running it for one.


class FilePart(Part):
    def __init__(self, profiles: Sequence[Profile], selection: Selection, options: ReadOptions | None = None) -> None:
        super().__init__(selection)
        self._profiles = profiles
        self._captures: Sequence[Capture] = ()
        self.options = options or ReadOptions()

    @classmethod
    def read(
        cls, captures: Sequence[Capture], options: ReadOptions, selection: Selection
    ) -> tuple[Self, list[Failure]]:
        profiles, readable, failures = [], [], []
        for capture in captures:
            try:
                profiles.append(capture.read(options))
            except ProfileError as error:
                failures.append(Failure(capture.identity, str(error)))
            else:
                readable.append(capture)
                failures += skipped_files(profiles[-1])
        part = cls(profiles, selection, options)
        part._captures = readable
        return part, failures

    def profiles(self) -> Sequence[Profile]:
        return self._profiles or [capture.read(self.options) for capture in self._captures]

    def of_runs(self, runs: Collection[str]) -> Part | None:
        identities = [one.identity for one in self._captures] or [one.identity for one in self._profiles]
        ids = [one.profile_id for one in identities if one.run in runs]
        if not ids:
            return None
        part = FilePart([one for one in self._profiles if one.identity.run in runs], self.selection, self.options)
        part._captures = [one for one in self._captures if one.identity.run in runs]
        is_own = pl.col("profile_id").cast(pl.String).is_in(ids)
        part.kept = {key: rows.filter(is_own) for key, rows in self.kept.items()}
        part._tables = {name: [rows.filter(is_own) for rows in batches] for name, batches in self._tables.items()}
        return part

    def release(self, keeping: Collection[str]) -> None:
        """Free the profiles, and all tables but these. Whatever else is asked for is read from the files again."""
        self._profiles = ()
        self._tables = {name: batches for name, batches in self._tables.items() if name in keeping}


def into_parts(captures: Sequence[Capture]) -> list[list[list[Capture]]]:
    """For captures in order of run: groups of whole runs, each as its parts. Several runs share only a single part."""
    runs = (list(hosts) for _, hosts in groupby(captures, lambda capture: capture.identity.run))
    groups = _packed(runs, lambda hosts: sum(capture.size for capture in hosts))
    return [_packed(chain.from_iterable(group), lambda capture: capture.size) for group in groups]


def _packed(items: Iterable[Item], size_of: Callable[[Item], int]) -> list[list[Item]]:
    packs: list[list[Item]] = []
    room = 0
    for item in items:
        if (size := size_of(item)) >= room:
            packs.append([])
            room = _PART_BYTES
        packs[-1].append(item)
        room -= size
    return packs
