"""The two kinds of export target. Tasks always write Parquet; for a DuckDB file they write it to a staging dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.identity import Identity
from tfprof_polars.query.connection import connect
from tfprof_polars.query.scripts import dataset_script, describe_and_add_views
from tfprof_polars.sources.locations import canonical
from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store.database_writer import replace_database
from tfprof_polars.store.dataset_writer import DatasetWriter, locked, writing
from tfprof_polars.store.exports import DatabaseFile, Dataset, Export, read_identities
from tfprof_polars.store.manifest import Manifest


@dataclass
class Target:
    writer: DatasetWriter
    exports: list[Export]  # What it holds so far; the later wins.
    committed: dict[str, Identity]
    forgotten: set[str] = field(default_factory=set)

    def forget_failure(self, profile_id: str) -> None:
        self.writer.remove("failures", profile_id)
        self.forgotten.add(profile_id)


@contextmanager
def open_target(location: str, manifest: Manifest | None) -> Iterator[Target]:
    """Without a manifest, a new target gets every table and an existing one keeps its own."""
    if not location:
        raise DatasetError("the target's name is empty")
    with (_database if location.lower().endswith(".duckdb") else _dataset)(location, manifest) as target:
        yield target


@contextmanager
def _dataset(location: str, manifest: Manifest | None) -> Iterator[Target]:
    with DatasetWriter.open(location, manifest) as writer:
        writer.put_script(dataset_script(writer.tables))
        dataset = Dataset(location)
        yield Target(writer, [dataset], {one.profile_id: one for one in read_identities(dataset)})


@contextmanager
def _database(location: str, manifest: Manifest | None) -> Iterator[Target]:
    """The file is rebuilt beside itself and then renamed. After a kill, the staging dataset spares the next export."""
    folder, _, name = canonical(location).replace("\\", "/").rpartition("/")
    with writing(location):
        if kind_of(location) == "directory":
            raise DatasetError(f"{location}: is a folder")
    with locked(f"{folder}/.{name}.lock"):
        existing = DatabaseFile(location) if kind_of(location) else None
        committed = {one.profile_id: one for one in read_identities(existing)} if existing else {}
        manifest = existing.manifest.agreeing(manifest, location) if existing else manifest
        with _dataset(f"{folder}/.{name}.staging", manifest) as staged:
            target = Target(staged.writer, [*filter(None, [existing]), *staged.exports], committed | staged.committed)
            yield target
            with writing(location), connect() as connection:
                staging = Dataset(staged.writer.location)
                if not existing or target.forgotten or any(map(staging.stored_ids, ("profiles", "labels", "failures"))):
                    replace_database(connection, location, existing, staging, target.forgotten, describe_and_add_views)
        staged.writer.delete_all()
