"""The terminal pages of `ops`, `steps`, `input` and `advise`."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from rich.console import Console

from tfprof_polars.model.categories import STEP_CATEGORIES
from tfprof_polars.present.messages import one_line
from tfprof_polars.present.summary import findings, step_facts
from tfprof_polars.present.terminal import heading, names, note, numbers, print_columns, print_findings
from tfprof_polars.present.text import MISSING, plural, show_count, show_fraction, show_ms, show_percent, show_ps, words

_SHORT_CATEGORIES = {
    "device_compute": "device",
    "device_to_device": "d2d",
    "input_wait": "input",
    "collectives": "collect",
    "kernel_launch": "launch",
    "host_to_device": "h2d",
    "host_compute": "host",
}
_TOP_INPUT_OPS = 5


def sections(out: Console, frame: pl.DataFrame, *key: str) -> Iterator[pl.DataFrame]:
    """The frame's parts, with a blank line printed between them."""
    for place, part in enumerate(frame.partition_by(key)):
        if place:
            out.print()
        yield part


def profile_heading(out: Console, rows: pl.DataFrame) -> None:
    heading(out, rows["run"][0], rows["host"][0])


def print_ops(out: Console, ranking: pl.DataFrame, by: str, top: int) -> None:
    if ranking.is_empty():
        note(out, "No GPU kernel ran." if by == "kernel" else "No op ran.")
    for rows in sections(out, ranking, "run", "side"):
        shown = rows.head(top) if top else rows
        heading(out, rows["run"][0], f"{rows['side'][0]} side")
        has_modules = by == "op" and rows["hlo_module"].drop_nulls().n_unique() > 1
        columns = [
            names(by.replace("-", " "), shown["name"]),
            *([names("module", shown["hlo_module"])] if has_modules else []),
            *([names("type", shown["op_type"])] if "op_type" in shown.columns else []),
            numbers("calls", shown["occurrences"], show_count),
            numbers("self time", shown["self_time_ps"], show_ps),
            numbers("share", shown["percent"], show_percent),
        ]
        print_columns(out, columns)
        if (rest := rows[shown.height :]).height:
            note(
                out, f"{rest.height:,} more, {show_percent(float(rest['percent'].sum()))} together. --top 0 shows all."
            )


