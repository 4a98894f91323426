"""Yuen's test on trimmed means, widened for drift within a capture and for the spread between captures."""

from collections.abc import Sequence

import polars as pl
from scipy.special import stdtrit

LEAST_SAMPLES = 5
TOO_LITTLE_DATA = "too little data"

_TRIMMED = 0.1
_ERROR_RATE = 0.05  # In each direction, and shared out among the rows of one table.
_MOST_CORRELATION = 0.5  # Thirty steps tell little of it, and beyond this its error would hide clear regressions.
_LEAST_STALLS = 3
_LEAST_STALL = 1.15  # Times the usual step.
_STALL_SPREADS = 3
_MOST_LOG = 100
_PRECISION_MS = 1e-9  # A picosecond. Smaller differences are rounding.


def contrast(base: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """From rows of (key, run, place, ms) for each side: a row for each key, with its change and verdict."""
    return judge(estimate(base, new))


def estimate(base: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """What the samples of each key say of both sides. No key bears on another yet."""
    # Noise in time is relative and skewed, so it is judged on logarithms, except where a sample is zero.
    scales = pl.concat([base, new]).group_by("key").agg(is_log=pl.col("ms").min() > 0)
    is_log = pl.col("is_log")
    estimates = [
        _of_side(
            side.join(scales, on="key").with_columns(value=pl.when(is_log).then(pl.col("ms").log()).otherwise("ms"))
        )
        for side in (base, new)
    ]
    return estimates[0].join(estimates[1], on="key", how="full", coalesce=True, suffix="_new").join(scales, on="key")


def judge(rows: pl.DataFrame) -> pl.DataFrame:
    """The estimates of all keys of one table, among which the error rate is shared."""
    is_log = pl.col("is_log")
    has_enough = pl.min_horizontal(pl.col("samples", "samples_new").fill_null(0)) >= LEAST_SAMPLES

    # Each capture has a luck of its own. A side of one run is taken to have as much as the other side shows.
    runs, new_runs = pl.col("runs"), pl.col("runs_new")
    spread_freedom = (runs + new_runs - 2).clip(1)
    spread = (pl.col("spread") * (runs - 1) + pl.col("spread_new") * (new_runs - 1)) / spread_freedom
    parts = [
        (pl.col("variance"), pl.col("freedom")),
        (pl.col("variance_new"), pl.col("freedom_new")),
        (spread * (1 / runs + 1 / new_runs), spread_freedom),
    ]
    variance = pl.sum_horizontal(part for part, _ in parts)
    freedom = variance**2 / pl.sum_horizontal(part**2 / count for part, count in parts)  # Welch and Satterthwaite.
    rows = rows.with_columns(error=pl.when(has_enough).then(variance.sqrt()), freedom=freedom.fill_nan(1).clip(1))
    tests = max(1, rows["error"].count())
    critical = pl.Series(stdtrit(rows["freedom"].to_numpy(), 1 - _ERROR_RATE / tests), dtype=pl.Float64)
    margin = pl.col("error") * critical

    def in_ms(value: pl.Expr) -> pl.Expr:
        return pl.when(is_log).then(value.clip(None, _MOST_LOG).exp()).otherwise(value)

    before, after = in_ms(pl.col("value")), in_ms(pl.col("value_new"))
    change = after.fill_null(0) - before.fill_null(0)
    low, high = (in_ms(pl.col("value_new") + sign * margin) - before for sign in (-1, 1))
    verdict = (
        pl.when(before.is_null())
        .then(pl.lit("added"))
        .when(after.is_null())
        .then(pl.lit("removed"))
        .when(~has_enough)
        .then(pl.lit(TOO_LITTLE_DATA))
        .when(low > _PRECISION_MS)
        .then(pl.lit("slower"))
        .when(high < -_PRECISION_MS)
        .then(pl.lit("faster"))
        .otherwise(pl.lit("within noise"))
    )
    return rows.select(
        "key",
        verdict=verdict,
        base_ms=before,
        new_ms=after,
        change_ms=change,
        low_ms=low,
        high_ms=high,
        change_percent=pl.when(before > 0).then(100 * (after / before - 1)),
        low_percent=pl.when(before > 0).then(100 * low / before),
        high_percent=pl.when(before > 0).then(100 * high / before),
        base_samples=pl.col("samples").fill_null(0),
        new_samples=pl.col("samples_new").fill_null(0),
    ).sort(-pl.col("change_ms"), "key")


def spread_stalls(sides: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Share a stall that recurs at a fixed interval, such as a checkpoint, among the steps up to the next.

    It is part of what a step costs, and no noise. Left where it is, it would be trimmed away or widen the interval.
    """
    ms, is_stall, key = pl.col("ms"), pl.col("is_stall"), ["side", "key", "run"]
    samples = pl.concat(rows.select("key", "run", "place", "ms", side=side) for side, rows in enumerate(sides))
    between = ms.filter(~is_stall).median()
    # A stalled step's usual part is taken to be its neighbour's.
    own = pl.when(~is_stall).then(ms).forward_fill().backward_fill()
    share = pl.when(is_stall).then(ms - between).backward_fill().forward_fill() / pl.col("interval")
    spread = _with_recurring_stalls(samples, key).with_columns(ms=pl.coalesce((own + share).over(key), ms))
    return [spread.filter(side=side).select("key", "run", "place", "ms") for side in range(len(sides))]


def _with_recurring_stalls(samples: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Adds `is_stall` for the steps in which one recurs, and its `interval`."""
    ms, turn, is_stall, interval = pl.col("ms"), pl.col("turn"), pl.col("is_stall"), pl.col("interval")
    # Up to half of the steps may stall, so the usual time and its spread are taken from the quicker ones.
    usual, least = ms.quantile(0.4, "lower"), ms.quantile(0.05, "lower")
    lowest_stall = pl.max_horizontal(
        _LEAST_STALL * usual,
        usual + _STALL_SPREADS * (usual - least),
        (usual + ms.top_k(_LEAST_STALLS).min()) / 2,  # Far smaller hiccups would hide the rhythm.
    )
    marked = samples.sort(*key, "place").with_columns(
        turn=pl.int_range(pl.len()).over(key), is_stall=(ms > lowest_stall).over(key)
    )
    gaps = turn.filter(is_stall).diff().drop_nulls()
    gap = gaps.median()
    covers_all = (is_stall.sum() + 1) * gap >= pl.len()
    is_regular = (is_stall.sum() >= _LEAST_STALLS) & (gap > 1) & ((gaps == gap).mean() >= 0.75) & covers_all
    marked = marked.with_columns(interval=pl.when(is_regular).then(gap).over(key))
    if not marked["interval"].count():
        return marked
    # A run that caught too few to show the interval takes the others'. Else it would look quicker than they do.
    known = pl.col("known")
    marked = marked.with_columns(known=interval.quantile(0.5, "lower").over("key")).with_columns(beat=turn % known)
    marked = marked.with_columns(on_beat=pl.when(is_stall.all()).then(ms.min()).over(*key, "beat"))
    is_on_beat = (pl.col("on_beat") == pl.col("on_beat").max().over(key)).fill_null(False)
    return marked.with_columns(
        is_stall=pl.when(interval.is_null()).then(is_on_beat).otherwise(is_stall), interval=pl.coalesce(interval, known)
    )


def _of_side(samples: pl.DataFrame) -> pl.DataFrame:
    """The mean of the runs' estimates. `spread` is the variance between runs that their own noise does not explain."""
    runs = _of_runs(samples).filter(pl.col("samples") >= pl.col("samples").max().over("key").clip(None, LEAST_SAMPLES))
    return runs.group_by("key", maintain_order=True).agg(
        pl.col("value").mean(),
        pl.col("samples", "freedom").sum(),
        variance=pl.col("variance").mean() / pl.len(),
        spread=(pl.col("value").var() - pl.col("variance").mean()).clip(0).fill_null(0),
        runs=pl.len().cast(pl.Int64),
    )


def _of_runs(samples: pl.DataFrame) -> pl.DataFrame:
    value, count, cut, winsorized = pl.col("value"), pl.col("samples"), pl.col("cut"), pl.col("winsorized")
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
    # Drift makes neighbours alike, so that they tell less: this is the effective sample size of an AR(1) process.
    correlation = (pl.col("neighbours") / pl.col("squares")).fill_nan(0).clip(0, _MOST_CORRELATION)
    inflation = (1 + correlation) / (1 - correlation)
    return sums.select(
        *key,
        "samples",
        value=pl.col("total") / kept,
        variance=pl.col("squares") / (kept * (kept - 1)).clip(1) * inflation,
        freedom=(kept - 1).clip(1),
    )
