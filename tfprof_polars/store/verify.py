"""Reads every byte of a dataset, to find the damage that a look at each file's ends does not show."""

from collections.abc import Sequence

import duckdb

from tfprof_polars.query.connection import connect
from tfprof_polars.store.dataset import Dataset
from tfprof_polars.store.exports import Damage


def find_damage(dataset: Dataset) -> list[Damage]:
    for table in dataset.manifest.folders:
        names = dataset.whole([*dataset.files(table, dataset.records), *dataset.packs(table)])
        _read(dataset, names)
        dataset.folder.drop_copies(names)
    return dataset.damage(dataset.records)


def _read(dataset: Dataset, names: Sequence[str]) -> None:
    if not names:
        return
    try:
        with connect() as connection:
            dataset.attach(connection)
            files = dataset.scan(names, ", union_by_name = true")
            connection.sql(f"SELECT bit_xor(hash(COLUMNS(*))) FROM {files}").fetchall()
    except (duckdb.Error, UnicodeDecodeError):
        if len(names) == 1:
            dataset.mark_damaged(names[0])
        else:
            _read(dataset, names[: len(names) // 2])
            _read(dataset, names[len(names) // 2 :])
