"""The options and behaviour that commands share."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from functools import reduce, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tfprof_polars.inventory import Inventory
    from tfprof_polars.profiles import Profiles

Callback = Callable[..., Any]


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    REGRESSION = 3
    PARTIAL = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def complain(message: str) -> None:
    from tfprof_polars.present.text import UNSAFE, escape_match

    click.echo("tfprof: " + re.sub(UNSAFE, escape_match, message), err=True)


def _parse_steps(_context: click.Context, _option: click.Parameter, text: str | None) -> slice | None:
    if text is None:
        return None
    if re.fullmatch(r"-?[0-9]{1,9}", text):
        return slice(int(text), int(text) + 1 or None)
    if not (match := re.fullmatch(r"(-?[0-9]{1,9})?:(-?[0-9]{1,9})?", text)):
        raise click.BadParameter("give a step or a range as in Python, such as 5:, 2:10 or :-1")
    return slice(*(None if bound is None else int(bound) for bound in match.groups()))


def stacked(*decorators: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    return lambda callback: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), callback)


sources_argument = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json", "markdown"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)
reading_options = stacked(
    click.option("--run", metavar="GLOB", help="Only the runs whose name matches."),
    click.option("--latest", is_flag=True, help="Only the newest run."),
    click.option("--salvage", is_flag=True, help="Read the whole planes of a truncated file."),
)
narrowing_options = stacked(
    reading_options,
    click.option("--device", metavar="NAME", help="Only this device, such as GPU:0 or host."),
    click.option(
        "--steps", metavar="RANGE", callback=_parse_steps, help="Only these steps, by position from 0: 5: skips five."
    ),
)


@contextmanager
def head_start(inventory: "Inventory", *, salvage: bool) -> Iterator[None]:
    """Importing Polars holds the GIL for long. Scanning and connecting need none, so they begin first."""
    from tfprof_polars.threads import in_background, result_of

    with inventory.reading_ahead(salvage=salvage):
        # On another thread, since Ctrl-C inside DuckDB's import would abort the process.
        result_of(in_background(lambda: import_module("tfprof_polars.query.connection"))).connect_ahead()
        yield


def open_sources(sources: Sequence[str], options: dict[str, Any]) -> tuple["Profiles", bool]:
    """The profiles, and whether all could be read. What could not, and what was salvaged, is said on stderr."""
    from tfprof_polars.inventory import Inventory
    from tfprof_polars.store.locations import from_user

    inventory = Inventory.of(map(from_user, sources)).choosing(options["run"], latest=options["latest"])
    with head_start(inventory, salvage=options["salvage"]):
        from tfprof_polars.ingest.profile import Selection
        from tfprof_polars.present.text import one_line
        from tfprof_polars.profiles import failures_within_runs, open_profiles

        selection = Selection(options["device"], options["steps"])
        profiles, failures = open_profiles(inventory, selection, options["salvage"])
    for message in dict.fromkeys(
        [*(failure.message for failure in failures), *failures_within_runs(profiles)["message"]]
    ):
        complain(one_line(message))
    for path in profiles.table("profiles").filter("is_salvaged")["path"]:
        complain(f"{one_line(path)}: salvaged from a truncated file, so its figures are incomplete")
    return profiles, not failures


def with_profiles(callback: Callback) -> Callback:
    """Give a command SOURCE... and the narrowing options, and call it with the profiles that they select."""

    @sources_argument
    @narrowing_options
    @wraps(callback)
    def opened(sources: Sequence[str], **options: Any) -> int:
        narrowing = {name: options.pop(name) for name in ("run", "latest", "salvage", "device", "steps")}
        profiles, is_whole = open_sources(sources, narrowing)
        return callback(profiles, **options) or (Exit.DONE if is_whole else Exit.PARTIAL)

    return opened
