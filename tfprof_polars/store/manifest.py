"""Which tables an export holds, and in which format version."""

import json
from typing import NamedTuple, Self

from tfprof_polars.errors import DatasetError
from tfprof_polars.model.layout import MANIFEST
from tfprof_polars.model.schema import FORMAT_VERSION, SUMMARY_VIEWS, TABLES

EXPORTABLE = (*TABLES, *SUMMARY_VIEWS)
_ALWAYS = ("profiles", "diagnostics", "labels", "failures")
_SUMMARIES = ("steps", "step_breakdown", "device_step_breakdown", *SUMMARY_VIEWS)


class Manifest(NamedTuple):
    tables: tuple[str, ...]

    @classmethod
    def choosing(cls, names: list[str] | None) -> Self:
        """All tables, or those named. `summaries` stands for every table that does not grow with the events."""
        chosen = {*_ALWAYS, *(EXPORTABLE if names is None else names)}
        if "summaries" in chosen:
            chosen = chosen - {"summaries"} | set(_SUMMARIES)
        if unknown := sorted(chosen - set(EXPORTABLE)):
            raise ValueError(f"cannot export {', '.join(unknown)}; choose from summaries, {', '.join(EXPORTABLE)}")
        return cls(tuple(name for name in EXPORTABLE if name in chosen))

    @classmethod
    def parse(cls, text: str | bytes, location: str) -> Self:
        try:
            fields = json.loads(text)
            if (version := int(fields["format_version"])) > FORMAT_VERSION:
                raise DatasetError(
                    f"{location}: has format version {version}, and this tfprof reads up to version {FORMAT_VERSION}; "
                    "upgrade tfprof-polars"
                )
            return cls(tuple(name for name in EXPORTABLE if name in fields["tables"]))
        except (ValueError, LookupError, TypeError):
            raise DatasetError(f"{location}: its {MANIFEST} is damaged") from None

    @classmethod
    def shared_by(cls, manifests: list[Self]) -> Self | None:
        """The tables that all have, or None if that is every table."""
        tables = tuple(name for name in EXPORTABLE if all(name in manifest.tables for manifest in manifests))
        return None if tables == EXPORTABLE else cls(tables)

    def agreeing(self, wanted: Self | None, location: str) -> Self:
        """A table that only some profiles had would give silently partial answers."""
        if wanted is not None and wanted != self:
            differing = ", ".join(sorted(set(wanted.tables) ^ set(self.tables)))
            raise DatasetError(f"{location}: was exported with other tables ({differing}); export to a new place")
        return self

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, "tables": self.tables}, indent=2) + "\n"
