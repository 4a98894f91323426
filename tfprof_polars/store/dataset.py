"""Reads a dataset: a folder for each table, with a loose file for each profile or compacted files for many.

A profile is committed by its row in `profiles`. If that row is in a loose file, all its rows are, and whatever the
compacted files hold of it does not count. Otherwise only the compacted files count. So a single file that comes or goes
switches a profile from one to the other, and no kill can make it lose or double a row.
"""

import glob
import re
from collections.abc import Collection, Sequence
from functools import cached_property

import polars as pl

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import EMPTY, MANIFEST
from tfprof_polars.model.schema import LONG_TABLES, SUMMARY_VIEWS, TABLES
from tfprof_polars.query.connection import Connection, connect
from tfprof_polars.query.quoting import literals
from tfprof_polars.sources.locations import open_filesystem
from tfprof_polars.store.exports import Damage, Export, reading
from tfprof_polars.store.folder import Folder
from tfprof_polars.store.manifest import Manifest
from tfprof_polars.store.parquet import LEAST_BYTES, is_whole, read_all

COPIED = ("profiles", "labels")  # No source can restore these, so their compacted file has a spare copy.

_LOOSE = re.compile(r"([0-9a-f]{16})\.parquet")
_PACK = re.compile(r"compacted-(\d{4,})\.parquet")
_DOWNLOADED_BYTES = 32 << 20


def loose_name(table: str, profile_id: str) -> str:
    return f"{table}/{profile_id}.parquet"


def pack_name(table: str, number: int) -> str:
    return f"{table}/compacted-{number:04}.parquet"


def empty_name(table: str) -> str:
    return f"{table}/{EMPTY}.parquet"


def copy_name(table: str) -> str:
    return f"tfprof-{table}.copy"


