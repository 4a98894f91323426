"""Reads exported datasets and .duckdb files, as SQL over their storage."""

import glob
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.identity import Identity
from tfprof_polars.model.layout import MANIFEST, MANIFEST_TABLE, NO_FAILURES
from tfprof_polars.query.connection import Connection, connect
from tfprof_polars.query.quoting import literal, literals
from tfprof_polars.sources.locations import canonical, digest, is_url, open_filesystem, remote_errors
from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store.manifest import Manifest


class Export(ABC):
    manifest: Manifest

    def __init__(self, location: str) -> None:
        self.label, self.location = location, canonical(location)

    @abstractmethod
    def attach(self, connection: Connection) -> None:
        """Make it readable in this connection. From then on it has its manifest."""

    def is_known_empty(self, table: str) -> bool:
        """Asking costs no connection."""
        return False

    @abstractmethod
    def select(self, table: str, profile_ids: Collection[str] | None = None) -> str | None:
        """A SELECT of these profiles' rows, or of all that are stored; None if there can be none."""


def open_export(location: str) -> Export:
    return Dataset(location) if kind_of(location) == "directory" else DatabaseFile(location)


class Dataset(Export):
    """`DIR/<table>/<profile_id>.parquet`. A profile is committed once its file in `profiles` is there."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        filesystem, root = open_filesystem(self.location)
        with remote_errors(self.location):
            self.manifest = Manifest.parse(filesystem.cat_file(f"{root}/{MANIFEST}"), self.label)

    def is_known_empty(self, table: str) -> bool:
        return self.stored_ids(table) in ([], [NO_FAILURES])

    def attach(self, connection: Connection) -> None:
        if is_url(self.location) and not connection.filesystem_is_registered(self.location.partition("://")[0]):
            connection.register_filesystem(open_filesystem(self.location)[0])

    def select(self, table: str, profile_ids: Collection[str] | None = None) -> str | None:
        ids = self.stored_ids(table) if profile_ids is None else profile_ids
        folder = glob.escape(f"{self.location}/{table}")
        files = literals(f"{folder}/{glob.escape(profile_id)}.parquet" for profile_id in ids)
        return f"SELECT * FROM read_parquet([{files}], hive_partitioning = false)" if ids else None

    def stored_ids(self, table: str) -> list[str]:
        filesystem, root = open_filesystem(self.location)
        try:
            with remote_errors(self.location):
                names = [path.rpartition("/")[2] for path in filesystem.ls(f"{root}/{table}", detail=False)]
        except FileNotFoundError:
            return []
        return sorted(name.removesuffix(".parquet") for name in names if name.endswith(".parquet") and name[0] != ".")


class DatabaseFile(Export):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._alias, self._path = f"export_{digest(self.location)}", self.location
        if is_url(self.location):  # DuckDB attaches only local files.
            self._copy = tempfile.TemporaryDirectory(prefix="tfprof-")
            self._path = str(Path(self._copy.name, "copy.duckdb"))
            filesystem, path = open_filesystem(self.location)
            with remote_errors(self.location):
                filesystem.get_file(path, self._path)

    def attach(self, connection: Connection) -> None:
        try:
            connection.execute(f"ATTACH IF NOT EXISTS {literal(self._path)} AS {self._alias} (READ_ONLY, TYPE duckdb)")
            connection.complete()
            rows = connection.sql(f"SELECT manifest FROM {self._alias}.{MANIFEST_TABLE}").fetchall()
        except duckdb.CatalogException:
            raise DatasetError(f"{self.label}: is a DuckDB file, but not one that tfprof exported") from None
        except duckdb.Error as error:
            raise DatasetError(f"{self.label}: {str(error).splitlines()[0]}") from None
        self.manifest = Manifest.parse(rows[0][0] if rows else "", self.label)

    def select(self, table: str, profile_ids: Collection[str] | None = None) -> str | None:
        everything = f"SELECT * FROM {self._alias}.{table}"
        if profile_ids is None:
            return everything
        return f"{everything} WHERE profile_id IN ({literals(profile_ids)})" if profile_ids else None


def read_identities(export: Export) -> list[Identity]:
    identities = [Identity(*row) for row in read_rows(export, "profiles", Identity._fields)]
    return sorted(identities, key=lambda identity: (identity.run, identity.host))


def read_rows(export: Export, table: str, columns: Sequence[str]) -> list[tuple[Any, ...]]:
    if export.is_known_empty(table):
        return []
    with connect() as connection:
        export.attach(connection)
        if (select := export.select(table)) is None:
            return []
        with reading(export):
            return connection.sql(f"SELECT {', '.join(columns)} FROM ({select})").fetchall()


@contextmanager
def reading(export: Export) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        raise DatasetError(f"{export.label}: {str(error).splitlines()[0]}") from None
