"""The views in sql/. A file's opening comment describes its view, and a comment after a column that column."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tfprof_polars.model.schema import TABLES
from tfprof_polars.query.facts import fact_views, with_remedies, with_traits

_CHECKERS = "-- The catalog puts the union of all checkers here."


class View(NamedTuple):
    description: str
    select: str
    reads: tuple[str, ...]

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.select))

    @property
    def column_comments(self) -> dict[str, str]:
        outer_select = self.select[max(0, self.select.rfind("\nSELECT\n")) :]
        return dict(re.findall(r"\b(\w+),?  -- (.*)", outer_select))


@cache
def views() -> dict[str, View]:
    # Python started in a checkout imports the package from there, where sql/ lies beside it.
    folder = files("tfprof_polars.sql") if find_spec("tfprof_polars.sql") else Path(__file__).parents[2] / "sql"
    texts = _read_folder(folder) | fact_views()
    checkers = [
        f"SELECT '{name}' AS checker, profile_id, severity, message, weight::DOUBLE AS weight\n"
        f"FROM (\n{text.rstrip().rstrip(';')}\n) AS finding(profile_id, severity, message, weight)"
        for name, text in _read_folder(folder / "checkers").items()
    ]
    texts["advice"] = texts["advice"].replace(_CHECKERS, "\nUNION ALL\n".join(checkers))
    return {name: _parse(name, with_remedies(with_traits(text)), {*texts, *TABLES}) for name, text in texts.items()}


def public_names() -> list[str]:
    return [*TABLES, *(name for name in views() if not name.startswith("_"))]


def in_creation_order(names: Iterable[str]) -> list[str]:
    """These tables and views and all that they read, each after what it reads."""
    ordered: dict[str, None] = {}
    for name in names:
        if name not in ordered:
            ordered |= dict.fromkeys([*in_creation_order(views()[name].reads if name in views() else ()), name])
    return list(ordered)


def describe(name: str) -> str:
    return TABLES[name].description if name in TABLES else views()[name].description


def describe_column(name: str, column: str) -> str | None:
    """A view's column without a comment means what it means in the first thing read that has it."""
    if name in TABLES:
        found = TABLES[name].columns.get(column)
        return found.description if found else None
    view = views()[name]
    inherited = (describe_column(source, column) for source in view.reads)
    return view.column_comments.get(column) or next(filter(None, inherited), None)


def _read_folder(folder: Traversable) -> dict[str, str]:
    scripts = sorted((file for file in folder.iterdir() if file.name.endswith(".sql")), key=lambda file: file.name)
    return {file.name.removesuffix(".sql"): file.read_text(encoding="utf-8") for file in scripts}


def _parse(name: str, text: str, known: set[str]) -> View:
    header, _, select = text.partition(f"CREATE VIEW {name} AS\n")
    return View(
        description=" ".join(line.removeprefix("--").strip() for line in header.splitlines()),
        select=select.rstrip().rstrip(";"),
        reads=tuple(dict.fromkeys(word for word in re.findall(r"(?:FROM|JOIN) (\w+)", select) if word in known)),
    )
