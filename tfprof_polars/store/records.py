"""What an export knows about each of its profiles: a row of `profiles`, with a few private columns."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import polars as pl

from tfprof_polars.model.identity import Identity
from tfprof_polars.sources.run_names import name_runs, place_of
from tfprof_polars.store.manifest import FIRST_EDITION

RECORD_COLUMNS = pl.Schema(
    dict.fromkeys([*Identity._fields, "_edition", "_content", "_empty"], pl.String())
    | {"started_at": pl.Datetime("us"), "duration_ps": pl.Int64(), "is_salvaged": pl.Boolean(), "_bytes": pl.Int64()}
)


class Record(NamedTuple):
    identity: Identity
    stored_run: str  # The name in its rows. Two exports at once may have given another run the same.
    edition: str
    content: str  # See sources/contents.py. Format 1 has none.
    empty: frozenset[str]  # The tables in which it has no rows, and so needs no file.
    started_at: datetime | None
    duration_ps: int | None
    is_salvaged: bool
    bytes: int | None = None  # Of its other files, as they were first written.


def records_of(rows: pl.DataFrame) -> dict[str, Record]:
    """By profile id, in the order of their runs' names, which are made distinct. Of two rows, the later counts."""
    found = {}
    for *fields, edition, content, empty, started_at, duration_ps, is_cut, size in rows.iter_rows():
        identity, tables = Identity(*(field or "" for field in fields)), frozenset((empty or "").split())
        content = content if re.fullmatch(r"\d+:\d+:\w+", content or "") else ""
        found[identity.profile_id] = Record(
            identity,
            identity.run,
            edition or FIRST_EDITION,
            content,
            tables,
            started_at,
            duration_ps,
            bool(is_cut),
            size,
        )
    names = _distinct_names(sorted((one.identity for one in found.values()), key=lambda one: (one.run, one.run_path)))
    records = (one._replace(identity=one.identity._replace(run=names[one.identity.run_path])) for one in found.values())
    return {one.identity.profile_id: one for one in sorted(records, key=lambda one: one.identity[1:3])}


def _distinct_names(identities: Iterable[Identity]) -> dict[str, str]:
    """A name for each run path. Of runs that share a name, the first keeps it."""
    settled, places = settled_names(identities := list(identities)), {}
    for one in identities:
        if one.run_path not in settled:
            places[one.run_path] = place_of(one)
    return name_runs(places, settled)


def settled_names(identities: Iterable[Identity]) -> dict[str, str]:
    settled: dict[str, str] = {}
    taken = set()
    for one in identities:
        if one.run_path not in settled and one.run not in taken:
            settled[one.run_path] = one.run
            taken.add(one.run)
    return settled
