import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import (
    Exit,
    Sources,
    complain_of_salvage,
    reading_options,
    sources_argument,
    taking_sources,
)
from tfprof_polars.errors import TfprofError
from tfprof_polars.present.messages import complain, one_line

if TYPE_CHECKING:
    from tfprof_polars.batch.export import OpenExecutor
    from tfprof_polars.store.manifest import Manifest


def _parse_labels(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if any("=" not in pair[1:] for pair in pairs):
        raise click.BadParameter("give it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command("export")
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
@taking_sources(sources_argument, reading_options)
def command(
    sources: Sources,
    output: str,
    tables: Sequence[str],
    labels: dict[str, str],
    jobs: int | None,
    scheduler: str | None,
) -> int:
    """Parquet or DuckDB for many runs.

    Exporting again adds only new and changed profiles.

    \b
    Example: tfprof export gs://bucket/logs -o lake/ --label team=vision
    """
    from tfprof_polars.batch.export import export_sources
    from tfprof_polars.present.text import plural
    from tfprof_polars.sources.locations import from_user

    manifest, executor = _choose_tables(tables), _choose_executor(jobs, scheduler)
    with _progress_bar() as advance:
        outcome = export_sources(
            sources.inventory(), from_user(output), manifest, labels, sources.read_options, executor, advance
        )
    for path in outcome.salvaged:
        complain_of_salvage(path)
    for failure in outcome.failures:
        complain(one_line(failure.message))
    if outcome.failures and not outcome.written and not outcome.unchanged:
        return Exit.FAILED
    counts = f"{outcome.written:,} written, {outcome.unchanged:,} unchanged, {len(outcome.failures):,} failed"
    click.echo(one_line(f"{output}: {plural(outcome.written + outcome.unchanged, 'profile')} ({counts})"))
    return Exit.PARTIAL if outcome.failures else Exit.DONE


def _choose_executor(jobs: int | None, scheduler: str | None) -> "OpenExecutor":
    from tfprof_polars.batch.executors import open_executor

    if scheduler is None:
        return partial(open_executor, jobs=jobs)
    try:
        from tfprof_polars.batch.cluster import open_cluster
    except ImportError:
        raise TfprofError('--scheduler needs the extra "dask": pip install ".[dask]"') from None
    return lambda _: open_cluster(scheduler)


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
