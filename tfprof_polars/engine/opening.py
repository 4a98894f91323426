"""From an inventory to an engine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfprof_polars.engine.engine import Engine, Read
from tfprof_polars.engine.files import FilePart, into_parts
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.reducing import Reducer
from tfprof_polars.engine.stored import by_export
from tfprof_polars.errors import ProfileError
from tfprof_polars.model.options import ReadOptions
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.sources.failures import all_failed
from tfprof_polars.sources.in_memory import read_bytes
from tfprof_polars.sources.search import Capture


class Plan(NamedTuple):
    """What a command is going to read. Each part is reduced to that, and released before the next is opened."""

    reads: Sequence[Read]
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
    failures, digested = list(inventory.checked().failures), None

    def read(captures: Sequence[Capture]) -> FilePart | None:
        part, failed = FilePart.read(captures, options, selection)
        failures.extend(failed)
        return part if part.profiles() else None

    if plan:
        reads = [*plan.reads, "profiles", "steps", *["device_utilization"] * bool(selection.device)]
        reducer = Reducer(reads, uses_twins=plan.uses_twins, sees_all_profiles=not (inventory.stored or in_memory))
        parts, digested = _reduced(inventory.captures, read, reducer, plan.advance), reducer.digested
    else:
        parts = [part] if (part := read(inventory.captures)) else []
    if in_memory:
        parts.append(FilePart([read_bytes(data, options) for data in dict.fromkeys(in_memory)], selection, options))
    if not parts and not inventory.exports:
        raise all_failed(failures)
    engine = Engine([*by_export(inventory.stored, selection), *parts], inventory.exports, failures, digested)
    if plan is None or plan.checks_selection:
        least = plan and plan._replace(reads=["device_utilization"] * bool(selection.device))
        _check_selection(engine, selection, lambda: open_engine(inventory, WHOLE, options, least, in_memory))
    return engine


def _reduced(
    captures: Sequence[Capture],
    read: Callable[[Sequence[Capture]], FilePart | None],
    reducer: Reducer,
    advance: Callable[[int, int], None],
) -> list[FilePart]:
    """An only part stays open, so that the views that a command turns out not to need are never worked out."""
    groups, parts, done = into_parts(captures), list[FilePart](), 0
    for group in groups:
        first = len(parts)
        for own in group:
            advance(done, len(captures))
            done += len(own)
            if part := read(own):
                parts.append(part)
                reducer.prepare(part)
                if len(group) > 1:
                    reducer.release(part)
        if len(groups) > 1 and parts[first:]:
            reducer.digest(parts[first:])
    advance(done, done)
    return parts


def _check_selection(narrowed: Engine, selection: Selection, whole: Callable[[], Engine]) -> None:
    """A mistyped device would otherwise look like an idle one."""
    if selection.device is not None and narrowed.table("device_utilization").is_empty():
        devices = whole().table("device_utilization")["device"].unique().sort()
        if selection.device.lower() not in devices.str.to_lowercase():
            raise ProfileError(f"no op ran on a device {selection.device}; there is {', '.join(devices) or 'none'}")
    if selection.steps is not None and narrowed.table("steps").is_empty():
        most = whole().table("steps").group_by("profile_id").len()["len"].max() or 0
        raise ProfileError(f"no step lies in that range; steps are counted from 0, and there are {most!s}")
