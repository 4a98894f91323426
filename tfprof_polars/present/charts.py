"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfprof_polars.present.messages import one_line
from tfprof_polars.present.text import shorten, words

CATEGORY_COLORS = {
    "device_compute": "#2f6fb0",
    "host_compute": "#8fb8de",
    "collectives": "#8a5fb5",
    "memory_wait": "#5b4a9e",
    "device_to_device": "#c3a8dd",
    "input_wait": "#d9534f",
    "host_to_device": "#f0a09c",
    "output": "#3f9d77",
    "kernel_launch": "#e8a33d",
    "compile": "#9c6b3f",
    "other": "#c4c8ce",
}
_BLUE = CATEGORY_COLORS["device_compute"]
_WIDTH_INCHES = 9.6
_NAMED_RUNS = 30
_NAMED_OPS = 3
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text, in the reader's own font.
    "svg.hashsalt": "tfprof",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa0a8",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}


def _chart(draw: Callable[[Axes, pl.DataFrame], None]) -> Callable[[pl.DataFrame], str | None]:
    @wraps(draw)
    def as_svg(rows: pl.DataFrame) -> str | None:
        if rows.is_empty():
            return None
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser has the fonts.
            figure = Figure((_WIDTH_INCHES, 2.9), layout="constrained")
            draw(figure.subplots(), rows)
            buffer = io.StringIO()
            figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        text = buffer.getvalue()
        return text[text.index("<svg") :]

    return as_svg


def _label(name: str | None, width: int = 32) -> str:
    return shorten(one_line(name or "unnamed"), width)


def _legend_beside(axes: Axes, *, reverse: bool = False) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=reverse)


@_chart
def step_bars(axes: Axes, steps: pl.DataFrame) -> None:
    bars = steps.pivot("category", index=["first_step", "last_step"], values="ms").fill_null(0)
    first, last = bars["first_step"].to_numpy(), bars["last_step"].to_numpy()
    below = np.zeros(bars.height)
    for category, color in CATEGORY_COLORS.items():
        if category in bars and (times := bars[category].to_numpy()).sum() > 0:
            axes.bar((first + last) / 2, times, 0.85 * (last - first + 1), below, color=color, label=words(category))
            below = below + times
    pooled = int((last - first).max()) + 1
    axes.set(xlabel="step" if pooled == 1 else f"step (each bar is the mean of {pooled})", ylabel="ms")
    if bars.height < 8:
        axes.set_xlim(first[0] - 0.6, first[0] + 7.6)
        axes.set_xticks(first)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if below.any():
        _legend_beside(axes, reverse=True)


@_chart
def activity(axes: Axes, bins: pl.DataFrame) -> None:
    devices = bins["device"].unique(maintain_order=True)
    axes.figure.set_figheight(0.9 + 0.45 * min(len(devices), 4) + 0.2 * max(len(devices) - 4, 0))  # type: ignore[union-attr]
    for place, (_, rows) in enumerate(bins.group_by("device", maintain_order=True)):
        edges, floor = np.append(rows["from_s"], rows["to_s"][-1]), -place
        axes.axhspan(floor, floor + 0.85, color="#eef1f5", linewidth=0, zorder=0)
        axes.stairs(floor + 0.85 * rows["busy"].to_numpy(), edges, baseline=floor, fill=True, color=_BLUE)
    axes.set_yticks(0.42 - np.arange(len(devices)), [_label(device) for device in devices])
    axes.set(xlabel="seconds", xlim=(edges[0], edges[-1]), ylim=(0.9 - len(devices), 0.9))
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


@_chart
def memory(axes: Axes, usage: pl.DataFrame) -> None:
    for (allocator,), rows in usage.group_by("allocator", maintain_order=True):
        axes.step(rows["seconds"], rows["mebibytes"], where="post", label=" " + _label(allocator, 24), linewidth=1.3)
    axes.set(xlabel="seconds", ylabel="MiB in use", ylim=(0, None))
    _legend_beside(axes)


@_chart
def roofline(axes: Axes, ops: pl.DataFrame) -> None:
    intensity, rate = ops["flops_per_byte"].to_numpy(), ops["gigaflops_per_second"].to_numpy()
    time = ops["self_time_ps"].to_numpy() + 1.0
    axes.figure.set_figheight(3.8)  # type: ignore[union-attr]
    axes.scatter(intensity, rate, s=15 + 250 * time / time.max(), color=_BLUE, alpha=0.45, linewidths=0)
    named = ops.unique("name", keep="first", maintain_order=True).unique(
        "flops_per_byte", keep="first", maintain_order=True
    )
    for place, row in enumerate(named.head(_NAMED_OPS).iter_rows(named=True)):
        point = row["flops_per_byte"], row["gigaflops_per_second"]
        axes.annotate(_label(row["name"]), point, xytext=(14, -4 - 12 * (place % 2)), textcoords="offset points")
    peak, bandwidth = ops["peak_gigaflops_per_second"][0], ops["peak_gigabytes_per_second"][0]
    if peak and bandwidth:
        ridge = peak / bandwidth
        span = np.array([min(intensity.min(), ridge) / 4, ridge, max(intensity.max(), ridge) * 4])
        axes.plot(span, np.minimum(peak, span * bandwidth), color="#555b63", label="the device's limit")
        axes.legend(loc="lower right")
    axes.set(xscale="log", yscale="log", xlabel="FLOP per byte", ylabel="GFLOP/s")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.12g}")
        axis.set_minor_formatter("")


@_chart
def trend(axes: Axes, runs: pl.DataFrame) -> None:
    places, median = np.arange(runs.height), runs["p50_ms"].to_numpy()
    axes.vlines(places, runs["min_ms"], runs["p90_ms"], color="#8fb8de", linewidth=3, label="fastest to p90")
    axes.plot(places, median, "o-", color=_BLUE, markersize=4, label="median")
    axes.set(ylabel="step time, ms", ylim=(0, None))
    if runs.height <= _NAMED_RUNS:
        axes.figure.set_figheight(3.8)  # type: ignore[union-attr]
        axes.set_xticks(places, [_label(run, 26) for run in runs["run"]], rotation=30, ha="right")
    else:
        axes.set_xlabel("run, oldest first")
    _legend_beside(axes)
