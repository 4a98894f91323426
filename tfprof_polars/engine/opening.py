"""From an inventory to an engine."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from tfprof_polars.columns.threads import side_by_side
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import FilePart, into_parts
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.part import Part, is_kept
from tfprof_polars.engine.relations import SUMMARIES, PartRelations
from tfprof_polars.engine.stored import by_export
from tfprof_polars.errors import ProfileError
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.schema import LONG_TABLES, REDUCTIONS, TABLES
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.query import catalog
from tfprof_polars.sources.failures import all_failed
from tfprof_polars.sources.in_memory import read_bytes

_TABLES_AT_ONCE = 2  # Each takes memory of its own while it is built.


class Plan(NamedTuple):
    """What a command is going to read. Each part is reduced to that, and released before the next is opened."""

    names: Sequence[str]
    uses_twins: bool = True
    checks_selection: bool = True  # Whether a device or step that no profile has is an error.
    advance: Callable[[int, int], None] = lambda _done, _total: None  # Hears how many of the files have been read.


def open_engine(
    inventory: Inventory,
    selection: Selection,
    options: ReadOptions,
    plan: Plan | None = None,
    in_memory: Sequence[bytes] = (),
) -> Engine:
    """Without a plan, every profile stays in memory."""
    groups = into_parts(inventory.captures) if plan else [inventory.captures]
    parts: list[Part] = []
    failures = list(inventory.checked().failures)
    advance, done = (plan or Plan(())).advance, 0
    for captures in groups:
        advance(done, len(inventory.captures))
        done += len(captures)
        part, failed = FilePart.read(captures, options, selection)
        failures += failed
        if part.profiles():
            parts.append(part)
        if plan:
            _reduce(part, plan, is_only_part=len(groups) == 1)
    advance(done, done)
    if in_memory:
        parts.append(FilePart([read_bytes(data, options) for data in dict.fromkeys(in_memory)], selection, options))
    if not parts and not inventory.exports:
        raise all_failed(failures)
    engine = Engine([*by_export(inventory.stored, selection), *parts], inventory.exports, failures)
    if plan is None or plan.checks_selection:
        _check_selection(engine, selection, lambda: open_engine(inventory, WHOLE, options, plan, in_memory))
    return engine


def _reduce(part: FilePart, plan: Plan, *, is_only_part: bool) -> None:
    """The only part stays open, so that what a command turns out not to need is never worked out."""
    names = ["profiles", "steps", *["device_utilization"] * bool(part.selection.device), *plan.names]
    relations = PartRelations([part], plan.uses_twins)

    def keep(name: str) -> None:
        if name in SUMMARIES:
            relations.summaries(part, [name])
        elif is_kept(name):
            next(part.batches(name), None)

    from_events = _inputs(names, [*TABLES, *REDUCTIONS, *(TWINS if plan.uses_twins else ())])
    side_by_side(keep, [name for name in from_events if name not in LONG_TABLES], _TABLES_AT_ONCE)
    if not is_only_part:
        inputs = _inputs(names, [*TABLES, *REDUCTIONS, *SUMMARIES])
        relations.summaries(part, [name for name in inputs if name in SUMMARIES])  # Together, they share their views.
        for name in inputs:
            keep(name)
        part.release()


def _inputs(names: Iterable[str], among: Collection[str]) -> list[str]:
    """The nearest of `among` from which these can be worked out."""
    found = []
    for name in names:
        found += [name] if name in among else _inputs(catalog.views()[name].reads, among)
    return list(dict.fromkeys(found))


def _check_selection(narrowed: Engine, selection: Selection, whole: Callable[[], Engine]) -> None:
    """A mistyped device would otherwise look like an idle one."""
    if selection.device is not None and narrowed.table("device_utilization").is_empty():
        devices = whole().table("device_utilization")["device"].unique().sort()
        if selection.device.lower() not in devices.str.to_lowercase():
            raise ProfileError(f"no op ran on a device {selection.device}; there is {', '.join(devices) or 'none'}")
    if selection.steps is not None and narrowed.table("steps").is_empty():
        most = whole().table("steps").group_by("profile_id").len()["len"].max() or 0
        raise ProfileError(f"no step lies in that range; steps are counted from 0, and there are {most!s}")
