"""The SQL prompt."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click
import polars as pl

from tfprof_polars.engine.engine import Engine
from tfprof_polars.errors import QueryError, TfprofError
from tfprof_polars.present.formats import write_rows
from tfprof_polars.present.messages import UNSAFE, complain, escape_match
from tfprof_polars.present.terminal import console, print_frame
from tfprof_polars.query import catalog

_HELP = "End SQL with a semicolon. .tables lists the tables, .describe NAME their columns, and .quit leaves."
_HISTORY_LINES = 1000


class Prompt:
    def __init__(self, engine: Engine, output_format: str) -> None:
        self._engine, self._format = engine, output_format

    def answer(self, text: str) -> None:
        rows = (
            self._look_up(*text.strip().rstrip(";").split())
            if text.lstrip().startswith(".")
            else self._engine.sql(text)
        )
        if self._format == "table" and rows.columns == ["explain_key", "explain_value"]:
            click.echo(re.sub(UNSAFE, escape_match, "\n".join(rows["explain_value"])))
        elif self._format == "table":
            print_frame(console(), rows)
        else:
            write_rows(rows, self._format)

    def converse(self, *, is_interactive: bool) -> None:
        """From a pipe, the first error ends it."""
        if is_interactive:
            click.echo(_HELP, err=True)
        with _history() if is_interactive else nullcontext():
            for statement in _statements(is_interactive=is_interactive):
                try:
                    self.answer(statement)
                except (TfprofError, KeyboardInterrupt) as error:
                    if not is_interactive:
                        raise
                    complain(str(error) or "interrupted")

    def _look_up(self, command: str, *names: str) -> pl.DataFrame:
        known = sorted(catalog.public_names())
        if command == ".tables":
            return pl.DataFrame({"name": known, "description": list(map(catalog.describe, known))})
        if command not in (".describe", ".schema") or len(names) != 1:
            raise QueryError(_HELP)
        if (name := names[0].lower()) not in known:
            raise QueryError(f"there is no table {name}; .tables lists them")
        columns = self._engine.sql(f"DESCRIBE {name}").select(column="column_name", type="column_type")
        return columns.with_columns(
            description=pl.Series([catalog.describe_column(name, one) for one in columns["column"]])
        )


def _statements(*, is_interactive: bool) -> Iterator[str]:
    lines: list[str] = []
    while True:
        try:
            line = input(("   ...> " if lines else "tfprof> ") if is_interactive else "").removeprefix("\ufeff")
        except EOFError:
            break
        except KeyboardInterrupt:
            if not is_interactive:
                raise
            click.echo(err=True)
            lines.clear()
            continue
        if not lines and line.strip() in (".quit", ".exit"):
            return
        if lines or line.strip():
            lines.append(line)
        if lines and (line.rstrip().endswith(";") or lines[0].lstrip().startswith(".")):
            yield "\n".join(lines)
            lines.clear()
    if lines and not is_interactive:
        yield "\n".join(lines)


@contextmanager
def _history() -> Iterator[None]:
    if not find_spec("readline"):  # The Windows console keeps a history of its own.
        yield
        return
    readline = import_module("readline")  # Importing it changes how input() works, so only a prompt does.
    path = Path(click.get_app_dir("tfprof"), "history")
    readline.set_history_length(_HISTORY_LINES)
    with suppress(OSError):
        readline.read_history_file(path)
    try:
        yield
    finally:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            readline.write_history_file(path)
