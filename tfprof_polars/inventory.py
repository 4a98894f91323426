"""All the profiles that some sources hold, with their run names, before any profile file is read."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from tfprof_polars.errors import DatasetError, ProfileError, TfprofError
from tfprof_polars.identity import Identity
from tfprof_polars.ingest.opening import opening_ahead
from tfprof_polars.store.locations import canonical, is_url
from tfprof_polars.store.run_names import choose_runs, name_runs, place_of
from tfprof_polars.store.sources import Capture, Failure, Findings

if TYPE_CHECKING:
    from tfprof_polars.ingest.profile import Profile
    from tfprof_polars.store.exports import Export


@dataclass(frozen=True)
class StoredProfile:
    export: "Export"
    identity: Identity
    stored_run: str  # Its run's name in the export, which another source's run may have taken.


@dataclass(frozen=True)
class Inventory:
    captures: list[Capture]
    stored: list[StoredProfile]
    exports: list["Export"]
    failures: list[Failure]
    searched: list[str]  # The sources of which nothing was filtered out.

    @classmethod
    def of(cls, sources: Iterable[str]) -> Self:
        """A profile in several sources counts once; its own file wins over an export of it."""
        sources = list(sources)
        findings = Findings().search(sources)
        stored: dict[str, StoredProfile] = {}
        exports = []
        for location in dict.fromkeys(findings.exports):
            from tfprof_polars.store.exports import open_export

            try:
                export = open_export(location)
                for identity in read_identities(export):
                    stored.setdefault(identity.profile_id, StoredProfile(export, identity, identity.run))
                exports.append(export)
            except (OSError, TfprofError) as error:
                message = str(error) if isinstance(error, TfprofError) else f"{location}: {error}"
                findings.failures.append(Failure.at(location, message))

        settled: dict[str, str] = {}
        places, taken = {}, set()
        for profile in stored.values():
            run, run_path = profile.identity.run, profile.identity.run_path
            if run_path not in settled and run not in taken:
                settled[run_path] = run
                taken.add(run)
            places[run_path] = place_of(profile.identity)
        places |= {capture.identity.run_path: capture.place for capture in reversed(findings.captures.values())}
        names = name_runs(places, settled)

        def named(identity: Identity) -> Identity:
            return identity._replace(run=names[identity.run_path])

        captures = [replace(capture, identity=named(capture.identity)) for capture in findings.captures.values()]
        return cls(
            sorted(captures, key=lambda capture: (capture.identity.run, capture.identity.host)),
            [replace(one, identity=named(one.identity)) for key, one in stored.items() if key not in findings.captures],
            exports,
            findings.failures,
            [source if is_url(source) else canonical(source) for source in sources if source],
        )

    def choosing(self, run: str | None, *, latest: bool) -> Self:
        identities = [capture.identity for capture in self.captures] + [profile.identity for profile in self.stored]
        chosen = choose_runs(identities, run, latest=latest)
        return replace(
            self,
            captures=[capture for capture in self.captures if capture.identity.run_path in chosen],
            stored=[profile for profile in self.stored if profile.identity.run_path in chosen],
            searched=[] if run or latest else self.searched,
        )

    def reading_ahead(self, *, salvage: bool) -> AbstractContextManager[None]:
        """Scan the first profile while the caller imports Polars, which this module is careful not to."""
        if self.captures and self.captures[0].graphs is None:
            return opening_ahead(self.captures[0].files[0], salvage=salvage)
        return nullcontext()


def read_identities(export: "Export") -> list[Identity]:
    identities = [Identity(*row) for row in read_rows(export, "profiles", Identity._fields)]
    return sorted(identities, key=lambda identity: (identity.run, identity.host))


def read_rows(export: "Export", table: str, columns: Sequence[str]) -> list[tuple[Any, ...]]:
    import duckdb

    from tfprof_polars.query.connection import connect

    if export.is_known_empty(table):
        return []
    with connect() as connection:
        export.attach(connection)
        if (select := export.select(table)) is None:
            return []
        try:
            return connection.sql(f"SELECT {', '.join(columns)} FROM ({select})").fetchall()
        except duckdb.Error as error:
            raise DatasetError(f"{export.label}: {str(error).splitlines()[0]}") from None


def read_capture(capture: Capture, *, salvage: bool) -> "Profile":
    from tfprof_polars.ingest.reading import read_runs, read_xspace

    if capture.graphs is None:
        return read_xspace(capture.identity, capture.files[0], salvage=salvage)
    return read_runs(capture.identity, capture.files, capture.graphs)


def skipped_files(profile: "Profile") -> list[Failure]:
    return [Failure.at(location, cause) for location, cause in profile.skipped.items()]


def all_failed(failures: list[Failure]) -> ProfileError:
    return ProfileError("\n".join(failure.message for failure in failures) or "no source was given")
