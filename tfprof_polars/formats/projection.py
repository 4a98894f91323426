"""Which of an event's stats to keep, and in what form.

Most of what an event says, it says in common with many others. Events that agree in line group, name and *shared*
stats are of one *kind*, so that text is handled once per kind. An event's *own* stats are numbers that vary.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, Longs
from tfprof_polars.columns.series import indices_of
from tfprof_polars.formats.sparse import Packed, Sparse

OCCURRENCES = "num_occurrences"  # XEvent.num_occurrences, delivered like an own stat.


@dataclass(frozen=True)
class Projection:
    line_groups: Array  # For each line. Lines of one group lie in one plane.
    shared: Sequence[frozenset[str]]  # For each plane.
    own: Mapping[str, str]  # From a stat's name to the name under which it is delivered.
    real: frozenset[str]  # The own stats that are delivered as doubles; the others count only if they are integers.


@dataclass
class RawEvents:
    """The events of all lines, line after line."""

    line_sizes: Longs
    kind: Indices
    offset_ps: Longs  # From the timestamp of its line.
    duration_ps: Longs
    own: dict[str, Packed]
    kinds: pl.DataFrame  # line_group, event_type_id
    kind_stats: pl.DataFrame  # Long rows, whose owner is a kind.
    has_invalid_text: bool


def own_stats(stats: pl.DataFrame, projection: Projection) -> dict[str, Sparse]:
    """The own stats among long rows whose owners are events."""
    named = stats.with_columns(pl.col("name").replace_strict(projection.own, default=None)).drop_nulls("name")
    own = {}
    for (name,), part in named.group_by("name"):
        value = pl.coalesce("double_value", "int_value") if name in projection.real else pl.col("int_value")
        rows = part.select("owner", value=value).drop_nulls().unique("owner", keep="last").sort("owner")
        if rows.height:
            own[name] = Sparse(indices_of(rows["owner"]), rows["value"].to_numpy())
    return own
