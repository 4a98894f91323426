"""The two kinds of export target. Tasks always write Parquet; for a DuckDB file they write it to a staging dataset."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from tfprof_polars.engine.damage import damage_failures
from tfprof_polars.errors import DatasetError
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query.editions import Edition, Rules
from tfprof_polars.sources.failures import Failure, failure_rows
from tfprof_polars.sources.locations import canonical
from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store import upkeep
from tfprof_polars.store.database import DatabaseFile
from tfprof_polars.store.database_writer import replace_database
from tfprof_polars.store.dataset import loose_name
from tfprof_polars.store.dataset_writer import DatasetWriter, Say, locked
from tfprof_polars.store.exports import Export
from tfprof_polars.store.manifest import Manifest
from tfprof_polars.store.profile_writer import writing

Labels = Mapping[str, Mapping[str, str]]  # By profile id.


class Target(ABC):
    """What an export's target holds. Tasks commit to `writer`'s dataset between `begin` and `committed`."""

    def __init__(self, writer: DatasetWriter, existing: Sequence[Export]) -> None:
        """Of the `existing` exports, the later wins."""
        self.writer, self.label = writer, existing[0].label
        self.tables = writer.manifest.tables
        self.editions = {key: one for export in existing for key, one in export.manifest.editions.items()}
        self.records = {key: record for export in existing for key, record in export.records.items()}
        self.labels: dict[str, Mapping[str, str]] = {k: own for one in existing for k, own in one.labels.items()}
        self.removed = {key: record for key, record in writer.removed.items() if key not in self.records}
        self.failures = {row[0]: row for export in existing for row in export.failures.iter_rows()}
        self._outdated: dict[str, bool] = {}
        self._begun: Collection[str] = ()

    def is_outdated(self, profile_id: str) -> bool:
        if (key := self.records[profile_id].edition) not in self._outdated:
            self._outdated[key] = self.editions[key].is_outdated(self.tables)
        return self._outdated[key]

    def rules_of(self, profile_id: str) -> Rules:
        return self.editions[self.records[profile_id].edition].rules

    @property
    def latest_rules(self) -> Rules:
        used = {record.edition for record in self.records.values()}
        return next((edition.rules for key, edition in reversed(self.editions.items()) if key in used), ())

    def damaged(self) -> set[str]:
        dataset = self.writer.dataset
        return {profile_id for damage in dataset.damage(dataset.records) for profile_id in damage.profile_ids}

    def begin(self, editions: Collection[Edition], profile_ids: Collection[str]) -> None:
        self.editions |= (new := {edition.key: edition for edition in editions})
        manifest = self.writer.manifest.with_editions(new)
        self._begun = profile_ids
        replaces_packed = not set(self.writer.dataset.packed).isdisjoint(profile_ids)
        self.writer.save(replace(manifest, job="tidy") if replaces_packed else manifest)

    def committed(self) -> None:
        """Take note of what the tasks wrote, and in a bucket of what other exports did."""
        self.writer.catch_up(self._begun)
        upkeep.finish_job(self.writer)
        self.editions |= self.writer.manifest.editions
        self.records |= self.writer.dataset.records

    @abstractmethod
    def move(self, identities: Mapping[str, Identity]) -> None:
        """Give these profiles their new paths and fingerprints."""

    @abstractmethod
    def relabel(self, labels: Labels) -> None: ...

    @abstractmethod
    def record_failures(self, forgotten: Collection[str], failures: Sequence[Failure]) -> None: ...

    @abstractmethod
    def finish(self) -> list[Failure]:
        """Returns the damage that is left."""

    def _label_rows(self, labels: Labels) -> pl.DataFrame:
        rows = [
            (key, self.records[key].stored_run, self.records[key].identity.host, *label)
            for key, own in labels.items()
            for label in sorted(own.items())
        ]
        return pl.DataFrame(rows, TABLES["labels"].dtypes, orient="row")


class _DatasetTarget(Target):
    def __init__(self, writer: DatasetWriter) -> None:
        super().__init__(writer, [writer.dataset])
        # Their files are damaged, or a kill left them behind when their profiles were committed.
        self._stale_failures = [one for one in writer.dataset.loose_ids("failures") if one not in self.failures]

    def move(self, identities: Mapping[str, Identity]) -> None:
        def moved(rows: pl.DataFrame, ids: Sequence[str]) -> pl.DataFrame:
            new = pl.DataFrame(
                [identities[one] for one in ids], dict.fromkeys(Identity._fields, pl.String), orient="row"
            )
            return rows.update(new.drop("run", "host"), on="profile_id")

        if identities:
            self.writer.rewrite("profiles", identities, moved)
            self.records |= self.writer.reopen().records

    def relabel(self, labels: Labels) -> None:
        def relabelled(rows: pl.DataFrame, ids: Sequence[str]) -> pl.DataFrame:
            new = self._label_rows({one: labels[one] for one in ids})
            return pl.concat([rows.filter(~pl.col("profile_id").is_in(ids)), new])

        self.writer.rewrite("labels", labels, relabelled)

    def record_failures(self, forgotten: Collection[str], failures: Sequence[Failure]) -> None:
        self.writer.delete([loose_name("failures", one) for one in (*forgotten, *self._stale_failures)])
        for failure in failures:
            self.writer.put(loose_name("failures", failure.identity.profile_id), failure_rows([failure]))

    def finish(self) -> list[Failure]:
        dataset = self.writer.dataset
        if any(one.name in dataset.packs(one.table) for one in dataset.damage(dataset.records)):
            upkeep.tidy(self.writer)
        self.writer.finish()
        dataset = self.writer.dataset
        return damage_failures(dataset, [one for one in dataset.damage(dataset.records) if one.profile_ids])


class _DatabaseTarget(Target):
    """The file is rebuilt beside itself and then renamed. After a kill, the staging dataset spares the next export."""

    def __init__(self, writer: DatasetWriter, location: str, file: DatabaseFile | None) -> None:
        super().__init__(writer, [*filter(None, [file]), writer.dataset])
        self._location, self._file, self._is_changed = location, file, False
        self._moves: Mapping[str, Identity] = {}

    def committed(self) -> None:
        super().committed()
        self.labels |= {key: own for key, own in self.writer.dataset.labels.items() if key in self._begun}
        self._moves = {key: one for key, one in self._moves.items() if not self._was_written(key)}

    def _was_written(self, profile_id: str) -> bool:
        return profile_id in self._begun and profile_id in self.writer.dataset.records

    def move(self, identities: Mapping[str, Identity]) -> None:
        self._is_changed |= bool(identities)
        self._moves = identities

    def relabel(self, labels: Labels) -> None:
        self._is_changed |= bool(labels)
        self.labels |= labels

    def record_failures(self, forgotten: Collection[str], failures: Sequence[Failure]) -> None:
        self._is_changed |= bool(forgotten or failures)
        self.failures = {key: row for key, row in self.failures.items() if key not in forgotten}
        self.failures |= {row[0]: row for row in failure_rows(failures).iter_rows()}

    def finish(self) -> list[Failure]:
        staging = self.writer.dataset
        if staging.records or (self._file and self._is_changed):
            moved = {k: self.records[k]._replace(identity=one) for k, one in self._moves.items() if k in self.records}
            failures = [row for key, row in self.failures.items() if key not in self.records]
            frames = {
                "labels": self._label_rows({key: own for key, own in self.labels.items() if key in self.records}),
                "failures": pl.DataFrame(failures, TABLES["failures"].dtypes, orient="row"),
            }
            replace_database(self._location, self._file, staging, self.records | moved, frames)
        self.writer.delete_all()
        return []


@contextmanager
def open_target(location: str, manifest: Manifest | None, say: Say) -> Iterator[Target]:
    """Without a manifest, a new target gets every table and an existing one keeps its own."""
    if not location:
        raise DatasetError("the target's name is empty")
    if not location.lower().endswith(".duckdb"):
        with DatasetWriter.open(location, manifest, say) as writer:
            upkeep.finish_job(writer)
            yield _DatasetTarget(writer)
        return
    folder, _, name = canonical(location).replace("\\", "/").rpartition("/")
    with writing(location):
        if kind_of(location) == "directory":
            raise DatasetError(f"{location}: is a folder")
    with locked(f"{folder}/.{name}.lock", location, say):
        file = DatabaseFile(location) if kind_of(location) else None
        manifest = Manifest(file.manifest.agreeing(manifest, location).choice) if file else manifest
        with DatasetWriter.open(f"{folder}/.{name}.staging", manifest, say) as writer:
            yield _DatabaseTarget(writer, location, file)
