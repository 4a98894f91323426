"""What timeline.js draws."""

from typing import Any

import polars as pl

from tfprof_polars.analyses.report.tracks import StepTracks
from tfprof_polars.present.messages import one_line
from tfprof_polars.present.text import shorten, show_ps
from tfprof_polars.present.wall_time import UNEXPLAINED

_LONGEST_TEXT = 120


def view(step: StepTracks) -> dict[str, Any]:
    """A span is [track, start, end, name, category, detail, count], and its texts are places in `texts`."""
    category = pl.col("category")
    unnamed = pl.when(category == "other").then(pl.lit(UNEXPLAINED)).otherwise(category.str.replace_all("_", " "))
    spans = step.spans.with_columns(name=pl.coalesce("name", unnamed))
    spans = spans.with_columns(pl.col("name", "category", "detail").fill_null(""))
    texts = pl.concat(spans[column] for column in ("name", "category", "detail")).unique(maintain_order=True)
    spans = spans.with_columns(pl.col("name", "category", "detail").cast(pl.Enum(texts)).to_physical())
    title = step.title
    if step.step is not None:
        title += f" (step {step.step['step_id'][0]}, {show_ps(step.step['wall_ps'][0])})"
    data = {
        "tracks": _labels(step.tracks),
        "texts": [shorten(one_line(text), _LONGEST_TEXT) for text in texts],
        "spans": spans.rows(),
    }
    return {"title": title, "data": data, "cuts": _cuts(step), "categories": set(step.spans["category"])}


def _labels(tracks: pl.DataFrame) -> list[tuple[str | None, str | None]]:
    """For each track: the heading of its device and the name of its line, where it is their first."""
    device = pl.col("device").replace("host", "host threads")
    heading = pl.format("{}: {}", "host", device) if tracks["host"].n_unique() > 1 else device
    name = pl.col("line").str.replace(r"/-?\d{6,}$", "")  # A long thread id would crowd out the name.
    line = pl.when(pl.col("line_id").is_null()).then(pl.lit("wall time")).otherwise(name.replace("", "thread"))
    labels = tracks.select(
        heading=pl.when(heading.is_first_distinct()).then(heading),
        line=pl.when(pl.struct("host", "device", "line_id").is_first_distinct()).then(line),
    )
    return [(heading and one_line(heading), line and shorten(one_line(line), 26)) for heading, line in labels.rows()]


def _cuts(step: StepTracks) -> str:
    merged = step.spans.filter(pl.col("count") > 1)["count"].sum()
    hidden = ", ".join(f"{what} ({count:,})" for what, count in step.hidden.items() if count)
    cuts = [f"{merged:,} events that are too small to see are merged with their neighbours."] * bool(merged)
    cuts += [f"Left out are {hidden}."] * bool(hidden)
    return " ".join([*cuts, "`tfprof timeline` writes every event, for Perfetto."])
