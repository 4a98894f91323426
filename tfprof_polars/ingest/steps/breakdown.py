"""Shares each step's time out among the categories, so that they add up to its duration."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tfprof_polars.columns import _sweeps
from tfprof_polars.columns.arrays import Array, Indices, Longs
from tfprof_polars.columns.intervals import Intervals, overlapping_pairs
from tfprof_polars.model.categories import STEP_CATEGORIES

ACTIVITY = {category: place for place, category in enumerate(STEP_CATEGORIES)}
HOST = -1


class Activities(NamedTuple):
    """Intervals of work. They may overlap in any way."""

    step: Indices
    activity: Indices  # A place in STEP_CATEGORIES.
    device: Indices  # HOST for the host's work, which counts on every device.
    start: Longs
    end: Longs

    @classmethod
    def allocate(cls, count: int) -> Self:
        step, activity, device = np.empty((3, count), np.int32)
        return cls(step, activity, device, *np.empty((2, count), np.int64))

    def split(self, sizes: list[int]) -> list[Self]:
        """Consecutive parts that share its memory."""
        columns = [np.split(column, np.cumsum(sizes)[:-1]) for column in self]
        return [type(self)(*part) for part in zip(*columns, strict=True)]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Array) -> Self:
        """The rows where a mask is true, or those listed."""
        if rows.dtype == np.bool_ and rows.all():
            return self
        listed = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        columns: list[Array] = [column.take(listed) for column in self]
        return type(self)(*columns)

    def carried_over(self, steps: pl.DataFrame) -> Self:
        """Also in each later step that it reaches into. For steps that follow each other without gaps."""
        windows = step_windows(steps)
        long = self.take((self.end > windows.end[self.step]) & (self.step >= 0))
        rows, later = overlapping_pairs(windows.end[long.step], long.end, windows)
        if not len(rows):
            return self
        return self.joined([self, long.take(rows)._replace(step=later, start=windows.start[later])])


def step_windows(steps: pl.DataFrame) -> Intervals:
    start = steps["start_ps"].to_numpy()
    return Intervals(start, start + steps["duration_ps"].to_numpy())


def share_out(activities: Activities, steps: pl.DataFrame, device: int | None = None) -> Longs:
    """The time of each [step, category], on one device or on all pooled."""
    windows = step_windows(steps)
    return fill_with_other(recorded_time(activities, windows, device), windows.end - windows.start)


def recorded_time(activities: Activities, windows: Intervals, device: int | None) -> Longs:
    """As `share_out`, within these parts of the steps, and without the time in which nothing is under way."""
    if device is not None:
        activities = activities.take((activities.device == device) | (activities.device == HOST))
    totals = np.zeros((len(windows.start), len(STEP_CATEGORIES)), np.int64)
    order = np.argsort(activities.start, kind="stable")  # Quick, as the input is a few sorted runs.
    _sweeps.share_out(order, activities.step, activities.activity, activities.start, activities.end, *windows, totals)
    return totals


def fill_with_other(totals: Longs, duration: Longs) -> Longs:
    """Cut the categories down to the step's duration, the last first, and call the rest `other`."""
    reached = np.minimum(np.cumsum(totals, axis=1), duration[:, None])
    reached[:, ACTIVITY["other"]] = duration
    return np.diff(reached, axis=1, prepend=0)


def as_rows(totals: Longs) -> pl.DataFrame:
    steps, count = totals.shape
    return pl.DataFrame(
        {
            "step_id": np.repeat(np.arange(steps), count),
            "category": pl.Series(STEP_CATEGORIES).gather(np.tile(np.arange(count, dtype=np.uint32), steps)),
            "time_ps": totals.ravel(),
        }
    )


def as_device_rows(totals: dict[str, Longs]) -> pl.DataFrame:
    return pl.concat(as_rows(times).with_columns(device=pl.lit(device)) for device, times in totals.items())
