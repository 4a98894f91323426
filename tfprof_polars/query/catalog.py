"""The views in sql/. A file's opening comment describes its view, and a comment after a column that column."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from tfprof_polars.model.schema import TABLES, is_long
from tfprof_polars.query.facts import fact_views, with_remedies, with_traits
from tfprof_polars.query.parsing import tables_named
from tfprof_polars.version import sql_folder

_CHECKERS = "-- The catalog adds each checker here, by the names of its columns."


@dataclass(frozen=True)
class View:
    description: str
    text: str  # As it is written, with calls of what facts.py fills in.

    @cached_property
    def select(self) -> str:
        return with_remedies(with_traits(self.text))

    @property
    def reads(self) -> list[str]:
        return _reads(self.select)

    @property
    def words(self) -> set[str]:
        return _words(self.select)

    @property
    def columns(self) -> list[str]:
        """Read from the text, which is far quicker than planning it. Its last SELECT must name each column."""
        text = re.sub(r"--.*|'[^']*'", "", self.select)
        while (flatter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
            text = flatter
        listed = text.partition("SELECT")[2].partition("\nFROM")[0]
        return [re.findall(r"\w+", column)[-1] for column in listed.split(",")]

    @property
    def column_comments(self) -> dict[str, str]:
        outer_select = self.select[max(0, self.select.rfind("\nSELECT\n")) :]
        return dict(re.findall(r"\b(\w+),?  -- (.*)", outer_select))


@cache
def views() -> dict[str, View]:
    texts = _view_texts() | {"advice": _advice_text(checkers())}
    return {name: _parse(name, text) for name, text in texts.items()}


@cache
def checkers() -> dict[str, View]:
    return {name: View("", text) for name, text in _read_folder(sql_folder() / "checkers").items()}


def advice_on(subjects: Collection[str]) -> View:
    """The view `advice`, without the checkers whose first line names only other subjects. Each takes 2 ms to plan."""
    names = (name for name in checkers() if not (own := subjects_of(name)) or not own.isdisjoint(subjects))
    return _parse("advice", _advice_text(names))


def subjects_of(checker: str) -> set[str]:
    found = re.match("-- Subjects: (.*)", checkers()[checker].text)
    return set(found[1].split(", ")) if found else set()


@cache
def upgrades() -> dict[str, View]:
    """The files of sql/upgrades/, by the table or summary that they complete."""
    return {name: View("", text) for name, text in _read_folder(sql_folder() / "upgrades").items()}


def public_names() -> list[str]:
    return [*TABLES, *(name for name in views() if not name.startswith("_"))]


def names_in(sql: str) -> list[str]:
    """The tables and views that a query names."""
    return [name for name in tables_named(sql) if name in TABLES or name in _view_texts()]


def warm_up() -> None:
    """Start DuckDB and read sql/, which the first query would otherwise wait for."""
    names_in("FROM profiles")
    views()


def tables_behind(names: Iterable[str], supplied: Collection[str]) -> dict[str, set[str] | None]:
    """The tables, and the `supplied` views, from which these are computed.

    Each comes with words that include the columns that are read, or with None if it is named itself.
    """
    found: dict[str, set[str] | None] = {}
    waiting: list[tuple[str, set[str] | None]] = [(name, None) for name in names]
    seen = set()
    for name, words in waiting:
        if name in TABLES or name in supplied:
            known = found.get(name, set())
            found[name] = None if known is None or words is None else known | words
        elif name not in seen:
            seen.add(name)
            waiting += [(read, views()[name].words) for read in views()[name].reads]
    return {name: words if is_long(name) else None for name, words in found.items()}


def in_creation_order(names: Iterable[str], view_of: Callable[[str], View | None] | None = None) -> list[str]:
    """These tables and views and all that they read, each after what it reads. `view_of` stands in for `views`."""
    ordered: dict[str, None] = {}
    for name in names:
        if name not in ordered:
            view = (view_of or views().get)(name)
            ordered |= dict.fromkeys([*in_creation_order(view.reads if view else (), view_of), name])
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


@cache
def _words(select: str) -> set[str]:
    return set(re.findall(r"\w+", select))


@cache
def _reads(select: str) -> list[str]:
    """`names_in`, for our own SQL. It names each table after FROM or JOIN, so the slow parser is not needed."""
    named = re.findall(r"\b(?:FROM|JOIN)\s+(\w+)", re.sub(r"--.*|'[^']*'", "", select))
    return [name for name in dict.fromkeys(named) if name in TABLES or name in _view_texts()]


def _read_folder(folder: Path) -> dict[str, str]:
    found = folder.iterdir() if folder.is_dir() else ()  # A wheel leaves out a folder without scripts.
    scripts = sorted((file for file in found if file.name.endswith(".sql")), key=lambda file: file.name)
    return {file.name.removesuffix(".sql"): file.read_text(encoding="utf-8").rstrip().rstrip(";") for file in scripts}


@cache
def _view_texts() -> dict[str, str]:
    return _read_folder(sql_folder()) | fact_views()


def _advice_text(names: Iterable[str]) -> str:
    findings = (
        f"UNION ALL BY NAME\nSELECT '{name}' AS checker, * FROM (\n{checkers()[name].text}\n)" for name in names
    )
    return _view_texts()["advice"].replace(_CHECKERS, "\n".join(findings))


def _parse(name: str, text: str) -> View:
    header, _, select = text.partition(f"CREATE VIEW {name} AS\n")
    return View(" ".join(line.removeprefix("--").strip() for line in header.splitlines()), select)
