"""Which tasks a name stands for: a category, an op class, an op, a layer or a cause."""

from functools import cached_property

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Indices, Mask, appended, distinct, where
from tfprof_polars.columns.gathering import take
from tfprof_polars.columns.series import is_one_of, mask_of, positions
from tfprof_polars.ingest.replay.host import is_inside
from tfprof_polars.ingest.replay.model import HOST, Tasks
from tfprof_polars.ingest.timeline.roles import Role
from tfprof_polars.ingest.trace import Trace
from tfprof_polars.model.categories import OP_CLASSES, STEP_CATEGORIES
from tfprof_polars.model.losses import TOPICS

SYNCS, PROFILER, DISPATCH = "syncs", "profiler", "dispatch"
GROUPS = {"fusible": ("elementwise", "layout", "reduction")}  # Of op classes.
GENERAL_NAMES = (
    *STEP_CATEGORIES,
    *(topic for (_, own), topic in TOPICS.items() if own),
    *OP_CLASSES,
    *GROUPS,
    DISPATCH,
    SYNCS,
    PROFILER,
)
_CLOSE_LAUNCHES_PS = 1_000_000_000
_OF_OPS = ["name", "op_type", "framework_op", "kernel", "hlo_module"]
_PLACE = r" \(.*:\d+\)$"  # After a function's name.


def general_names(causes: pl.DataFrame) -> dict[str, Mask]:
    """The causes of each category, and of each kind of host work."""
    named = {category: is_one_of(causes["category"], category) for category in causes["category"].unique()}
    for (category, own), topic in TOPICS.items():
        if category in named and own:
            named[topic] = named[category] & is_one_of(causes["origin"], own)
    return named


def classes_of(name: str) -> Mask:
    """For each value of `Tasks.op_class`, whether it is this class or in this group."""
    return np.array([one in GROUPS.get(name, [name]) for one in (*OP_CLASSES, None)])


def dispatching(tasks: Tasks) -> Mask:
    """The host's launches, and its work between two that are close: what a graph or a compiled step does without."""
    launches, categories = distinct(tasks.time[tasks.device != HOST]), tasks.causes["category"]
    is_close = np.concatenate([[False], np.diff(launches) < _CLOSE_LAUNCHES_PS, [False]])
    is_between = is_close[np.searchsorted(launches, tasks.time, "right")]
    is_between &= take(is_one_of(categories, "host_compute", "other"), tasks.cause)
    found: Mask = (tasks.device == HOST) & (is_between | take(is_one_of(categories, "kernel_launch"), tasks.cause))
    return found


class Names:
    """The names in one trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def match(self, tasks: Tasks, name: str, *, is_removed: bool) -> Mask:
        """A function or an annotation stands for all that runs or is launched inside it.

        An op that a device runs gets faster there. Only if it is removed does the host's time to launch it go too.
        """
        kinds = self._trace.spans.kinds

        def of_kinds(is_named: Mask) -> Mask:
            return take(appended(is_named, False), tasks.kind)

        if name in GROUPS or (name in OP_CLASSES and name not in STEP_CATEGORIES):  # `other` is the category.
            ops = take(classes_of(name), tasks.op_class)
        elif name == DISPATCH:
            return dispatching(tasks)
        elif name in GENERAL_NAMES:
            return take(general_names(tasks.causes).get(name, np.zeros(tasks.causes.height, np.bool_)), tasks.cause)
        elif (is_op := mask_of(kinds, pl.any_horizontal(pl.col(_OF_OPS) == name))).any():
            ops = of_kinds(is_op) | self._inside(tasks, name)
        else:
            in_layer = ("/" + pl.col("layer") + "/").str.contains(f"/{name.strip('/')}/", literal=True)
            is_cause: Mask = take(is_one_of(tasks.causes["cause"], name), tasks.cause)
            return self._inside(tasks, name) | of_kinds(mask_of(kinds, in_layer)) | is_cause
        on_device: Mask = ops & (tasks.device != HOST)
        return on_device if on_device.any() and not is_removed else ops

    def known(self, tasks: Tasks) -> set[str]:
        """The names that match something, for a suggestion."""
        ops = self._trace.spans.kinds[[*_OF_OPS, "layer"]][positions(np.unique(tasks.kind[tasks.kind >= 0]))]
        columns = [*ops, *self._host_names[1]["short", "function"], ops["layer"].str.split("/").explode()]
        return {name for column in columns for name in column.drop_nulls().unique()}

    def _inside(self, tasks: Tasks, name: str) -> Mask:
        timeline, (kinds, names) = self._trace.timeline, self._host_names
        is_named = np.zeros(timeline.kinds.height, np.bool_)
        is_named[kinds] = mask_of(names, pl.any_horizontal(pl.all() == name))
        events = timeline.placed(timeline.select(is_named))
        events = events[self._trace.host.without_steps(self._trace.spans)[timeline.line[events]]]
        return is_inside(timeline, events, tasks.time)

    @cached_property
    def _host_names(self) -> tuple[Indices, pl.DataFrame]:
        host, kinds = self._trace.host, where(self._trace.timeline.has_role(Role.HOST))
        cause = host.cause_names(kinds)
        names = {"cause": cause, "short": cause.str.replace(_PLACE, ""), "function": host.function_names(kinds)}
        return kinds, pl.DataFrame(names)
