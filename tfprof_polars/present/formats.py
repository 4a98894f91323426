"""Tables as CSV, JSON and Markdown, with every name whole."""

import re
import sys
from collections.abc import Iterator

import polars as pl
import polars.selectors as cs

from tfprof_polars.present.text import UNSAFE, escape_match, one_line

_BATCH_ROWS = 50_000
_FORMULA = r"^\s*[=+@-]"


def write_rows(frame: pl.DataFrame, output_format: str) -> None:
    writers = {"csv": _csv, "json": _json, "markdown": _markdown}
    sys.stdout.writelines(writers[output_format](frame))


def plain_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Decimals as numbers, and bytes as hexadecimal text."""
    decimals = {name: dtype for name, dtype in frame.schema.items() if isinstance(dtype, pl.Decimal)}
    return frame.cast(
        {name: pl.Float64 if dtype.scale else pl.Int128 for name, dtype in decimals.items()}
    ).with_columns(cs.binary().bin.encode("hex"), (cs.categorical() | cs.enum()).cast(pl.String))


def flat_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """As `plain_columns`, with lists and structs as text too."""
    nested = [column for column in frame if column.dtype.is_nested()]
    texts = [
        pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
        for column in nested
    ]
    return plain_columns(frame.with_columns(texts))


def markdown_text(text: str) -> str:
    """An underscore inside a word starts no emphasis, so op names stay readable."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return escaped.replace("@", "@\u200b").replace("://", ":\u200b//")


def _csv(frame: pl.DataFrame) -> Iterator[str]:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""

    def as_text(cells: pl.Expr) -> pl.Expr:
        is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(r"^-\d+$")
        return pl.when(is_formula).then("'" + cells).otherwise(cells)

    if not frame.width:
        return
    frame = flat_columns(frame)
    header = pl.DataFrame([pl.Series(str(place), [name]) for place, name in enumerate(frame.columns)])
    frame.columns = header.columns
    for batch in (header, *frame.iter_slices(_BATCH_ROWS)):
        text = batch.with_columns(as_text(cs.string()).name.keep()).write_csv(include_header=False)
        yield re.sub(UNSAFE, escape_match, text)


def _json(frame: pl.DataFrame) -> Iterator[str]:
    separator = "[\n"
    for batch in plain_columns(frame).iter_slices(_BATCH_ROWS):
        text = batch.write_ndjson().rstrip("\n").replace("\n", ",\n")
        yield separator + re.sub(UNSAFE, lambda match: f"\\u{ord(match[0]):04x}", text)
        separator = ",\n"
    yield "[]\n" if frame.is_empty() else "\n]\n"


def _markdown(frame: pl.DataFrame) -> Iterator[str]:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
        return "" if value is None else markdown_text(str(value))

    if frame.width:
        frame = flat_columns(frame)
        yield "| " + " | ".join(map(markdown_text, frame.columns)) + " |\n"
        yield "|" + "".join(" ---: |" if dtype.is_numeric() else " --- |" for dtype in frame.dtypes) + "\n"
        for row in frame.iter_rows():
            yield "| " + " | ".join(map(cell, row)) + " |\n"
