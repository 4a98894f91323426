import sys
from typing import IO, TYPE_CHECKING

import click

from tfprof_polars.cli.common import format_option, with_profiles
from tfprof_polars.errors import QueryError

if TYPE_CHECKING:
    from tfprof_polars.profiles import Profiles


@click.command("sql")
@click.option("-c", "--command", "query", metavar="QUERY", help="The query to run.")
@click.option(
    "-f",
    "--file",
    type=click.File(encoding="utf-8-sig"),
    metavar="FILE",
    help="A file of SQL, in UTF-8; - for standard input.",
)
@format_option
@with_profiles
def command(profiles: "Profiles", query: str | None, file: IO[str] | None, output_format: str) -> int:
    """Anything else, in DuckDB's SQL.

    Of several statements, the last one's rows are printed. Without -c or -f it gives a prompt, where .tables lists
    the tables and .describe NAME their columns.

    \b
    Example: tfprof sql logs/ -c "select run, mean_ms from step_summary"
    """
    from tfprof_polars.cli.prompt import Prompt

    if query is not None and file is not None:
        raise click.UsageError("give -c or -f, not both")
    prompt = Prompt(profiles, output_format)
    if file is not None:
        try:
            query = file.read()
        except UnicodeDecodeError:
            raise QueryError(f"{file.name}: is not UTF-8 text; save it as UTF-8") from None
    if query is None:
        return prompt.converse(is_interactive=sys.stdin.isatty())
    prompt.answer(query)
    return 0
