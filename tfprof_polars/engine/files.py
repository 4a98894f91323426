"""Profiles that are read from their own files, a few at a time."""

from collections.abc import Sequence
from typing import Self

from tfprof_polars.engine.part import Part
from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.selection import Selection
from tfprof_polars.sources.failures import Failure, skipped_files
from tfprof_polars.sources.search import Capture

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

    def release(self) -> None:
        """Free the profiles. Whatever was not kept is read from their files again when it is asked for."""
        self._profiles = ()


def into_parts(captures: Sequence[Capture]) -> list[list[Capture]]:
    parts: list[list[Capture]] = []
    room = 0
    for capture in captures:
        if capture.size >= room:
            parts.append([])
            room = _PART_BYTES
        parts[-1].append(capture)
        room -= capture.size
    return parts
