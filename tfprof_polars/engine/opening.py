"""From an inventory to an engine, and what a user should know of its profiles."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfprof_polars.columns.threads import in_background
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.engine.engine import Engine
from tfprof_polars.engine.files import Files, Reading
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.stored import by_export
from tfprof_polars.engine.tables import Needs
from tfprof_polars.errors import ProfileError
from tfprof_polars.model.schema import REDUCTIONS
from tfprof_polars.model.selection import WHOLE, Selection
from tfprof_polars.query import catalog
from tfprof_polars.query.editions import Rules, describe_rules
from tfprof_polars.sources.failures import all_failed
from tfprof_polars.sources.in_memory import read_bytes


class Queries(NamedTuple):
    """SQL that is going to run. The long tables behind it are built while the files are decoded anyway."""

    texts: Sequence[str] = ()
    are_users: bool = False
    runs: Collection[str] | None = None  # The only ones that they will read.

    def needs(self) -> Needs:
        names = [name for text in self.texts for name in catalog.names_in(text)]
        twins = [name for name in TWINS if not (self.are_users and name in names)]
        needs = catalog.tables_behind(names, [*REDUCTIONS, *twins])
        return {name: columns for name, columns in needs.items() if name != "failures"}


def open_engine(
    inventory: Inventory,
    reading: Reading,
    queries: Queries = Queries(),  # noqa: B008
    in_memory: Sequence[bytes] = (),
    say: Callable[[str], None] = lambda _message: None,
) -> Engine:
    in_background(catalog.warm_up)
    files = Files(inventory.captures, reading)
    files.open(queries.needs() if inventory.captures else {}, queries.runs)
    given = Files([read_bytes(data, reading.options) for data in dict.fromkeys(in_memory)], reading)
    if not files.identities and not in_memory and not inventory.exports:
        raise all_failed([*inventory.failures, *files.failures])
    stored = by_export(inventory.stored, reading.selection, inventory.exports)
    engine = Engine([*stored, files, given], inventory.failures, say)
    whole = replace(reading, selection=WHOLE)
    _check_selection(engine, reading.selection, lambda: open_engine(inventory, whole, in_memory=in_memory))
    engine.tell_failures()
    return engine


def rule_warnings(engine: Engine, asked: Rules | None) -> Iterator[str]:
    """Categories compare only under the same rules. `asked` are those that the user gave, which no export heeds."""
    places: dict[Rules, dict[str, None]] = {}
    for stored in engine.stored:
        for profile in stored.profiles():
            places.setdefault(stored.export.rules_of(profile.record), {})[stored.export.label] = None
    for files in (one for one in engine.files if one.identities):
        places.setdefault(files.reading.options.rules, {})["the profile files"] = None
    if asked is not None and (others := {name for rules, own in places.items() if rules != asked for name in own}):
        yield f"the rules do not apply to what {', '.join(sorted(others))} has stored; export its sources with them"
    elif len(places) > 1:
        kinds = "; ".join(f"{describe_rules(rules)} in {', '.join(own)}" for rules, own in places.items())
        yield f"the profiles were made under different rules, so their categories may not compare: {kinds}"


def _check_selection(narrowed: Engine, selection: Selection, whole: Callable[[], Engine]) -> None:
    """A mistyped device would otherwise look like an idle one."""
    if selection.device is not None and narrowed.table("op_metrics").is_empty():
        devices = whole().table("op_metrics")["device"].drop_nulls().unique().sort()
        if selection.device.lower() not in devices.str.to_lowercase():
            raise ProfileError(f"no op ran on a device {selection.device}; there is {', '.join(devices) or 'none'}")
    if selection.steps is not None and narrowed.table("steps").is_empty():
        most = whole().table("steps").group_by("profile_id").len()["len"].max() or 0
        raise ProfileError(f"no step lies in that range; steps are counted from 0, and there are {most!s}")
