"""The diagnostics of a timeline."""

import re
from collections.abc import Iterator

import polars as pl

from tfprof_polars.columns.series import distinct_texts, is_set
from tfprof_polars.formats.recording import Recording
from tfprof_polars.ingest.backends import backend_of, backends
from tfprof_polars.ingest.frameworks import remedy
from tfprof_polars.ingest.frameworks.base import Framework
from tfprof_polars.ingest.ops.precisions import diagnose_rates
from tfprof_polars.ingest.ops.spans import OpSpans
from tfprof_polars.ingest.profile import Request
from tfprof_polars.ingest.steps.periods import Steps, time_outside_periods
from tfprof_polars.ingest.tables import Builder
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.ingest.timeline.timeline import Timeline
from tfprof_polars.ingest.trace import Trace
from tfprof_polars.model.diagnostics import Diagnostic, bad_times, diagnostic_rows, invalid_text

_DROPPED = r"(?i)dropped|too many events|limit exceeded|buffers? (is |was )?full"
_NOTABLE_SHARE = 0.2


def _diagnostics(trace: Trace, _: Request) -> Iterator[pl.DataFrame]:
    of_file = _of_file(trace.recording, trace.timeline, trace.type_stats)
    of_steps = _of_steps(trace.spans, trace.steps, trace.host.framework)
    yield diagnostic_rows(
        [
            *trace.notes,
            *of_file,
            *of_steps,
            *_time_after(trace),
            *_lost_kernels(trace),
            *_rejected_clock(trace),
            *diagnose_rates(trace.ops, trace.peaks),
        ]
    )


def _of_file(recording: Recording, timeline: Timeline, type_stats: pl.DataFrame) -> Iterator[Diagnostic]:
    for severity, messages in (("error", recording.errors()), ("warning", recording.warnings())):
        for message in messages:
            yield Diagnostic("dropped_events" if re.search(_DROPPED, message) else "recorder", severity, message)
    plane_stats = timeline.plane_stats
    for name, count in plane_stats["name", "int_value"].rows():
        if name and count and count > 0 and re.search(_DROPPED, name):
            message = f"The recorder dropped events ({name}: {count:,}); record less."
            yield Diagnostic("dropped_events", "warning", message)
    if timeline.event_types["name"].str.contains("(?i)^trace buffers dropped").any():
        yield Diagnostic("dropped_events", "warning", "The device dropped trace buffers; record a shorter time.")
    names = [
        table["name"] for table in (recording.planes, recording.lines, recording.event_types, recording.stat_names)
    ]
    texts = [recording.event_types["display_name"], type_stats["str_value"], plane_stats["str_value"]]
    yield from invalid_text(*names, *texts, is_known=timeline.has_invalid_text)
    yield from bad_times(timeline.flaw_counts)
    if nameless := timeline.kind_sizes[~is_set(timeline.kinds["event_type_id"])].sum():
        yield Diagnostic("missing_metadata", "warning", f"Events without metadata: {nameless:,}. Their name is NULL.")
    if not len(timeline):
        yield Diagnostic("no_events", "warning", "The capture holds no events; nothing ran while it was recording.")
    used = distinct_texts(timeline.kinds["device"])
    for backend in backends():
        devices = [device for device in timeline.planes["device"].to_list() if device and backend_of(device) is backend]
        if backend.silence_hint and (idle := [device for device in devices if device not in used]):
            cause = "they were idle" if used.intersection(devices) else backend.silence_hint
            yield Diagnostic("empty_gpu_plane", "warning", f"No events were recorded on {', '.join(idle)}: {cause}")


def _of_steps(spans: OpSpans, steps: Steps, framework: Framework | None) -> Iterator[Diagnostic]:
    table, add_markers = steps.table, remedy("markers", framework.name if framework else None)
    if count := len(spans.overruns):
        message = (
            f"Kernels that end long after later ones of their stream, which cannot be: {count:,}. Their time is NULL."
        )
        yield Diagnostic("impossible_time", "warning", message)
    if not table.height:
        message = f"No steps are marked or could be inferred, so the capture counts whole. To get steps, {add_markers}."
        yield Diagnostic("no_steps", "warning", message)
        return
    if steps.is_inferred:
        message = f"No step markers: steps are the repetitions of {table['name'][0]}. To set your own, {add_markers}."
        yield Diagnostic("inferred_steps", "info", message)
        return
    if cut := (~table["is_complete"]).sum():
        yield Diagnostic("incomplete_steps", "info", f"Steps cut by the capture, left out of summaries: {cut}.")
    if steps.left_out:
        message = f"Markers with no recorded compute under them, which are not steps: {steps.left_out:,}."
        yield Diagnostic("markers_without_work", "info", message)
    yield from _time_idle(table) if framework and framework.is_server else _time_between(table)


def _time_idle(steps: pl.DataFrame) -> Iterator[Diagnostic]:
    if (idle := time_outside_periods(steps)).any():
        percent = 100 * idle.sum() / (idle.sum() + int(steps["period_ps"].sum()))
        message = (
            f"The server had no request for {idle.sum() / 1e9:,.1f} ms, {percent:.0f}% of the time. No period includes "
            "that, so the rates are those of a busy server."
        )
        yield Diagnostic("idle_server", "info", message)


def _time_between(steps: pl.DataFrame) -> Iterator[Diagnostic]:
    span, period = (
        int(steps["duration_ps"].filter(is_set(steps["period_ps"])).sum()),
        int(steps["period_ps"].sum()),
    )
    if period - span > _NOTABLE_SHARE * period:
        message = (
            f"{100 * (period - span) / period:.0f}% of the wall time lies outside the markers, as is usual where the "
            "host runs ahead or works between them. Periods count it; in SQL, use period_ms and not mean_ms."
        )
        yield Diagnostic("time_between_steps", "info", message)


def _lost_kernels(trace: Trace) -> Iterator[Diagnostic]:
    """Where no kernel at all was recorded, the reader has said why."""
    if trace.lost and trace.spans.has(Runs.ON_STREAMS) and (count := len(trace.lost.launches)):
        message = (
            f"Launches whose kernels were not recorded: {count:,}. Their time is unknown, not idle, and steps that "
            "lack many are left out if others are whole. Profilers lose kernels as they start and stop, or when a "
            "buffer fills: record fewer steps, after a warm-up."
        )
        yield Diagnostic("lost_kernels", "warning", message)


def _rejected_clock(trace: Trace) -> Iterator[Diagnostic]:
    if clock_ms := trace.rejected_clock_ms:
        message = (
            f"The steps that were timed before the capture took {clock_ms:.3g} ms each, longer than the recorded "
            "ones. They held a pause or warm-up that the capture lacks, so the step without the profiler is unknown."
        )
        yield Diagnostic("slow_clock", "warning", message)


def _time_after(trace: Trace) -> Iterator[Diagnostic]:
    if aftermath := trace.aftermath:
        periods = trace.steps.table["period_ps"].drop_nulls().to_numpy()
        message = (
            f"After the last period, {aftermath.time_ps / 1e9:,.0f} ms go to work that no period includes, above all "
            f"{aftermath.cause}. If it recurs every {len(periods):,} steps, a step really costs "
            f"{(periods.sum() + aftermath.time_ps) / len(periods) / 1e9:,.1f} ms; record one step more."
        )
        yield Diagnostic("time_after_steps", "warning", message)


BUILDERS: dict[str, Builder] = {"diagnostics": _diagnostics}
