"""What an export says of itself: which tables it keeps, what made its profiles, and what is left to do."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.exports import (
    ALWAYS_EXPORTED,
    COMPANIONS,
    EXPORTABLE,
    FORMAT_VERSION,
    RULES_VERSION,
    STEP_TABLES,
)
from tfprof_polars.model.layout import MANIFEST
from tfprof_polars.model.schema import SUMMARY_VIEWS
from tfprof_polars.query.editions import Edition
from tfprof_polars.store import format_1

FIRST_EDITION = "format-1"  # Of the profiles that name none.

_ALL, _SUMMARIES = "all", "summaries"


@dataclass(frozen=True)
class Manifest:
    choice: tuple[str, ...]  # Names of tables, `summaries` or `all`. The last two grow with tfprof.
    editions: Mapping[str, Edition] = field(default_factory=dict)
    packs: Mapping[str, int] = field(default_factory=dict)  # How many compacted files each table has.
    job: str = ""  # `compact` or `tidy`, from before its first change to after its last.
    removing: tuple[str, ...] = ()  # The profiles that count as gone, though some of their files may be left.

    @classmethod
    def choosing(cls, names: Sequence[str] | None) -> Self:
        """All tables, or those named. `summaries` stands for every table that does not grow with the events."""
        if unknown := sorted(set(names or ()) - {*EXPORTABLE, _SUMMARIES}):
            raise ValueError(f"cannot export {', '.join(unknown)}; choose from summaries, {', '.join(EXPORTABLE)}")
        return cls((_ALL,) if names is None else tuple(sorted(set(names))))

    @classmethod
    def parse(cls, text: str | bytes, location: str) -> Self:
        try:
            fields = json.loads(text)
            if (version := int(fields["format_version"])) > FORMAT_VERSION:
                raise DatasetError(
                    f"{location}: has format version {version}, and this tfprof reads up to version {FORMAT_VERSION}; "
                    "upgrade tfprof-polars"
                )
            if version < FORMAT_VERSION:
                return cls._of_format_1(_names(fields["tables"]))
            return cls(
                _names(fields["choice"]),
                {str(key): _edition(edition) for key, edition in fields["editions"].items()},
                {table: int(fields["packs"][table]) for table in _names(list(fields["packs"]))},
                str(fields["job"]),
                _names(fields["removing"]),
            )
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise DatasetError(f"{location}: its {MANIFEST} is damaged") from None

    @classmethod
    def _of_format_1(cls, tables: Sequence[str]) -> Self:
        columns = {name: text.split() for name, text in format_1.COLUMNS.items() if name in (*tables, *ALWAYS_EXPORTED)}
        if len(columns) == len(format_1.COLUMNS):
            choice = [_ALL]
        elif set(format_1.SUMMARIES) <= set(columns):
            choice = [_SUMMARIES, *set(columns) - set(format_1.SUMMARIES)]
        else:
            choice = list(columns)
        return cls(tuple(sorted(choice)), {FIRST_EDITION: Edition(1, columns)})

    @classmethod
    def shared_by(cls, manifests: Sequence[Self]) -> Self | None:
        """The tables that all have, or None if that is every table."""
        tables = tuple(name for name in EXPORTABLE if all(name in manifest.tables for manifest in manifests))
        if tables == EXPORTABLE:
            return None
        return cls(next((manifest.choice for manifest in manifests if manifest.tables == tables), tables))

    @cached_property
    def tables(self) -> tuple[str, ...]:
        """Those that a profile gets if it is exported today."""
        chosen = {
            *ALWAYS_EXPORTED,
            *self.choice,
            *((*STEP_TABLES, *SUMMARY_VIEWS) if _SUMMARIES in self.choice else ()),
        }
        chosen |= {companion for table in chosen for companion in COMPANIONS.get(table, ())}
        return tuple(name for name in EXPORTABLE if name in chosen or _ALL in chosen)

    @property
    def folders(self) -> list[str]:
        """The tables that any of its profiles may have."""
        return list(dict.fromkeys([*self.tables, *(name for one in self.editions.values() for name in one.columns)]))

    def agreeing(self, wanted: Self | None, location: str) -> Self:
        """Refuses other tables than it has, since one that only some profiles had would give partial answers."""
        if any(edition.rules_version > RULES_VERSION for edition in self.editions.values()):
            raise DatasetError(f"{location}: a newer tfprof wrote to it; upgrade tfprof-polars to change it")
        accepted = [self.tables, *(Manifest(tuple(edition.columns)).tables for edition in self.editions.values())]
        if wanted is not None and wanted.tables not in accepted:
            differing = ", ".join(sorted(set(wanted.tables) ^ set(self.tables)))
            raise DatasetError(f"{location}: was exported with other tables ({differing}); export to a new place")
        return self

    def with_editions(self, editions: Mapping[str, Edition]) -> Self:
        """They come last, since the latest export's rules are those of the next."""
        return replace(
            self, editions={key: one for key, one in self.editions.items() if key not in editions} | {**editions}
        )

    def to_json(self) -> str:
        editions = {key: asdict(edition) for key, edition in self.editions.items()}
        for edition in editions.values():
            edition["columns"] = {table: " ".join(columns) for table, columns in edition["columns"].items()}
        fields = {"format_version": FORMAT_VERSION, "tables": self.tables, "choice": self.choice, "editions": editions}
        return json.dumps(fields | {"packs": self.packs, "job": self.job, "removing": self.removing}, indent=2) + "\n"


def _edition(fields: dict[str, Any]) -> Edition:
    columns = {table: list(_names(fields["columns"][table].split())) for table in _names(list(fields["columns"]))}
    rules = tuple((str(pattern), str(category)) for pattern, category in fields["rules"])
    return Edition(int(fields["rules_version"]), columns, rules)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    """They become parts of paths and of SQL."""
    if not isinstance(names, list) or not all(re.fullmatch(r"\w+", name, re.ASCII) for name in names):
        raise ValueError
    return tuple(names)
