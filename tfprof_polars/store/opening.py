"""Opens an export of either kind."""

from tfprof_polars.sources.walking import kind_of
from tfprof_polars.store.database import DatabaseFile
from tfprof_polars.store.dataset import Dataset
from tfprof_polars.store.exports import Export


def open_export(location: str) -> Export:
    return Dataset(location) if kind_of(location) == "directory" else DatabaseFile(location)
