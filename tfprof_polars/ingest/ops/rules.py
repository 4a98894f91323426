"""Applies the user's own rules to the kinds of a timeline."""

from collections.abc import Sequence

import polars as pl

from tfprof_polars.ingest.timeline.roles import Role, on
from tfprof_polars.model.categories import STEP_CATEGORIES
from tfprof_polars.model.rules import category_by_rules


def with_rules(op_kinds: pl.DataFrame, kinds: pl.DataFrame, rules: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """A rule may match an op, a kernel, or a host event that is no op. `ruled_category` is NULL where none does."""
    ruled = category_by_rules(rules, pl.coalesce("name", pl.lit(kinds["name"])), pl.col("kernel"))
    is_work = pl.col("side").is_not_null() | pl.lit(kinds.select(on(Role.HOST)).to_series())
    ruled_category = pl.col("ruled_category")
    activity = ruled_category.replace_strict(STEP_CATEGORIES, range(len(STEP_CATEGORIES)), default=None)
    return op_kinds.with_columns(ruled_category=pl.when(is_work).then(ruled)).with_columns(
        category=pl.coalesce(ruled_category, "category"), activity=pl.coalesce(activity, "activity").cast(pl.Int32)
    )
