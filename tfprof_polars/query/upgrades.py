"""Today's tables and summaries, as SQL over what an edition stored.

Stored tables and the four aggregations read as they were written. What they lack is derived where the tables suffice,
and is else NULL or empty. The other summaries are made again if older rules made them and their tables are all there.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tfprof_polars.model.exports import OPTIONAL, PINNED, RULES_VERSION
from tfprof_polars.model.schema import LONG_TABLES, SUMMARY_VIEWS, TABLES
from tfprof_polars.query import catalog
from tfprof_polars.query.catalog import View
from tfprof_polars.query.editions import Edition, no_rows, types_of


class _Recipe(NamedTuple):
    select: str  # It reads the stored rows as `_stored_<name>`.
    reads: Sequence[str] = ()
    unknown: Sequence[str] = ()  # The columns that are NULL for lack of anything to make them from.
    is_stored: bool = False  # Whether it reads the stored rows.


class Upgrade:
    def __init__(self, edition: Edition, tables: Sequence[str]) -> None:
        """`tables` are those that the export would store today."""
        self.edition, self._tables = edition, tables
        self._recipes: dict[str, _Recipe | None] = {}

    def select(self, name: str, stored: Callable[[str], str | None]) -> str:
        """All of today's columns. `stored` gives a SELECT of a table's stored rows, or None if there are none."""

        def rows(table: str) -> str:
            lacking = self.edition.lacks(table)
            if not (select := stored(table)):
                return no_rows(table)
            if table in TABLES or lacking or self.edition.rules_version < RULES_VERSION:
                cells = (
                    f'NULL::{kind} AS "{one}"' if one in lacking else f'"{one}"'
                    for one, kind in types_of(table).items()
                )
            else:
                cells = (f'"{one}"' for one in self.edition.columns[table])
            return f"SELECT {', '.join(cells)} FROM ({select})"

        if (recipe := self._recipe(name)) is None:
            return no_rows(name)
        if recipe.select == f"FROM _stored_{name}":
            return rows(name)
        parts = []
        for one, needed in self._in_order([name]).items():
            parts += [f"_stored_{one} AS NOT MATERIALIZED ({rows(one)})"] if needed.is_stored else []
            is_long = one in LONG_TABLES or not set(LONG_TABLES).isdisjoint(needed.reads if one[0] == "_" else ())
            parts.append(f"{one} AS {'NOT ' * is_long}MATERIALIZED (\n{needed.select}\n)")
        return "WITH " + ",\n".join(parts) + f"\nFROM {name}"

    def known_columns(self, name: str) -> list[str]:
        """Today's columns that are stored or can be made. There are none if the whole table is unknown."""
        recipe = self._recipe(name)
        return [column for column in types_of(name) if column not in recipe.unknown] if recipe else []

    def unknown(self) -> list[str]:
        """The tables that read as empty, and as `table.column` the columns that read as NULL."""
        found = []
        for name in self._tables:
            recipe = self._recipe(name)
            found += [f"{name}.{one}" for one in recipe.unknown if one in types_of(name)] if recipe else [name]
        return found

    def _in_order(self, names: Iterable[str]) -> dict[str, _Recipe]:
        ordered: dict[str, _Recipe] = {}
        for name in names:
            if name not in ordered:
                recipe = self._recipe(name) or _Recipe(no_rows(name))
                ordered |= self._in_order(recipe.reads) | {name: recipe}
        return ordered

    def _recipe(self, name: str) -> _Recipe | None:
        """None if nothing is known of it."""
        if name not in self._recipes:
            self._recipes[name] = None  # What is being derived cannot serve to derive itself.
            self._recipes[name] = self._choose(name)
        return self._recipes[name]

    def _choose(self, name: str) -> _Recipe | None:
        if name not in self.edition.columns:
            return self._derived_whole(name) if name in TABLES else self._made(name) or self._derived_whole(name)
        as_stored = _Recipe(f"FROM _stored_{name}", (), self.edition.lacks(name), is_stored=True)
        if name in TABLES or name in PINNED:
            return self._completed(name, as_stored)
        if as_stored.unknown or self.edition.rules_version < RULES_VERSION:
            made = self._made(name)
            if made and (name == "advice" or not made.unknown):
                return made
        return self._completed(name, as_stored)

    def _made(self, name: str) -> _Recipe | None:
        """A view over today's form of what it reads. Its `unknown` are the unknown columns that it names."""
        view = catalog.views()[name]
        if name == "advice":
            if not (possible := [one for one, checker in catalog.checkers().items() if self._can_run(checker)]):
                return None
            view = catalog.advice_of(possible)
            return _Recipe(f"FROM ({view.select}\n) WHERE message IS NOT NULL", view.reads)
        if not self._can_run(view):
            return None
        unknown = [column for recipe in map(self._recipe, view.reads) if recipe for column in recipe.unknown]
        unknown = [column for column in unknown if column not in OPTIONAL]
        if name not in SUMMARY_VIEWS and "*" in re.sub(r"\(\*\)|--.*", "", view.select):  # It may pass them on unnamed.
            return _Recipe(view.select, view.reads, unknown)
        named = set(re.findall(r"\w+", re.sub(r"--.*", "", view.select)))
        return _Recipe(view.select, view.reads, [column for column in dict.fromkeys(unknown) if column in named])

    def _can_run(self, view: View) -> bool:
        optional = {*OPTIONAL, *re.findall(r"(\w+)  -- Optional\.", view.select)}
        return all(read in optional or self._recipe(read) for read in view.reads)

    def _derived_whole(self, name: str) -> _Recipe | None:
        view = catalog.derivations().get(name)
        if view is None or re.search(r"(FROM|JOIN) stored\b", view.select) or not self._can_run(view):
            return None
        cells = (f'"{column}"::{kind} AS "{column}"' for column, kind in types_of(name).items())
        return _Recipe(f"SELECT {', '.join(cells)} FROM ({view.select}\n)", view.reads)

    def _completed(self, name: str, recipe: _Recipe) -> _Recipe:
        """The stored rows, with the columns that they lack filled in as far as can be."""
        if recipe.unknown and (view := catalog.derivations().get(name)):
            columns = [column for column in recipe.unknown if f"derived_{column}" in view.words]
            if columns and self._can_run(view):
                rows = f"(WITH stored AS NOT MATERIALIZED ({recipe.select}) FROM ({view.select}\n)) AS old"
                recipe = _filled(name, recipe, {column: f"derived_{column}" for column in columns}, rows, view.reads)
        if name in PINNED and recipe.unknown and (made := self._made(name)):
            columns = [column for column in recipe.unknown if column not in made.unknown]
            same = " AND ".join(f"old.{key} IS NOT DISTINCT FROM new.{key}" for key in ("profile_id", *PINNED[name]))
            rows = (
                f"(SELECT *, row_number() OVER () AS _place FROM ({recipe.select})) AS old "
                f"LEFT JOIN ({made.select}\n) AS new ON {same} ORDER BY _place"
            )
            if columns:
                filled = _filled(name, recipe, {column: f'new."{column}"' for column in columns}, rows, made.reads)
                is_sure = set(made.unknown) <= set(recipe.unknown)  # Else any of them may rest on an unknown one.
                recipe = filled if is_sure else filled._replace(unknown=recipe.unknown)
        return recipe


def _filled(name: str, recipe: _Recipe, values: dict[str, str], rows: str, reads: Sequence[str]) -> _Recipe:
    cells = (
        f'{values[column]}::{kind} AS "{column}"' if column in values else f'old."{column}"'
        for column, kind in types_of(name).items()
    )
    unknown = [column for column in recipe.unknown if column not in values]
    return _Recipe(f"SELECT {', '.join(cells)} FROM {rows}", [*recipe.reads, *reads], unknown, is_stored=True)