def print_steps(out: Console, steps: pl.DataFrame, summary: dict[str, Any], contrast: pl.DataFrame) -> None:
    """One profile's steps. `contrast` has the rows of its slowest and its median step."""
    totals = {category: steps[f"{category}_ps"].sum() for category in STEP_CATEGORIES}
    used = sorted((category for category in totals if totals[category]), key=lambda category: -totals[category])
    used = used[: (out.width - 32) // 9]
    labels = (
        f"{step}{'' if is_complete else '*'}"
        for step, is_complete in steps.select("step_id", "is_complete").iter_rows()
    )
    columns = [
        numbers("step", labels, str),
        *(
            [numbers("num", steps["step_num"], lambda num: MISSING if num is None else str(num))]
            * steps["step_num"].is_not_null().any()
        ),
        numbers("time", steps["duration_ps"], show_ps),
        *(numbers(_SHORT_CATEGORIES.get(name, name), steps[f"{name}_ps"] / 1e9, "{:.2f}".format) for name in used),
        *([numbers("busy", steps["utilization"], show_fraction)] * steps["utilization"].is_not_null().any()),
    ]
    profile_heading(out, steps)
    print_columns(out, columns)
    hidden = [words(category) for category in totals if totals[category] and category not in used]
    legend = ["Categories are in ms.", *[f"No room for {', '.join(hidden)}."] * bool(hidden)]
    note(out, " ".join(legend + ["* Cut by the capture, and left out below."] * (not steps["is_complete"].all())))
    if summary["steps"]:
        out.print()
        heading(out, "Step time", step_facts(summary, steps["source"][0]))
        heading(
            out,
            "Spread",
            ", ".join(f"{name} {show_ms(summary[f'{name}_ms'])}" for name in ("min", "p50", "p90", "p99", "max")),
        )
    if contrast["step_id"].n_unique() > 1:
        heading(out, "Slowest", _contrast(*contrast.iter_rows(named=True)))


def _contrast(slowest: dict[str, Any], median: dict[str, Any]) -> str:
    excess = slowest["duration_ps"] - median["duration_ps"]
    changes = {category: slowest[f"{category}_ps"] - median[f"{category}_ps"] for category in STEP_CATEGORIES}
    notable = sorted(
        (name for name in changes if abs(changes[name]) > excess / 20), key=lambda name: -abs(changes[name])
    )
    parts = ", ".join(f"{words(name)} {'+' * (changes[name] > 0)}{show_ps(changes[name])}" for name in notable)
    return (
        f"step {slowest['step_id']} takes {show_ps(excess)} more than the median step {median['step_id']}"
        + f": {parts}" * bool(parts)
    )


def print_input(out: Console, tables: dict[str, pl.DataFrame]) -> None:
    """One profile's rows of the input views."""
    verdict = tables["input_analysis"].row(0, named=True)
    profile_heading(out, tables["input_analysis"])
    out.print(one_line(verdict["statement"]))
    for summary in tables["step_summary"].filter(pl.col("steps") > 0).iter_rows(named=True):
        heading(out, "Step time", step_facts(summary, None))
        kinds = ["input", "output", "kernel_launch", "collectives", "other"]
        out.print()
        columns = [
            names("cause", map(words, kinds)),
            numbers("of step time", (verdict[f"{kind}_percent"] for kind in kinds), show_percent),
            names("verdict", (verdict[f"{kind}_classification"] for kind in kinds)),
        ]
        print_columns(out, columns)
    if verdict["host_to_device_percent"]:
        note(out, f"Transfers to the device are {show_percent(verdict['host_to_device_percent'])} of the input time.")
    _print_pipeline(out, tables["input_stages"], verdict["bottleneck_stage"])
    if not (
        parts := tables["input_time_breakdown"].filter(pl.max_horizontal("self_time_ps", "scaled_ps") > 0)
    ).is_empty():
        out.print()
        scaled = [numbers("scaled", parts["scaled_ps"], show_ps)] * (
            not parts["scaled_ps"].equals(parts["self_time_ps"])
        )
        print_columns(
            out,
            [
                names("host input time", map(words, parts["category"])),
                numbers("self time", parts["self_time_ps"], show_ps),
                *scaled,
            ],
        )
    if not (ops := tables["input_ops"].head(_TOP_INPUT_OPS)).is_empty():
        out.print()
        columns = [
            names(
                f"input ops ({ops.height} of {tables['input_ops'].height})", ops["name"].str.strip_prefix("Iterator::")
            ),
            names("category", map(words, ops["category"])),
            numbers("calls", ops["occurrences"], show_count),
            numbers("self time", ops["self_time_ps"], show_ps),
        ]
        print_columns(out, columns)
    notes = [*findings(tables["advice"], with_host=False), *findings(tables["diagnostics"], with_host=False)]
    if notes:
        out.print()
        print_findings(out, notes)


def _print_pipeline(out: Console, stages: pl.DataFrame, bottleneck: str | None) -> None:
    if stages.is_empty():
        return
    stages = stages.sort(pl.col("stage").str.replace_all("::", "\x00").str.replace_all("[", "\x00", literal=True))
    depths: dict[str | None, int] = {None: -1}
    labels = []
    for stage, parent in stages.select("stage", "parent").iter_rows():
        depths[stage] = depth = depths.get(parent, -1) + 1
        branch = "  " * (depth - 1) + "└ " * bool(depth)
        labels.append(branch + stage.rpartition("::")[2] + "  ◀ bottleneck" * (stage == bottleneck))
    out.print()
    columns = [
        names("tf.data stage", labels),
        numbers("calls", stages["calls"], show_count),
        numbers("waited for", stages["wait_ps"], show_ps),
        numbers("hidden work", stages["hidden_ps"], show_ps),
    ]
    print_columns(out, columns)


def print_advice(out: Console, advice: pl.DataFrame) -> None:
    for rows in sections(out, advice, "profile_id"):
        profile_heading(out, rows)
        print_findings(out, findings(rows, with_host=False))
        if not (rows["severity"] == "warning").any():
            note(out, f"{plural(0, 'warning')}: no checker found a likely loss of time.")
