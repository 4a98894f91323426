import re
from dataclasses import replace

import click

from tfprof_polars.cli.common import Exit, Sources, exit_code, format_option, narrowing_options, taking_sources
from tfprof_polars.present.messages import complain


def _parse_percent(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is not None and not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)%?", text):
        raise click.BadParameter("give a number of 0 or more")
    return None if text is None else float(text.removesuffix("%"))


@click.command("diff")
@click.option(
    "--by",
    type=click.Choice(["op", "layer", "category", "cause", "step"]),
    default="op",
    show_default=True,
    help="What a row is.",
)
@click.option("--depth", type=click.IntRange(1, 1000), metavar="N", help="Keep the first N parts of each layer.")
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=_parse_percent,
    help="Exit 3 if steps are surely slower by more than this.",
)
@click.option(
    "--top",
    type=click.IntRange(0),
    default=15,
    show_default=True,
    metavar="N",
    help="Ops or layers in a table or Markdown; 0 for all.",
)
@format_option
@taking_sources(
    click.argument("paths", nargs=-1, required=True, metavar="BASE"), click.argument("new"), narrowing_options
)
def command(
    base: Sources, new: str, by: str, depth: int | None, fail_above: float | None, top: int, output_format: str
) -> int:
    """What got slower, and is it noise?

    BASE may be or hold several runs; their spread then counts as noise. Exits 4 when there is too little to judge.

    \b
    Example: tfprof diff logs/main logs/branch --fail-above 5 --format markdown
    """
    from tfprof_polars.analyses.comparison import READS, compare
    from tfprof_polars.present.comparison import comparison_markdown, print_comparison
    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.terminal import console

    if depth is not None and by != "layer":
        raise click.UsageError("--depth needs --by layer")
    before, after = base.open(READS), replace(base, paths=[new]).open(READS)
    comparison = compare(before, after, by_layer=by == "layer", depth=depth)
    if output_format == "table":
        print_comparison(console(), comparison, by, top)
    elif output_format == "markdown":
        click.echo(comparison_markdown(comparison, by, top), nl=False)
    else:
        tables = {
            "op": comparison.ops,
            "layer": comparison.ops,
            "category": comparison.categories,
            "cause": comparison.causes,
        }
        write_rows(tables.get(by, comparison.step), output_format)
        for note in comparison.notes:
            complain(note)
    verdict = None if fail_above is None else comparison.exceeds(fail_above)
    if verdict:
        complain(f"regression: steps are more than {fail_above:g}% slower")
        return Exit.REGRESSION
    is_judged = verdict is not None if fail_above is not None else comparison.is_judged(by)
    if not is_judged:
        complain("too little data to judge")
    return exit_code(before, after) if is_judged else Exit.PARTIAL
