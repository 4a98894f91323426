"""Reads an exported .duckdb file."""

import shutil
import tempfile
import weakref
from collections.abc import Collection
from pathlib import Path

import duckdb
import polars as pl

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST_TABLE
from tfprof_polars.model.schema import SUMMARY_VIEWS, conform
from tfprof_polars.query.connection import Connection, connect
from tfprof_polars.query.quoting import literal, literals
from tfprof_polars.sources.locations import digest, is_url, open_filesystem, remote_errors
from tfprof_polars.store.exports import Export, reading
from tfprof_polars.store.manifest import Manifest


class DatabaseFile(Export):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.alias, self._path = f"export_{digest(self.location)}", self.location
        if is_url(self.location):  # DuckDB attaches only local files.
            self._path = str(Path(folder := tempfile.mkdtemp(prefix="tfprof-"), "copy.duckdb"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            filesystem, path = open_filesystem(self.location)
            with remote_errors(self.location):
                filesystem.get_file(path, self._path)
        with connect() as connection, reading(self):
            self.attach(connection)
            try:
                rows = connection.sql(f"SELECT manifest FROM {self.alias}.{MANIFEST_TABLE}").fetchall()
            except duckdb.CatalogException:
                raise DatasetError(f"{self.label}: is a DuckDB file, but not one that tfprof exported") from None
            self.manifest = Manifest.parse(rows[0][0] if rows else "", self.label)
            self._frames = {
                table: pl.DataFrame(connection.sql(f"FROM {self.alias}.{table}"))
                for table in ("profiles", "labels", "failures")
            }

    def attach(self, connection: Connection) -> None:
        with reading(self):
            connection.execute(f"ATTACH IF NOT EXISTS {literal(self._path)} AS {self.alias} (READ_ONLY, TYPE duckdb)")
            connection.complete()

    def stored(self, table: str, profile_ids: Collection[str]) -> str | None:
        order = " ORDER BY run, host, profile_id, rowid" * (table in SUMMARY_VIEWS)  # That which their views give.
        select = f"FROM {self.alias}.{table} WHERE profile_id IN ({literals(profile_ids)}){order}"
        return select if profile_ids else None

    def rows(self, table: str, columns: pl.Schema) -> pl.DataFrame:
        with reading(self):
            return conform(self._frames[table], columns)
