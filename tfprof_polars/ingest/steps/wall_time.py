"""Divides each period among categories and causes, on each device. It holds for every format."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, where
from tfprof_polars.columns.gathering import take, tally
from tfprof_polars.columns.overlays import Claims, Track, add_up_overlaid, overlay
from tfprof_polars.columns.series import as_codes, positions

_COLUMNS = ["category", "cause", "origin"]
_BUSY_RANKS = {"device_compute": 0, "collectives": 1}
_WAIT_OR_COPY, AROUND_OTHERS = 2, 3  # An op that holds others gets only the time that they leave.


class Causes:
    """Numbers the (category, cause, origin) that time can go to. Number 0 is time in which nothing was recorded."""

    def __init__(self) -> None:
        self._parts = [pl.DataFrame([("other", None, None)], dict.fromkeys(_COLUMNS, pl.String), orient="row")]

    def add(self, rows: pl.DataFrame) -> Indices:
        first = sum(part.height for part in self._parts)
        self._parts.append(rows.select(_COLUMNS).cast(pl.String))
        return np.arange(first, first + rows.height, dtype=np.int32)

    def numbered(self, keys: Indices, key_count: int, describe: Callable[[Indices], pl.DataFrame]) -> Indices:
        """A number for each of many keys. Only those that occur are described."""
        used, numbers = where(tally(keys, key_count) > 0), np.zeros(key_count, np.int32)
        numbers[used] = self.add(describe(used))
        return take(numbers, keys)

    def distinct(self) -> tuple[pl.DataFrame, Indices]:
        """Each once, and for each number its row there."""
        rows = pl.concat(self._parts).with_row_index("number")
        first = rows.select(pl.col("number").min().over(_COLUMNS)).to_series().to_numpy().astype(np.int32)
        return pl.DataFrame([as_codes(rows[name]) for name in _COLUMNS]), first


def describe_device_ops(ops: pl.DataFrame, causes: Causes) -> tuple[Indices, Indices]:
    """The rank and the number of the cause for each row of (category, name).

    Compute outranks a concurrent collective, which outranks waits and copies.
    """
    rank = ops["category"].replace_strict(_BUSY_RANKS, default=_WAIT_OR_COPY, return_dtype=pl.Int32).to_numpy()
    named = ops.filter(rank > 0).select("category", cause="name", origin=pl.lit("device_op"))
    compute = pl.DataFrame({"category": ["device_compute"], "cause": [None], "origin": ["device_op"]})
    label = np.full(ops.height, causes.add(compute)[0], np.int32)
    label[rank > 0] = causes.add(named)
    return rank, label


class PeriodDivider:
    def __init__(self, steps: pl.DataFrame, causes: Causes, host: Claims, devices: Callable[[str], Claims]) -> None:
        """`devices` gives the ops of a device. The host's claims count only where that is idle."""
        self._causes, self._first = causes.distinct()
        self._devices, self._host = devices, self._settled(host)
        periods = steps.drop_nulls("period_ps")
        self._step_ids = periods["step_id"].to_numpy()
        start = periods["period_start_ps"].to_numpy()
        # Every other window is the time between two periods, which a step without one may fill.
        self._edges = np.column_stack([start, start + periods["period_ps"].to_numpy()]).ravel()

    def rows(self, device: str) -> pl.DataFrame:
        busy = self._settled(self._devices(device))
        window, label, time = add_up_overlaid(self._edges, busy, self._host, self._causes.height)
        is_period = window % 2 == 0
        return self._causes[positions(label[is_period])].with_columns(
            step_id=self._step_ids[window[is_period] // 2], device=pl.lit(device), time_ps=time[is_period]
        )

    def spans(self, device: str) -> pl.DataFrame:
        window, (start, end, label) = overlay(self._edges, self._settled(self._devices(device)), self._host)
        kept = where(window % 2 == 0)
        return self._causes[positions(label[kept])].with_columns(
            step_id=self._step_ids[window[kept] // 2],
            device=pl.lit(device, pl.Categorical),
            start_ps=start[kept],
            duration_ps=(end - start)[kept],
        )

    def _settled(self, claims: Claims) -> Track:
        return claims._replace(label=take(self._first, claims.label)).settle()
