"""Yuen's test on trimmed means, widened for drift within a capture and for the spread between captures."""

import polars as pl
from scipy.special import stdtrit

LEAST_SAMPLES = 5
TOO_LITTLE_DATA = "too little data"

_TRIMMED = 0.1
_ERROR_RATE = 0.05  # Two-sided, and shared out among the rows of one table.
_MOST_CORRELATION = 0.9
_PRECISION_MS = 1e-9  # A picosecond. Smaller differences are rounding.


def contrast(base: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """From rows of (key, run, place, ms) for each side: a row for each key, with its change and verdict."""
    rows = _of_side(base).join(_of_side(new), on="key", how="full", coalesce=True, suffix="_new")
    before, after, change = pl.col("ms"), pl.col("ms_new"), pl.col("change_ms")
    has_enough = pl.min_horizontal(pl.col("samples", "samples_new").fill_null(0)) >= LEAST_SAMPLES

    # Each capture has a luck of its own. A side of one run is taken to have as much as the other side shows.
    spread_freedom = pl.col("runs") + pl.col("runs_new") - 2
    spread = (
        pl.col("spread") * (pl.col("runs") - 1) + pl.col("spread_new") * (pl.col("runs_new") - 1)
    ) / spread_freedom.clip(1)
    between = spread * (1 / pl.col("runs") + 1 / pl.col("runs_new"))
    variance = pl.col("variance") + pl.col("variance_new") + between
    freedom = variance**2 / (
        pl.col("variance") ** 2 / pl.col("freedom")
        + pl.col("variance_new") ** 2 / pl.col("freedom_new")
        + between**2 / spread_freedom.clip(1)
    )
    # The ratio's variance, on the log scale. Noise grows with time, so the spread is relative too.
    relative = (pl.col("variance") + between) / before**2 + pl.col("variance_new") / after**2
    rows = rows.with_columns(
        change_ms=after.fill_null(0) - before.fill_null(0),
        error=pl.when(has_enough).then(variance.sqrt()),
        relative_error=pl.when(has_enough & (before > 0) & (after > 0)).then(relative.sqrt()),
        freedom=freedom.fill_nan(1).fill_null(1).clip(1),
    )
    tests = max(1, rows["error"].count())
    critical = pl.lit(pl.Series(stdtrit(rows["freedom"].to_numpy(), 1 - _ERROR_RATE / 2 / tests), dtype=pl.Float64))
    margin, ratio_margin = critical * pl.col("error"), (critical * pl.col("relative_error")).clip(None, 50).exp()
    verdict = (
        pl.when(before.is_null())
        .then(pl.lit("added"))
        .when(after.is_null())
        .then(pl.lit("removed"))
        .when(~has_enough)
        .then(pl.lit(TOO_LITTLE_DATA))
        .when(change - margin > _PRECISION_MS)
        .then(pl.lit("slower"))
        .when(change + margin < -_PRECISION_MS)
        .then(pl.lit("faster"))
        .otherwise(pl.lit("within noise"))
    )
    return rows.select(
        "key",
        verdict=verdict,
        base_ms=before,
        new_ms=after,
        change_ms=change,
        low_ms=change - margin,
        high_ms=change + margin,
        change_percent=pl.when(before > 0).then(100 * (after / before - 1)),
        low_percent=100 * (after / before / ratio_margin - 1),
        high_percent=100 * (after / before * ratio_margin - 1),
        base_samples=pl.col("samples").fill_null(0),
        new_samples=pl.col("samples_new").fill_null(0),
    ).sort(-change, "key")


def _of_side(samples: pl.DataFrame) -> pl.DataFrame:
    """The mean of the runs' estimates. `spread` is the variance between runs that their own noise does not explain."""
    runs = _of_runs(samples).filter(pl.col("samples") >= pl.col("samples").max().over("key").clip(None, LEAST_SAMPLES))
    return runs.group_by("key", maintain_order=True).agg(
        pl.col("ms").mean(),
        pl.col("samples", "freedom").sum(),
        variance=pl.col("variance").mean() / pl.len(),
        spread=(pl.col("ms").var() - pl.col("variance").mean()).clip(0).fill_null(0),
        runs=pl.len().cast(pl.Int64),
    )


def _of_runs(samples: pl.DataFrame) -> pl.DataFrame:
    value, count, cut, winsorized = pl.col("ms"), pl.col("samples"), pl.col("cut"), pl.col("winsorized")
    key = ["key", "run"]
    # Trimming would erase what happens only in some steps, such as a checkpoint.
    trimmed = pl.when((value == 0).mean() < 0.5).then((pl.len() * _TRIMMED).floor()).otherwise(0).cast(pl.Int64)
    ordered = samples.sort(*key, "place").with_columns(cut=trimmed.over(key))
    lowest, highest = value.sort().get(cut.first()), value.sort(descending=True).get(cut.first())
    ordered = ordered.with_columns(winsorized=value.clip(lowest.over(key), highest.over(key)))
    deviation = winsorized - winsorized.mean()
    sums = ordered.group_by(key, maintain_order=True).agg(
        cut.first(),
        samples=pl.len().cast(pl.Int64),
        total=winsorized.sum() - cut.first() * (winsorized.min() + winsorized.max()),
        squares=(deviation**2).sum(),
        neighbours=(deviation * deviation.shift()).sum(),
    )
    kept = count - 2 * cut
    # Drift makes neighbours alike, so that they tell less. The sample correlation runs low, by about (1 + 3r) / n.
    sample_correlation = (pl.col("neighbours") / pl.col("squares")).fill_nan(0)
    correlation = (sample_correlation * (1 + 3 / count)).clip(0, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    return sums.select(
        *key,
        "samples",
        ms=pl.col("total") / kept,
        variance=pl.col("squares") / (kept * (kept - 1)).clip(1) * inflation,
        freedom=((kept - 1) * (1 - correlation**2) / (1 + correlation**2)).clip(1),
    )
