"""All the profiles that some sources hold, with their run names, before any profile file is read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from tfprof_polars.engine.stored import StoredProfile
from tfprof_polars.errors import TfprofError
from tfprof_polars.model.identity import Identity
from tfprof_polars.sources.failures import Failure
from tfprof_polars.sources.locations import canonical, is_url
from tfprof_polars.sources.run_names import choose_runs, name_runs, place_of
from tfprof_polars.sources.search import Capture, Findings
from tfprof_polars.store.exports import Export, open_export, read_identities


@dataclass(frozen=True)
class Inventory:
    captures: list[Capture]
    stored: list[StoredProfile]
    exports: list[Export]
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
