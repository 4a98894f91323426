"""Which threads are the program's, which events wait for input, and what to call them."""

import re
from functools import cache

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Mask
from tfprof_polars.columns.distinct import distinct_rows
from tfprof_polars.columns.gathering import follow, take
from tfprof_polars.columns.row_cache import Describer, cached_select
from tfprof_polars.columns.series import is_set, positions, rows_at
from tfprof_polars.columns.threads import shared_property
from tfprof_polars.ingest.frameworks import frameworks
from tfprof_polars.ingest.frameworks.base import Framework, HostActivity
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline

_SIGNATURE = r"^void ([\w:]+)[<(].*"  # Old tracers name a launch after its kernel.


class HostEvents:
    def __init__(self, timeline: Timeline, op_kinds: pl.DataFrame, markers: Indices) -> None:
        self._timeline, self._kinds, self.markers = timeline, op_kinds, markers
        self.activity: Indices = op_kinds["activity"].to_numpy()  # The HostActivity of each kind.

    def flag(self, name: str) -> Mask:
        """A column of flags that `with_categories` made."""
        return self._kinds[name].to_numpy()

    @shared_property
    def framework(self) -> Framework | None:
        """The one that wrote the file."""
        trains, shown = self._kinds["updates"].any(), self._kinds["framework"]
        candidates = (one for one in frameworks() if one.name and not (one.is_server and trains))
        return next((one for one in candidates if (shown == one.name).any()), None)

    @shared_property
    def records_waits(self) -> bool:
        """Whether every wait for the device shows as a call of the driver. A server's file is its framework's too."""
        return any(one.records_waits and (self._kinds["framework"] == one.name).any() for one in frameworks())

    @shared_property
    def is_program_line(self) -> Mask:
        """The program's threads hold markers or dispatches."""
        is_program = self._lines_with(self.flag("dispatches")) & ~self._is_named_as_loader
        is_program[self._timeline.line[self.markers]] = True
        return is_program

    @shared_property
    def is_loader_line(self) -> Mask:
        has_work = self._lines_with(self.flag("loader_work"))
        has_work &= self.is_program_line.any()  # Else nothing tells a worker from the thread that asks it.
        return (has_work | self._is_named_as_loader) & ~self.is_program_line

    def without_steps(self, spans: OpSpans) -> Mask:
        """The program's threads where no step shows them: also those that launch kernels, else those that run ops."""
        is_program = self.is_program_line.copy()
        is_program[take(self._timeline.line, spans.launch[spans.launch >= 0])] = True
        if not is_program.any():
            is_program[take(self._timeline.line, take(spans.event, spans.rows_on(Runs.ON_HOST)))] = True
        return is_program

    def off_loaders(self, events: Indices) -> Indices:
        if not self.is_loader_line.any():
            return events
        return np.extract(~take(self.is_loader_line, take(self._timeline.line, events)), events)

    @shared_property
    def input_waits(self) -> Indices:
        """The events in which the program waits for input. A loader's own workers do not count."""
        return self.off_loaders(self._timeline.placed(self._timeline.select(self.activity == HostActivity.INPUT)))

    def function_names(self, kinds: Indices) -> pl.Series:
        """The user's function that each kind calls, if any."""
        return self._kinds["function"][positions(kinds)]

    def cause_names(self, kinds: Indices, is_launch: Mask | bool = False) -> pl.Series:
        """What to call each kind as a cause. A kind of -1 has no name."""
        launches = np.broadcast_to(is_launch, len(kinds))
        first, places = distinct_rows(kinds, launches)
        own = rows_at(self._timeline.kinds.hstack([self._kinds["name"].alias("op_name")]), kinds[first])
        return _name_causes()(own.hstack([pl.Series("is_launch", launches[first])]))["cause"][positions(places)]

    def calls_around(self, events: Indices) -> Indices:
        """The outermost call of one of the user's functions that each event lies in; -1 if there is none."""
        timeline = self._timeline
        if not len(events):
            return events
        calls = timeline.outermost(timeline.select(is_set(self._kinds["function"])))
        return follow(calls, timeline.nearest(calls)[events])

    @shared_property
    def _is_named_as_loader(self) -> Mask:
        pattern = re.compile("|".join(filter(None, (framework.loader_threads for framework in frameworks()))))
        return np.array([bool(name and pattern.search(name)) for name in self._timeline.lines["name"]], np.bool_)

    def _lines_with(self, is_wanted: Mask) -> Mask:
        found = np.zeros(self._timeline.lines.height, np.bool_)
        found[take(self._timeline.line, self._timeline.select(is_wanted))] = True
        return found


@cache
def _name_causes() -> Describer:
    name = pl.coalesce(*(framework.cause for framework in frameworks()), "op_name", "name")
    return cached_select(cause=pl.when("is_launch").then(name.str.replace(_SIGNATURE, "${1}")).otherwise(name))
