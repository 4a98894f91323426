"""Tells one build of this package from another, where the version number may be the same."""

import os
from functools import cache
from importlib.util import find_spec
from io import FileIO
from pathlib import Path

from xxhash import xxh3_64

_SOURCES = (".py", ".sql", ".pyx", ".pxi", ".pxd", ".toml", ".csv", ".tsv")


def sql_folder() -> Path:
    """Python started in a checkout imports the package from there, where sql/ lies beside it."""
    spec = find_spec("tfprof_polars.sql")
    return Path(spec.origin).parent if spec and spec.origin else Path(__file__).parents[1] / "sql"


@cache
def code_digest() -> str:
    """Of all that decides a figure: the source, the SQL and the tables of data."""
    digest = xxh3_64()
    for root in (Path(__file__).parent, sql_folder()):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__", "sql"})  # A wheel has sql/ inside the package.
            for name in sorted(name for name in names if name.endswith(_SOURCES)):
                with FileIO(f"{folder}/{name}") as file:  # A Path and a buffer would take twice as long.
                    digest.update(name.encode() + file.readall().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
