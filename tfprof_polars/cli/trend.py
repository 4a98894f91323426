from pathlib import Path

import click

from tfprof_polars.cli.common import Exit, Sources, exit_code, format_option, parse_percent, say, with_sources
from tfprof_polars.cli.pages import page_option, write_page


@click.command("trend")
@click.option("--by", metavar="LABEL", help="One series for each value of this label. [default: one for all runs]")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the N newest runs of each series.")
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=parse_percent,
    help="Exit 3 if the newest runs are surely slower than the level before them, by more than this.",
)
@page_option("Also write a page of charts.")
@format_option
@with_sources
def command(
    sources: Sources,
    by: str | None,
    last: int | None,
    fail_above: float | None,
    output: Path | None,
    output_format: str,
) -> int:
    """When did it change, and which op did it?

    CSV and JSON give a row for each change. One bad night is an outlier, and no change.

    \b
    Example: tfprof trend lake/ --by job --fail-above 5 -o trend.html
    """
    from tfprof_polars.analyses.gate import Result
    from tfprof_polars.analyses.trend import READS, find_trend
    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.terminal import console
    from tfprof_polars.present.trend import print_trend, trend_markdown

    inventory = sources.inventory()
    if inventory.stored and not inventory.captures and not sources.latest:
        order = inventory.order()
        inventory = inventory.with_unread(max(inventory.identities, key=lambda one: order[one.run_path]), sources.run)
    engine = sources.open(READS, inventory=inventory)
    trend = find_trend(engine, inventory, by, last)
    result, reason = (None, "") if fail_above is None else trend.judge(fail_above)
    if result is Result.PASSED and engine.failures:
        result, reason = Result.UNJUDGED, "some runs could not be read"
    gate = result and f"{result.value}, at a limit of {fail_above:g}%: {reason}"
    if output_format == "table":
        print_trend(console(), trend)
    elif output_format == "markdown":
        click.echo(trend_markdown(trend, gate), nl=False)
    else:
        write_rows(trend.changes, output_format)
        for note in trend.notes:
            say(note)
    if output:
        from tfprof_polars.present.pages.trend import trend_page

        write_page(output, trend_page(trend, gate))
    if result in (Result.FAILED, Result.UNJUDGED):
        say(f"{'regression' if result is Result.FAILED else 'not judged'}: {reason}")
        return Exit.REGRESSION if result is Result.FAILED else Exit.PARTIAL
    return exit_code(engine)