class Dataset(Export):
    """What it has read is remembered, so it is opened anew after a change."""

    def __init__(self, location: str, folder: Folder | None = None, manifest: Manifest | None = None) -> None:
        super().__init__(location)
        self.folder = folder or Folder(location)
        self.manifest = manifest or Manifest.parse(self.folder.read(MANIFEST), self.label)
        self._damaged: dict[str, bool] = {}  # For each file that cannot be read, whether it is missing.
        self._checked: set[str] = set()

    def attach(self, connection: Connection) -> None:
        if self.folder.is_remote and not connection.filesystem_is_registered(self.location.partition("://")[0]):
            connection.register_filesystem(open_filesystem(self.location)[0])

    @cached_property
    def loose(self) -> set[str]:
        """The profiles whose rows are in files of their own."""
        return set(self.loose_ids("profiles"))

    @cached_property
    def packed(self) -> list[str]:
        return [profile_id for profile_id in self.records if profile_id not in self.loose]

    def loose_ids(self, table: str) -> list[str]:
        return sorted(found[1] for found in map(_LOOSE.fullmatch, self.folder.names(table)) if found)

    def packs(self, table: str) -> list[str]:
        """Its compacted files, whole or not."""
        return [pack_name(table, number) for number in range(self.manifest.packs.get(table, 0))]

    def stray_packs(self, table: str) -> list[str]:
        """Those that a kill left before the manifest counted them."""
        found = (f"{table}/{name}" for name in self.folder.names(table) if _PACK.fullmatch(name))
        return sorted(set(found) - set(self.packs(table)))

    def readable_packs(self, table: str) -> list[str]:
        whole = self.whole(self.packs(table))
        return self.whole([copy_name(table)]) if table in COPIED and self.packs(table) and not whole else whole

    def whole(self, names: Collection[str]) -> list[str]:
        """Those that look whole. A bucket takes a file all at once, so there its size must do."""
        for name in names:
            if name not in self._checked:
                self._checked.add(name)
                is_remote = self.folder.is_remote
                if (self.folder.size(name) or 0) < LEAST_BYTES if is_remote else not is_whole(self.folder.url(name)):
                    self._damaged[name] = self.folder.size(name) is None
        return [name for name in names if name not in self._damaged]

    def mark_damaged(self, name: str) -> None:
        self._damaged.setdefault(name, False)

    def has_rows(self, profile_id: str, table: str) -> bool:
        """Whether it may have."""
        record = self.records[profile_id]
        return table in self.manifest.editions[record.edition].columns and table not in record.empty

    def files(self, table: str, profile_ids: Collection[str]) -> list[str]:
        """The loose files that these profiles must have."""
        return [loose_name(table, one) for one in profile_ids if one in self.loose and self.has_rows(one, table)]

    def bytes_of(self, profile_id: str) -> int:
        if (size := self.records[profile_id].bytes) is not None:
            return size
        return sum(self.folder.size(loose_name(table, profile_id)) or 0 for table in self.manifest.folders)

    def stored(self, table: str, profile_ids: Collection[str]) -> str | None:
        loose = self.whole(self.files(table, profile_ids))
        packed = [one for one in profile_ids if one not in self.loose]
        selects = [f"FROM {self.scan(loose)}"] if loose else []
        if packed and (packs := self.readable_packs(table)):
            rows = f"{self.scan(packs, ', union_by_name = true')} WHERE profile_id IN ({literals(packed)})"
            if table in SUMMARY_VIEWS:  # The order that their views give.
                selects = [f"SELECT *, file_row_number AS _row FROM {self.scan(loose)}"] if loose else []
                selects.append(f"SELECT *, file_row_number AS _row FROM {rows}")
                return f"FROM ({' UNION ALL BY NAME '.join(selects)}) ORDER BY run, host, profile_id, _row"
            selects.append(f"FROM {rows}")
        return " UNION ALL BY NAME ".join(selects) or None

    def scan(self, names: Sequence[str], options: str = "") -> str:
        """A table function of DuckDB over these files."""
        is_large = self.folder.is_remote and any(
            name.partition("/")[0] in LONG_TABLES or (self.folder.size(name) or 0) > _DOWNLOADED_BYTES for name in names
        )
        with reading(self):
            paths = list(map(self.folder.url, names)) if is_large else self.folder.local_paths(names)
        return f"read_parquet([{literals(map(glob.escape, paths))}], hive_partitioning = false{options})"

    def rows(self, table: str, columns: pl.Schema) -> pl.DataFrame:
        with reading(self):
            ids = self.loose_ids(table)
            # The labels of a profile whose own row is damaged are kept for the export that restores it.
            names = [loose_name(table, one) for one in ids if table != "labels" or one in self.loose]
            loose = self._read(self.whole(names), columns)
            if not self.packs(table):
                return loose
            packed = self._read(self.readable_packs(table), columns)
            if self.packs(table)[0] in self._damaged:
                packed = self._read(self.readable_packs(table), columns)
            return pl.concat([packed.filter(~pl.col("profile_id").is_in(list(self.loose))), loose])

    def damage(self, profile_ids: Collection[str]) -> list[Damage]:
        found = []
        with reading(self):
            unreadable = sorted(self.loose - set(self.records) - set(self.manifest.removing))
            found += [Damage(loose_name("profiles", one), "profiles", False, (one,)) for one in unreadable]
            self.failures  # noqa: B018 (reading them shows their damage)
            own = [one for one in profile_ids if one in self.loose]
            packed = [one for one in profile_ids if one not in self.loose]
            for table in self.manifest.folders:
                if table == "failures":
                    names = [loose_name(table, one) for one in self.loose_ids(table)]
                    found += [Damage(name, table, False, ()) for name in names if name in self._damaged]
                    continue
                self.whole([*(names := self.files(table, own)), *self.packs(table)])
                for name in (name for name in names if name in self._damaged):
                    found.append(Damage(name, table, self._damaged[name], (name[len(table) + 1 : -len(".parquet")],)))
                for name in (name for name in self.packs(table) if name in self._damaged):
                    lost = self.lost_with_packs(table, packed)
                    if lost or table in COPIED or len(packed) == len(self.packed):
                        found.append(Damage(name, table, self._damaged[name], lost))
        return found

    def lost_with_packs(self, table: str, profile_ids: Collection[str]) -> tuple[str, ...]:
        """Those of these compacted profiles that no readable compacted file has."""
        present = {one for name in self.readable_packs(table) for one in self.ids_in(name)}
        if table in COPIED and self.readable_packs(table):
            return ()
        return tuple(one for one in profile_ids if self.has_rows(one, table) and one not in present)

    def ids_in(self, name: str) -> set[str]:
        with connect() as connection, reading(self):
            self.attach(connection)
            return {row[0] for row in connection.sql(f"SELECT DISTINCT profile_id FROM {self.scan([name])}").fetchall()}

    def run_of(self, profile_id: str) -> str | None:
        """The run's name of a profile whose row in `profiles` is damaged, from any of its other files."""
        schema = pl.Schema({"run": TABLES["labels"].dtypes["run"]})
        for table in (table for table in reversed(self.manifest.folders) if table not in ("profiles", "failures")):
            if self.folder.size(name := loose_name(table, profile_id)):
                with reading(self):
                    if (runs := self._read([name], schema)["run"].drop_nulls()).len():
                        return str(runs[0])
        return None

    def check_identities(self) -> None:
        """Without them, a change could not tell which rows to keep."""
        self.records  # noqa: B018
        if self.packs("profiles") and not self.readable_packs("profiles"):
            names = f"{self.packs('profiles')[0]} and its copy {copy_name('profiles')}"
            raise DatasetError(f"{self.label}: {names} are both damaged; restore one from a backup, or export anew")

    def _read(self, names: Sequence[str], columns: pl.Schema) -> pl.DataFrame:
        paths = self.folder.local_paths(names)
        try:
            return read_all(paths, columns)
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            if len(names) == 1:
                self.mark_damaged(names[0])
                return columns.to_frame()
        return pl.concat([self._read(half, columns) for half in (names[: len(names) // 2], names[len(names) // 2 :])])
