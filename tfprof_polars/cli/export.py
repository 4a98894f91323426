import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import Exit, complain, head_start, reading_options, sources_argument

if TYPE_CHECKING:
    from tfprof_polars.store.manifest import Manifest


def _parse_labels(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if any("=" not in pair[1:] for pair in pairs):
        raise click.BadParameter("give it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command("export")
@sources_argument
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="DIR|FILE.duckdb",
    help="A Parquet dataset or a DuckDB file; a path or URL.",
)
@click.option(
    "--tables", multiple=True, metavar="NAME,...", help="Only these tables; `summaries` makes a small dataset."
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_labels,
    help="A label for these runs. Repeatable.",
)
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Worker processes. [default: the cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@reading_options
def command(
    sources: Sequence[str],
    output: str,
    tables: Sequence[str],
    labels: dict[str, str],
    jobs: int | None,
    scheduler: str | None,
    run: str | None,
    latest: bool,
    salvage: bool,
) -> int:
    """Parquet or DuckDB for many runs.

    Exporting again adds only new and changed profiles.

    \b
    Example: tfprof export gs://bucket/logs -o lake/ --label team=vision
    """
    from tfprof_polars.inventory import Inventory
    from tfprof_polars.store.locations import from_user, is_url

    manifest = _choose_tables(tables)
    inventory = Inventory.of(map(from_user, sources)).choosing(run, latest=latest)
    is_in_process = scheduler is None and len(inventory.captures) == 1 and not inventory.stored
    target = from_user(output)
    is_new = not is_url(target) and not os.path.lexists(target)  # Else the profile may be there, and need no reading.
    with (
        head_start(inventory, salvage=salvage) if is_in_process and is_new else nullcontext(),
        _progress_bar() as advance,
    ):
        from tfprof_polars.batch.executors import open_executor
        from tfprof_polars.batch.export import export_sources
        from tfprof_polars.present.text import one_line, plural

        executor = partial(open_executor, jobs=jobs, scheduler=scheduler)
        outcome = export_sources(inventory, target, manifest, labels, salvage, executor, advance)
    for path in outcome.salvaged:
        complain(f"{one_line(path)}: salvaged from a truncated file, so its figures are incomplete")
    for failure in outcome.failures:
        complain(one_line(failure.message))
    if outcome.failures and not outcome.written and not outcome.unchanged:
        return Exit.FAILED
    counts = f"{outcome.written:,} written, {outcome.unchanged:,} unchanged, {len(outcome.failures):,} failed"
    click.echo(one_line(f"{output}: {plural(outcome.written + outcome.unchanged, 'profile')} ({counts})"))
    return Exit.PARTIAL if outcome.failures else Exit.DONE


def _choose_tables(lists: Sequence[str]) -> "Manifest | None":
    if not lists:
        return None
    from tfprof_polars.store.manifest import Manifest

    try:
        return Manifest.choosing([name.strip() for names in lists for name in names.split(",")])
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--tables") from None


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Exporting", total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
