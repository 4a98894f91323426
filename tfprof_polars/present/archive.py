"""The runs of an archive, for the terminal."""

from collections.abc import Sequence

import polars as pl
from rich.console import Console

from tfprof_polars.present.terminal import Column, names, numbers, print_columns
from tfprof_polars.present.text import show_bytes, show_count
from tfprof_polars.sources.run_names import label_text


def label_columns(texts: Sequence[str | None]) -> list[Column]:
    """One, or none if no run has a label."""
    return [names("labels", texts)._replace(wraps=True)] * any(texts)


def print_runs(out: Console, runs: pl.DataFrame) -> None:
    marked = [run + " (outdated)" * is_outdated for run, is_outdated in runs.select("run", "is_outdated").iter_rows()]
    columns = [
        names("run", marked),
        numbers("captured, UTC", runs["captured_at"], lambda moment: f"{moment:%Y-%m-%d %H:%M}"),
        numbers("hosts", runs["hosts"], show_count),
        numbers("size", runs["bytes"], show_bytes),
        *label_columns(list(map(label_text, runs["labels"].to_list()))),
    ]
    print_columns(out, columns)
