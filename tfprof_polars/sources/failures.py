"""A source that could not be read, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tfprof_polars.errors import ProfileError
from tfprof_polars.ingest.profile import Profile
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.schema import TABLES
from tfprof_polars.sources.locations import canonical, digest, is_url, printable


@dataclass(frozen=True)
class Failure:
    identity: Identity
    message: str

    @classmethod
    def at(cls, location: str, cause: str) -> "Failure":
        location = location if is_url(location) else canonical(location)
        return cls(Identity(digest(location), "", "", printable(location), printable(location), ""), cause)


def failure_rows(failures: Sequence[Failure]) -> pl.DataFrame:
    rows = [
        (one.identity.profile_id, one.identity.run or None, one.identity.host or None, one.identity.path, one.message)
        for one in failures
    ]
    return pl.DataFrame(rows, TABLES["failures"].dtypes, orient="row") if rows else TABLES["failures"].empty


def skipped_files(profile: Profile) -> list[Failure]:
    return [Failure.at(location, cause) for location, cause in profile.skipped.items()]


def all_failed(failures: list[Failure]) -> ProfileError:
    return ProfileError("\n".join(failure.message for failure in failures) or "no source was given")
