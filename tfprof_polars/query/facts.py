"""What Python's side knows, as SQL, so that no file of sql/ has to name a backend or framework, or repeat a rule."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from tfprof_polars.ingest.backends import backends
from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.ingest.backends.peaks import CHIPS
from tfprof_polars.ingest.backends.xla import CONTROL_FLOW, CONTROL_FLOW_NAMES, HALF
from tfprof_polars.ingest.frameworks import frameworks, server_names
from tfprof_polars.ingest.ops.layers import REPEAT
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.model import losses
from tfprof_polars.model.categories import OP_CLASSES
from tfprof_polars.model.quoting import literal, literals

_STEP_STATISTICS = """count({0}) AS steps,  -- The number of steps.
    avg({0}) AS mean_ms,  -- Their mean time.
    stddev_samp({0}) AS stddev_ms,  -- The sample standard deviation; NULL for a single step.
    min({0}) AS min_ms,  -- The shortest step.
    max({0}) AS max_ms,  -- The longest step.
    quantile_cont({0}, 0.5) AS p50_ms,  -- The median.
    quantile_cont({0}, 0.9) AS p90_ms,  -- The 90th percentile.
    quantile_cont({0}, 0.99) AS p99_ms,  -- The 99th percentile."""


def _trait(test: Callable[[Backend], bool]) -> Callable[[str], str]:
    def of_device(device: str) -> str:
        cases = (f"WHEN regexp_matches({device}, {literal(one.device_names)}) THEN {test(one)}" for one in backends())
        return f"(CASE {' '.join(cases)} END)"

    return of_device


def _is_among(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, values))})"


def _is_around_others() -> str:
    """As OpSpans.holds_others, for a row of `ops`."""
    by_name = f"regexp_matches(name, {literal(CONTROL_FLOW_NAMES)})"
    return f"(self_ps < duration_ps OR coalesce({_is_among('hlo_category', CONTROL_FLOW)}, {by_name}, false))"


def _duration(ms: str, is_per_step: str) -> str:
    return f"""(CASE
        WHEN {ms} >= 1000 THEN printf('%.2f s', {ms} / 1e3)
        WHEN {ms} >= 1 THEN printf('%.1f ms', {ms})
        ELSE printf('%.0f us', {ms} * 1e3)
    END || CASE WHEN {is_per_step} THEN ' a step' ELSE '' END)"""


def _bus_factor(kind: str, group_size: str) -> str:
    """The bytes that each link carries for one byte of a collective's whole array, as in nccl-tests."""
    others = f"({group_size} - 1) / nullif({group_size}, 0)"
    return f"""(CASE
        WHEN {kind} = 'all-reduce' THEN 2 * {others}
        WHEN {kind} IN ('all-gather', 'reduce-scatter', 'all-to-all', 'ragged-all-to-all', 'gather', 'scatter')
            THEN {others}
        WHEN {kind} IS NOT NULL THEN 1
    END)"""


def _uses(*features: str) -> str:
    """Whether the column `features` lists all of these."""
    listed = (f"contains(concat(', ', features, ','), {literal(f', {feature},')})" for feature in features)
    return f"({' AND '.join(listed)})"


def _topic(category: str, origin: str) -> str:
    cases = (
        f"WHEN {category} = {literal(key[0])} AND {origin} IS NOT DISTINCT FROM {_cell(key[1])} THEN {literal(topic)}"
        for key, topic in losses.TOPICS.items()
    )
    return f"(CASE {' '.join(cases)} ELSE {category} END)"


# A view writes `_is_helper(device)` and the like, and the catalog puts this text in its place.
_MACROS: dict[str, Callable[..., str]] = {
    "_is_accelerator": _trait(lambda backend: backend.is_accelerator),
    "_is_helper": _trait(lambda backend: backend.is_helper),
    "_runs_on_core": _trait(lambda backend: backend.runs is Runs.ON_CORE),
    "_holds_ops": lambda category: f"coalesce({_is_among(category, [*CONTROL_FLOW, 'megacore fusion'])}, false)",
    "_is_half": lambda category, name: f"regexp_matches(concat({category}, ' ', {name}), {literal(HALF)})",
    "_is_around_others": _is_around_others,
    "_is_server": lambda framework: f"coalesce({_is_among(framework, server_names())}, false)",
    "_class_rank": lambda op_class: f"list_position([{literals(OP_CLASSES)}], {op_class})",
    "_topic": _topic,
    "_is_idle": lambda origin: f"NOT coalesce({_is_among(origin, losses.NOT_IDLE_ORIGINS)}, false)",
    "_uses": _uses,
    "_duration": _duration,
    "_unnumbered": lambda name: rf"regexp_replace({name}, '(\.(\d+|clone|remat\d*))+$', '')",
    "_bus_factor": _bus_factor,
    "_block": lambda layer: f"regexp_replace({layer}, {literal(REPEAT)}, '\\1', 'g')",
    "_almost_all": lambda: str(losses.ALMOST_ALL),
    "_notable_overhead": lambda: str(losses.NOTABLE_OVERHEAD_PERCENT),
    "_unexplained": lambda: literal(losses.UNEXPLAINED),
    "_mostly": lambda: str(losses.MOSTLY),
    "_step_statistics": _STEP_STATISTICS.format,  # It stands on a line of its own, and ends with a comma.
}


def with_traits(sql: str) -> str:
    def expand(call: re.Match[str]) -> str:
        return _MACROS[call[1]](*filter(None, call[2].split(", ")))

    return re.sub(rf"\b({'|'.join(_MACROS)})\(([^()]*)\)", expand, sql)


def with_remedies(sql: str) -> str:
    """`_remedy(topic)` becomes the remedy that fits the columns `framework` and `features`."""

    def of_framework(remedies: Mapping[str, str], topic: str) -> str:
        variants = (
            (key.partition(" if ")[2], text) for key, text in remedies.items() if key.startswith(f"{topic} if ")
        )
        cases = " ".join(f"WHEN {_uses(*premise.split(' and '))} THEN {literal(text)}" for premise, text in variants)
        return f"CASE {cases} ELSE {literal(remedies[topic])} END" if cases else literal(remedies[topic])

    def remedy(call: re.Match[str]) -> str:
        texts = {one.name: of_framework(one.remedies, call[1]) for one in frameworks() if call[1] in one.remedies}
        cases = " ".join(f"WHEN {literal(name)} THEN {text}" for name, text in texts.items() if name)
        return f"(CASE framework {cases} ELSE {texts[None]} END)" if cases else texts[None]

    return re.sub(r"_remedy\((\w+)\)", remedy, sql)


def fact_views() -> dict[str, str]:
    """The text of each, as if it were a file of sql/."""
    memories = {pair for backend in backends() for pair in backend.memory_peaks.items()}
    return {
        "_chips": _view("_chips", ("major", "has_matrix_units"), [(one.major, one.has_matrix_units) for one in CHIPS]),
        "_memories": _view("_memories", ("stat", "resource"), sorted(memories)),
    }


def _view(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    values = ", ".join(f"({', '.join(map(_cell, row))})" for row in rows)
    return f"CREATE VIEW {name} AS\nSELECT * FROM (VALUES {values}) AS facts({', '.join(columns)})"


def _cell(value: object) -> str:
    return literal(value) if isinstance(value, str) else "NULL" if value is None else str(value)
