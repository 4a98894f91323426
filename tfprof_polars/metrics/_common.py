import polars as pl

PROFILE_ORDER = ["run", "host", "profile_id"]


def total(name: str) -> pl.Expr:
    """A sum as in SQL: NULL if nothing was measured, where Polars gives 0."""
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name)


def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return pl.when(whole != 0).then(part / whole)
