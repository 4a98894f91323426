"""Tables and paragraphs that fit the terminal. Text from a profile is never read as markup."""

from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any, NamedTuple

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from tfprof_polars.present.formats import flat_columns
from tfprof_polars.present.text import MISSING, one_line, plural, shorten

_GAP = 2
_LEAST_TEXT_WIDTH = 12
_TITLE_WIDTH = 12
_MOST_ROWS = 1000
_PROSE = ("message", "description", "statement", "next_step")
SEVERITY_STYLES = {"error": "bold red", "warning": "yellow", "info": "cyan"}


class Column(NamedTuple):
    header: str
    cells: list[str]
    is_number: bool = False
    wraps: bool = False

    @property
    def width(self) -> int:
        return max(map(cell_len, [self.header, *self.cells]))

    @property
    def least_width(self) -> int:
        return self.width if self.is_number else min(self.width, max(_LEAST_TEXT_WIDTH, min(len(self.header), 24)))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with the code for failure.


def console(file: IO[str] | None = None, width: int | None = None) -> Console:
    return _Console(file=file, width=width, markup=False, highlight=False, emoji=False)


def _print_trimmed(out: Console, table: Table) -> None:
    """Without the padding at the ends of lines, which would follow a copy or a redirect."""
    lines = out.render_lines(table, pad=False)
    for line in lines:
        while line and not line[-1].text.strip():
            line.pop()
        line[-1:] = [*(Segment(last.text.rstrip(), last.style) for last in line[-1:]), Segment.line()]
    out.print(Segments(segment for line in lines for segment in line), end="")


def names(header: str, values: Iterable[str | None]) -> Column:
    return Column(header, [MISSING if value is None else one_line(value) for value in values])


def numbers(header: str, values: Iterable[Any], show: Callable[[Any], str]) -> Column:
    return Column(header, [show(value) for value in values], is_number=True)


def heading(out: Console, title: str, detail: str = "") -> None:
    """A long detail wraps beside its title, or goes below a long one."""
    bold, text = Text(one_line(title), "bold"), Text(one_line(detail))
    table = Table.grid(padding=(0, _GAP))
    table.add_column(overflow="fold")
    if len(bold) > _TITLE_WIDTH and len(bold) + _GAP + len(text) > out.width:
        table.add_row(Text("\n").join([bold, text]))
    else:
        table.columns[0].no_wrap = True
        table.add_column(overflow="fold")
        table.add_row(bold, text)
    _print_trimmed(out, table)


def note(out: Console, text: str) -> None:
    out.print(Text(one_line(text), "dim"))


def print_columns(out: Console, columns: Sequence[Column]) -> None:
    """The widest text is shortened until the table fits."""
    widths = [column.width for column in columns]
    room, cap = out.width - _GAP * (len(columns) - 1), min(max(widths), out.width)
    while (
        cap
        and sum(
            fitted := [max(min(width, cap), column.least_width) for width, column in zip(widths, columns, strict=True)]
        )
        > room
    ):
        cap -= 1
    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="dim")
    for column, width in zip(columns, fitted, strict=True):
        header = Text(shorten(column.header, width))
        table.add_column(header, justify="right" if column.is_number else "left", width=width, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        cells = zip(row, columns, fitted, strict=True)
        table.add_row(*(Text(cell if column.wraps else shorten(cell, width)) for cell, column, width in cells))
    _print_trimmed(out, table)


def print_findings(out: Console, findings: Iterable[tuple[str, str]]) -> None:
    """Each (severity, message) as a paragraph under a hanging label."""
    table = Table.grid(padding=(0, 1))
    table.add_column(width=7, no_wrap=True)
    table.add_column(overflow="fold")
    for severity, message in findings:
        table.add_row(Text(severity, SEVERITY_STYLES.get(severity, "")), Text(one_line(message)))
    _print_trimmed(out, table)


def bar(percent: float, width: int) -> str:
    eighths = round(percent / 100 * width * 8)
    return "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()


def print_frame(out: Console, frame: pl.DataFrame) -> None:
    """Any query's result, exactly. It says what did not fit."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.1f}"
        return "NULL" if value is None else one_line(str(value)[:2000])

    if not frame.width:
        return
    columns = [
        Column(
            one_line(one.name),
            list(map(cell, one.to_list())),
            one.dtype.is_numeric(),
            one.name in _PROSE or frame.width == 1,
        )
        for one in flat_columns(frame.head(_MOST_ROWS))
    ]
    hidden = []
    while len(columns) > 1 and sum(column.least_width + _GAP for column in columns) - _GAP > out.width:
        is_identity = [
            column.header in ("profile_id", "run", "host") and len(set(column.cells)) < 2 for column in columns
        ]
        hidden.append(columns.pop(is_identity.index(True) if any(is_identity) else -1).header)
    print_columns(out, columns)
    cuts = [f"{_MOST_ROWS:,} of {frame.height:,} rows shown."] * (frame.height > _MOST_ROWS)
    cuts += [f"No room for {', '.join(name for name in frame.columns if name in hidden)}."] * bool(hidden)
    if cuts:
        note(out, " ".join([*cuts, "--format csv gives everything."]))
    elif frame.is_empty():
        note(out, plural(0, "row"))
