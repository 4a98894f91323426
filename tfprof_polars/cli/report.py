from pathlib import Path

import click

from tfprof_polars.cli.common import Sources, exit_code, with_sources


def _check_name(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    """`tfprof report -o logs/*` must not overwrite a profile."""
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("it exists and is no .html file")
    return path


@click.command("report")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_name,
    metavar="FILE.html",
    help="The file to write.",
)
@with_sources
def command(sources: Sources, output: Path) -> int:
    """The same in pictures, in one offline file.

    \b
    Example: tfprof report logs/ -o report.html
    """
    from tfprof_polars.analyses.report import READS, gather_report
    from tfprof_polars.present.report import report_html

    engine = sources.open(READS)
    page = report_html(gather_report(engine))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page, encoding="utf-8")
    click.echo(f"Wrote {click.format_filename(output)}", err=True)
    return exit_code(engine)
