"""A timeline in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any

import polars as pl

from tfprof_polars.analyses.excerpts import OP_LABELS, Excerpt
from tfprof_polars.analyses.timeline import HostTimeline, RunTimeline
from tfprof_polars.present.text import plural
from tfprof_polars.present.wall_time import UNEXPLAINED

WRITER = "tfprof timeline"

_WALL_TRACK = "Wall time"
_BATCH_ROWS = 1 << 15
_CLIPPED = pl.when("is_clipped").then(True).alias("clipped")


def chrome_trace(timeline: RunTimeline) -> Iterator[str]:
    """The file's text in pieces."""
    about = json.dumps({"writer": WRITER, "run": timeline.run})
    yield f'{{"otherData":{about},"displayTimeUnit":"ns","traceEvents":['
    ids, separator = count(1), "\n"
    for host in timeline.hosts:
        for rows in _records(host, ids):
            for batch in rows.iter_slices(_BATCH_ROWS):
                yield separator + batch.to_series().str.join(",\n").item()
                separator = ",\n"
    yield "\n]}\n"


def contents(timeline: RunTimeline) -> str:
    """Such as "1,200 events of steps 3 to 4, on 2 hosts"."""
    events = plural(sum(host.excerpt.events.height for host in timeline.hosts), "event")
    steps = "the whole capture"
    if timeline.steps is not None:
        first, last = timeline.steps["step_id"].sort().gather([0, -1])
        steps = f"step {first}" if first == last else f"steps {first} to {last}"
    return f"{events} of {steps}" + f", on {len(timeline.hosts)} hosts" * (len(timeline.hosts) > 1)


def _records(host: HostTimeline, ids: Iterator[int]) -> Iterator[pl.DataFrame]:
    excerpt = host.excerpt
    threads = _threads(excerpt, ids)
    yield from _naming(threads.unique("pid", keep="first", maintain_order=True), "process", "pid")
    yield from _naming(threads, "thread", "tid")
    tracks = threads.filter(pl.col("line_id").is_null()).select("device", "pid", "tid")
    cause = pl.coalesce("cause", pl.when(pl.col("origin").is_null()).then(pl.lit(UNEXPLAINED)))
    wall = excerpt.wall.join(tracks, on="device", maintain_order="left").with_columns(
        name=pl.concat_str(pl.col("category").str.replace_all("_", " "), cause, separator=": ", ignore_nulls=True)
    )
    yield wall.select(_complete("wall_time", _members("category", "cause", "origin", "step_id", _CLIPPED)))
    place = ["line_id", "lane"]
    events = excerpt.events.join(threads.select(*place, "pid", "tid"), on=place, maintain_order="left")
    described = events.join(_arguments(events, host.stats), on="event_id", how="left", maintain_order="left")
    yield described.select(_complete("event", pl.col("arguments").fill_null("")))
    yield from _flows(events)


def _threads(excerpt: Excerpt, ids: Iterator[int]) -> pl.DataFrame:
    """A thread for each lane of a line, and for each device's wall time. A device is a process."""
    lanes = excerpt.events.select("line_id", "lane").unique().join(excerpt.lines, on="line_id")
    extra = pl.when(pl.col("lane") > 0).then(pl.format(" (overlapping {})", "lane")).otherwise(pl.lit(""))
    lanes = lanes.with_columns(thread=pl.coalesce(pl.col("name").replace("", None), pl.lit("thread")) + extra)
    tracks = excerpt.wall.select(pl.col("device").unique()).with_columns(thread=pl.lit(_WALL_TRACK))
    threads = pl.concat([tracks, lanes], how="diagonal").sort(pl.col("device") != "host", "device", "line_id", "lane")
    plane = pl.coalesce(pl.col("plane").drop_nulls().first().over("device"), "/device:" + pl.col("device"))
    pids = {device: next(ids) for device in threads["device"].unique(maintain_order=True)}
    return threads.with_columns(
        process=f"{excerpt.window.host} " + plane,
        pid=pl.Series([pids[device] for device in threads["device"]], dtype=pl.Int64),
        tid=pl.Series([next(ids) for _ in range(threads.height)], dtype=pl.Int64),
    )


def _naming(rows: pl.DataFrame, what: str, key: str) -> Iterator[pl.DataFrame]:
    owner = ["pid", "tid"] if what == "thread" else ["pid"]
    for name, argument in (("name", what), ("sort_index", key)):
        args = pl.struct(pl.col(argument).alias(name))
        yield rows.select(
            pl.struct(*owner, ph=pl.lit("M"), name=pl.lit(f"{what}_{name}"), args=args).struct.json_encode()
        )


def _complete(category: str, arguments: pl.Expr) -> pl.Expr:
    record = pl.struct(
        "pid",
        "tid",
        ph=pl.lit("X"),
        cat=pl.lit(category),
        name=pl.col("name").fill_null(""),
        ts=_microseconds(pl.col("start_ns")),
        dur=_microseconds(pl.col("end_ns") - pl.col("start_ns")),
    )
    return record.struct.json_encode().str.strip_suffix("}") + ',"args":{' + arguments + "}}"


def _arguments(events: pl.DataFrame, stats: pl.DataFrame) -> pl.DataFrame:
    """The members of each event's `args`. Of namesakes the last counts: an event's own stat, before its type's."""
    number = pl.col("double_value")
    value = pl.coalesce(
        pl.col("int_value").cast(pl.String),
        pl.when(number.is_finite()).then(number.cast(pl.String)),
        _as_json(pl.coalesce("str_value", number.cast(pl.String))),
    )
    labelled = events.with_columns(_CLIPPED)
    added = [
        labelled.drop_nulls(name).select("event_id", name=pl.lit(name), value=_as_json(pl.col(name)))
        for name in (*OP_LABELS, "long_name", "clipped")
    ]
    members = pl.concat([*added, stats.select("event_id", "name", value=value)]).drop_nulls()
    members = members.unique(["event_id", "name"], keep="last", maintain_order=True)
    members = members.select("event_id", arguments=_as_json(pl.col("name")) + ":" + pl.col("value"))
    return members.group_by("event_id").agg(pl.col("arguments").str.join(","))


def _flows(events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """From each launch to each of its kernels, where both are there."""
    launches = events.select(launch_id="event_id", launch_pid="pid", launch_tid="tid", launch_ns="start_ns")
    pairs = events.join(launches, on="launch_id", maintain_order="left")
    flow: dict[str, Any] = {
        "cat": pl.lit("launch"),
        "name": pl.lit("launch"),
        "id": pl.col("pid") * 2**32 + pl.col("event_id"),
    }
    start = pl.struct(pid="launch_pid", tid="launch_tid", ph=pl.lit("s"), ts=_microseconds(pl.col("launch_ns")), **flow)
    finish = pl.struct("pid", "tid", ph=pl.lit("f"), bp=pl.lit("e"), ts=_microseconds(pl.col("start_ns")), **flow)
    yield from (pairs.select(end.struct.json_encode()) for end in (start, finish))


def _members(*columns: str | pl.Expr) -> pl.Expr:
    values = [pl.col(column) if isinstance(column, str) else column for column in columns]
    members = (f'"{value.meta.output_name()}":' + _as_json(value) for value in values)
    return pl.concat_str(members, separator=",", ignore_nulls=True)


def _as_json(value: pl.Expr) -> pl.Expr:
    """NULL stays NULL. Polars encodes only structs, so the value is cut out of `{"v":...}`."""
    text = pl.struct(v=value).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(value.is_not_null()).then(text)


def _microseconds(nanoseconds: pl.Expr) -> pl.Expr:
    return (nanoseconds / 1000).round(3)
