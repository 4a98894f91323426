from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from tfprof_polars.cli.common import Exit, complain, reading_options, sources_argument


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
    from tfprof_polars.batch.executors import open_executor
    from tfprof_polars.batch.export import export_sources
    from tfprof_polars.inventory import Inventory
    from tfprof_polars.present.text import one_line, plural
    from tfprof_polars.store.locations import from_user
    from tfprof_polars.store.manifest import Manifest

    try:
        chosen = Manifest.choosing([name.strip() for names in tables for name in names.split(",")]) if tables else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--tables") from None
    inventory = Inventory.of(map(from_user, sources)).choosing(run, latest=latest)
    with _progress_bar() as advance:
        outcome = export_sources(
            inventory,
            from_user(output),
            chosen,
            labels,
            salvage,
            lambda tasks: open_executor(tasks, jobs, scheduler),
            advance,
        )
    for path in outcome.salvaged:
        complain(f"{one_line(path)}: salvaged from a truncated file, so its figures are incomplete")
    for failure in outcome.failures:
        complain(one_line(failure.message))
    if outcome.failures and not outcome.written and not outcome.unchanged:
        return Exit.FAILED
    counts = f"{outcome.written:,} written, {outcome.unchanged:,} unchanged, {len(outcome.failures):,} failed"
    click.echo(one_line(f"{output}: {plural(outcome.written + outcome.unchanged, 'profile')} ({counts})"))
    return Exit.PARTIAL if outcome.failures else Exit.DONE


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Exporting", total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
