"""Divides each period among categories and causes, on each device. It holds for every format."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Longs, Mask, rows_within, where
from tfprof_polars.columns.distinct import sum_by
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.overlays import Claimants, Claims, Track, add_up_overlaid, overlay
from tfprof_polars.columns.series import as_codes, indices_of, positions

_COLUMNS = ["category", "cause", "origin"]
_BUSY_RANKS = {"device_compute": 0, "collectives": 1}
_WAIT_OR_COPY, AROUND_OTHERS = 2, 3  # An op that holds others gets only the time that they leave.
_STRETCH_ROWS = 1 << 15
_MOST_STRETCHES = 256  # A long span is in every stretch, so this keeps the work linear.


class Causes:
    """Numbers the (category, cause, origin) that time can go to. Number 0 is time in which nothing was recorded."""

    def __init__(self) -> None:
        self._parts = [pl.DataFrame([("other", None, None)], dict.fromkeys(_COLUMNS, pl.String), orient="row")]

    def add(self, rows: pl.DataFrame) -> Indices:
        first = sum(part.height for part in self._parts)
        self._parts.append(rows.select(_COLUMNS).cast(pl.String))
        return np.arange(first, first + rows.height, dtype=np.int32)

    def numbered(self, is_used: Mask, describe: Callable[[Indices], pl.DataFrame]) -> Indices:
        """The number for each possible key. Only those that are used are described."""
        used, numbers = where(is_used), np.zeros(len(is_used), np.int32)
        numbers[used] = self.add(describe(used))
        return numbers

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


class WallTime(NamedTuple):
    causes: pl.DataFrame
    by_device: dict[str, list[tuple[Indices, Indices, Longs]]]  # For each stretch, rows of (step, cause, time).

    def batches(self) -> Iterator[pl.DataFrame]:
        """The table `wall_time`."""
        for device, stretches in self.by_device.items():
            step, label, time = map(np.concatenate, zip(*stretches, strict=True))
            yield self._described(label, device).with_columns(step_id=step, time_ps=time)

    def sums(self, step_kinds: pl.Series, step_ids: range | None) -> Iterator[pl.DataFrame]:
        """The rows of sql/_wall_sums.sql, for these steps or for all."""
        names = step_kinds.fill_null("step")
        kind, distinct_names = indices_of(names.rank("dense")) - 1, names.unique().sort()
        for device, stretches in self.by_device.items():
            parts = []
            for step, label, time in stretches:
                rows = rows_within(step, step_ids)
                parts.append(sum_by(take(kind, step[rows]), label[rows], time[rows]))
            kinds, labels, times = sum_by(*map(np.concatenate, zip(*parts, strict=True)))
            yield self._described(labels, device).with_columns(kind=distinct_names[positions(kinds)], time_ps=times)

    def _described(self, labels: Indices, device: str) -> pl.DataFrame:
        return self.causes[positions(labels)].with_columns(device=pl.lit(device, pl.Categorical))


class PeriodDivider:
    """Works through the periods a stretch at a time, since the claims of all would outweigh the timeline."""

    def __init__(
        self, steps: pl.DataFrame, causes: Causes, host: Sequence[Claimants], devices: Mapping[str, Claimants]
    ) -> None:
        """The host's claims count only where a device is idle."""
        self._causes, self._first = causes.distinct()
        self._devices, self._host = devices, host
        periods = steps.drop_nulls("period_ps")
        self._step_ids = indices_of(periods["step_id"])
        start = periods["period_start_ps"].to_numpy()
        # Every other window is the time between two periods, which a step without one may fill.
        self._edges = np.column_stack([start, start + periods["period_ps"].to_numpy()])

    def wall_time(self) -> WallTime:
        parts = defaultdict(list)
        for device, step_ids, edges, busy, host in self._stretches():
            window, label, time = add_up_overlaid(edges, busy, host, self._causes.height)
            kept = where(window & 1 == 0)
            parts[device].append((take(step_ids, take(window, kept) >> 1), take(label, kept), take(time, kept)))
        return WallTime(self._causes, dict(parts))

    def spans(self) -> Iterator[pl.DataFrame]:
        for device, step_ids, edges, busy, host in self._stretches():
            window, (start, end, label) = overlay(edges, busy, host)
            kept = where(window & 1 == 0)
            yield self._causes[positions(take(label, kept))].with_columns(
                step_id=take(step_ids, take(window, kept) >> 1),
                device=pl.lit(device, pl.Categorical),
                start_ps=take(start, kept),
                duration_ps=take(end - start, kept),
            )

    def _stretches(self) -> Iterator[tuple[str, Indices, Longs, Track, Track]]:
        """For some periods on a device: their steps and edges, its ops, and the host's claims."""
        if not len(self._step_ids):
            return
        rows = sum(len(one.rows) for one in (*self._host, *self._devices.values()))
        count = min(rows // _STRETCH_ROWS + 1, len(self._step_ids), _MOST_STRETCHES)
        stretches = list(zip(np.array_split(self._step_ids, count), np.array_split(self._edges, count), strict=True))
        edges = np.array([*(own_edges[0, 0] for _, own_edges in stretches), self._edges[-1, 1]])
        on_host = [one.by_stretch(edges) for one in self._host]
        on_devices = {device: one.by_stretch(edges) for device, one in self._devices.items()}
        for step_ids, own_edges in stretches:
            host = self._settled(Claims.joined(list(map(next, on_host))))
            for device, claims in on_devices.items():
                yield device, step_ids, own_edges.ravel(), self._settled(next(claims)), host

    def _settled(self, claims: Claims) -> Track:
        return claims._replace(label=take(self._first, claims.label)).settle()
