"""The twins of the views that measure when devices are busy. They take sets of time, and no row for each op."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import NONE, Longs, appended
from tfprof_polars.columns.intervals import NO_TIME, Intervals
from tfprof_polars.columns.series import nullable, table
from tfprof_polars.ingest.profile import Profile, covered_by_device
from tfprof_polars.model.identity import PROFILE
from tfprof_polars.model.schema import conform
from tfprof_polars.model.selection import Selection

_OWNER = dict.fromkeys(PROFILE, pl.String())
_USE = {"busy_ps": pl.Int64(), "window_ps": pl.Int64(), "utilization": pl.Float64()}


class DeviceUse:
    dtypes = pl.Schema(_OWNER | {"device": pl.String()} | _USE)

    def of(self, profiles: Sequence[Profile], selection: Selection) -> Iterator[pl.DataFrame]:
        rows: list[tuple[object, ...]] = []
        for profile in profiles:
            for device, times in sorted(profile.busy_times(selection).items()):
                busy, window = times.length, int(times.end[-1] - times.start[0]) if len(times.start) else None
                figures = (None, None, None) if window is None else (busy, window, busy / window if window else None)
                rows.append((*profile.identity[: len(PROFILE)], device, *figures))
        yield pl.DataFrame(rows, self.dtypes, orient="row")


class StepUtilization:
    dtypes = pl.Schema(_OWNER | {"step_id": pl.Int64(), "device": pl.String()} | _USE)

    def of(self, profiles: Sequence[Profile], selection: Selection) -> Iterator[pl.DataFrame]:
        for profile in profiles:
            if not (busy := profile.busy_times(selection)):
                continue
            (ids, start, end), devices = _windows(_steps(profile, selection)), sorted(busy)
            busy_ps = np.column_stack([busy[device].within(start, end) for device in devices]).ravel()
            window_ps = (end - start).repeat(len(devices))
            rows = table(
                step_id=ids.repeat(len(devices)),
                device=pl.Series(devices).gather(np.tile(np.arange(len(devices)), len(ids))),
                busy_ps=busy_ps,
                window_ps=window_ps,
                utilization=busy_ps / window_ps,
            )
            yield conform(rows, self.dtypes, **profile.identity._asdict())


class StepCommunication:
    dtypes = pl.Schema(
        _OWNER
        | {"device": pl.String()}
        | dict.fromkeys(["step_id", "window_ps", "total_ps", "overlapped_ps"], pl.Int64())
    )

    def of(self, profiles: Sequence[Profile], selection: Selection) -> Iterator[pl.DataFrame]:
        for profile in profiles:
            if parts := list(self._of_devices(profile, selection)):
                yield pl.concat(parts)

    def _of_devices(self, profile: Profile, selection: Selection) -> Iterator[pl.DataFrame]:
        in_ops = profile.busy_times(selection, "collectives")
        in_flight = covered_by_device(profile, "async_collectives", selection)
        collectives = {
            name: in_ops.get(name, NO_TIME).union(in_flight.get(name, NO_TIME)) for name in in_ops | in_flight
        }
        if not (collectives := {device: times for device, times in collectives.items() if times.length}):
            return
        busy, computing = profile.busy_times(selection), profile.busy_times(selection, "device_compute")
        ids, start, end = _windows(steps := _steps(profile, selection))
        for device, times in collectives.items():
            edges = np.concatenate([*times, *busy.get(device, NO_TIME), *steps[1:]])
            whole = Intervals(edges.min(keepdims=True), edges.max(keepdims=True))
            sets = {
                "window_ps": whole,
                "total_ps": times,
                "overlapped_ps": times.intersect(computing.get(device, NO_TIME)),
            }
            in_steps = {name: one.within(start, end) for name, one in sets.items()}
            columns = {name: appended(own, sets[name].length - own.sum()) for name, own in in_steps.items()}
            rows = table(step_id=nullable(appended(ids, NONE)), **columns)
            yield conform(rows, self.dtypes, device=device, **profile.identity._asdict())


def _steps(profile: Profile, selection: Selection) -> tuple[Longs, Longs, Longs]:
    """The id, start and end of each, in order of time."""
    steps = pl.concat(profile.batches("steps", ("step_id", "start_ps", "duration_ps"), selection))
    steps = steps.drop_nulls().sort("start_ps", "step_id")
    ids, start, duration = (column.to_numpy() for column in steps["step_id", "start_ps", "duration_ps"])
    return ids, start, start + duration


def _windows(steps: tuple[Longs, Longs, Longs]) -> tuple[Longs, Longs, Longs]:
    """Those that have any time of their own, in order of id. Shared time counts towards the later step."""
    ids, start, end = steps
    end = appended(np.minimum(end[:-1], start[1:]), end[-1:])
    order = np.argsort(ids)
    order = order[(end > start)[order]]
    return ids[order], start[order], end[order]
