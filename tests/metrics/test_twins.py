"""Each aggregation exists as Polars expressions and as a view. They must not drift apart."""

import duckdb
import naive
import numpy as np
import polars as pl
import pytest
from builder import Space, rows, training
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tfprof_polars as tp
from tfprof_polars.engine.aggregations import TWINS
from tfprof_polars.model.schema import TABLES, conform
from tfprof_polars.query import catalog

INPUTS = {"op_metrics": "ops", "device_utilization": "ops", "step_summary": "steps", "node_type_summary": "ops"}


def by_view(name, tables):
    with duckdb.connect() as connection:
        for needed in catalog.in_creation_order([name]):
            if needed in TABLES:
                connection.register(needed, tables.get(needed, TABLES[needed].dtypes.to_frame()).to_arrow())
            else:
                connection.execute(f"CREATE TEMP VIEW {needed} AS {catalog.views()[needed].select}").complete()
        return connection.table(name).pl()


@pytest.fixture(scope="module")
def generated():
    count, random = 450_000, np.random.default_rng(0)

    def pick(*values):
        return pl.Series(values).gather(random.integers(len(values), size=count))

    def amount(most):
        return pl.Series(random.integers(most, size=count)).scatter(random.integers(count, size=count // 10), None)

    frame = pl.DataFrame(
        {
            "profile_id": pick("p", "q", "r"),
            "event_id": random.permutation(count),
            "device": pick("host", "GPU:0", "GPU:1"),
            "hlo_module_id": pick(None, "1"),
            "name": pick(*(f"op{number}" for number in range(300))),
            "op_type": pick("A", "B", "C", None),
            "precision": pick("fp32", "fp32", "16-bit", None),
            "op_class": pick("matmul", "attention", "wait", None),
            "is_eager": pick(True, False, False),
            "is_complete": pick(True, True, False),
            **{name: amount(10**9) for name in ("duration_ps", "self_ps", "min_time_ps", "flops", "period_ps")},
            "start_ps": amount(10**14),
            "step_id": amount(20),
            "memory_bytes": amount(5),
            "occurrences": random.integers(3, size=count),
        }
    ).with_columns(
        pl.when(pl.col("profile_id") != "r").then("step_id").name.keep(),
        pl.when(pl.col("name") != "op7").then(pl.col("duration_ps", "self_ps")).name.keep(),
        peak_factor=pl.when(pl.col("name") != "op8").then(
            pl.col("precision").replace_strict({"fp32": 0.25, "16-bit": 1.0})
        ),
        run="profile_id",
        host=pl.lit("h"),
        side=pl.when(pl.col("device") == "host").then(pl.lit("host")).otherwise(pl.lit("device")),
    )
    return {name: conform(frame, TABLES[name].dtypes) for name in ("ops", "steps")}


@pytest.mark.parametrize("name", INPUTS)
def test_on_large_shuffled_input(generated, name):
    by_polars = getattr(tp.metrics, name)(generated[INPUTS[name]].lazy()).collect()
    assert by_polars.height >= 3
    assert_frame_equal(by_polars, by_view(name, generated), rel_tol=1e-9)


@pytest.mark.parametrize("name", INPUTS)
def test_on_recordings(recordings, name):
    tables = {table: recordings.table(table) for table in ("profiles", "ops", "steps", "node_records")}
    assert_frame_equal(recordings.table(name), by_view(name, tables), rel_tol=1e-9)


KEYS = {
    "op_metrics": ("device", "hlo_module_id", "name"),
    "device_utilization": ("device",),
    "step_summary": (),
    "node_type_summary": ("side", "node_type"),
}
amounts = st.none() | st.integers(0, 40)
any_row = st.fixed_dictionaries(
    {
        "device": st.sampled_from(["host", "GPU:0", "GPU:1"]),
        "hlo_module_id": st.sampled_from([None, "1"]),
        "name": st.sampled_from(["a", "b", "c"]),
        "op_type": st.sampled_from([None, "A", "B"]),
        "step_id": st.none() | st.integers(0, 2),
        "is_complete": st.booleans(),
        "occurrences": st.integers(0, 3),
        "self_ps": amounts.map(lambda time: time and time * 10**6),
        **dict.fromkeys(["start_ps", "duration_ps", "period_ps", "min_time_ps", "flops", "memory_bytes"], amounts),
    }
)


@pytest.mark.parametrize("name", INPUTS)
@given(st.lists(any_row, min_size=1, max_size=25))
def test_both_twins_equal_a_naive_third(name, given_rows):
    given_rows = [
        row | {"event_id": place, "side": "host" if row["device"] == "host" else "device"}
        for place, row in enumerate(given_rows)
    ]
    table = conform(pl.DataFrame(given_rows), TABLES[INPUTS[name]].dtypes, profile_id="p", run="r", host="h")
    expected = getattr(naive, name)(given_rows)
    by_polars = getattr(tp.metrics, name)(table.lazy()).collect()
    assert_frame_equal(by_polars, by_view(name, {INPUTS[name]: table}), rel_tol=1e-9)
    found = {tuple(row[key] for key in KEYS[name]): row for row in by_polars.rows(named=True)}
    assert found.keys() == expected.keys()
    for key, figures in expected.items():
        near = {name: pytest.approx(one) if isinstance(one, float) else one for name, one in figures.items()}
        assert {column: found[key][column] for column in figures} == near


@pytest.mark.parametrize("name", INPUTS)
def test_polars_answers_table_and_the_view_answers_sql(monkeypatch, name):
    twin, view, seen = TWINS[name], catalog.views()[name], []

    def watched(given_rows):
        seen.append(given_rows.collect().height)  # It also gets no rows once, for its types.
        return twin.aggregate(given_rows)

    monkeypatch.setitem(TWINS, name, twin._replace(aggregate=watched))
    monkeypatch.setitem(catalog.views(), name, catalog.View("", f"SELECT *, 1 AS by_view FROM ({view.select})"))
    profiles = training([10] * 7).load()
    assert "by_view" in profiles.sql(f"from {name}").columns
    assert "by_view" in profiles.connect().table(name).columns
    assert "by_view" not in profiles.table(name).columns
    assert max(seen) == (1 if name == "op_metrics" else 7)  # Its seven calls come added up.


def test_the_sums_that_a_timeline_supplies_give_what_the_rows_do(recordings):
    tables = {table: recordings.table(table) for table in ("ops", "steps", "memory_events")}
    for name in ("op_totals", "op_type_metrics", "memory_peaks"):
        assert_frame_equal(recordings.table(name), by_view(name, tables), rel_tol=1e-9)


def test_the_expressions_take_your_own_filter(recordings):
    convolutions = recordings.table("ops").lazy().filter(pl.col("run").str.starts_with("tf-eager"), op_type="Conv2D")
    assert tp.metrics.op_metrics(convolutions).collect().select("name", "occurrences").rows() == [("Conv2D", 12)]


def test_the_step_summary_has_a_sample_deviation_and_linear_quantiles():
    columns = "steps, mean_ms, stddev_ms, min_ms, max_ms, p50_ms, p90_ms"
    assert rows(training([1000, 2000, 6000]).load(), f"select {columns} from step_summary") == [
        pytest.approx((3, 3, 7**0.5, 1, 6, 2, 5.2))
    ]


def test_on_an_xspace_ops_are_nodes_and_steps_are_runs():
    profiles = training([1000, 3000], ops={"a:Add": 0.25, "b:Add": 0.25, "c:Mul": 0.5}).load()
    assert rows(
        profiles, "select side, node_type, nodes, avg_ms, memory_bytes, times_called from node_type_summary"
    ) == [
        ("host", "Mul", 1, pytest.approx(0.999), None, 1),
        ("host", "Add", 2, pytest.approx(0.999), None, 2),
    ]


times = st.integers(0, 60)
kernels = st.tuples(st.sampled_from(["gemm", "ncclKernel_AllReduce"]), st.integers(0, 1), times, times)
changes = st.tuples(times, st.sampled_from(["a", "b"]), st.integers(0, 3), st.booleans(), st.integers(50, 55))


@settings(max_examples=15)
@given(
    st.lists(kernels, min_size=1, max_size=12),
    st.lists(st.tuples(times, times), max_size=3, unique_by=lambda one: one[0]),
)
def test_communication_from_sets_of_time_is_that_from_each_op(launched, steps):
    space = Space()
    for number, (start, duration) in enumerate(steps):
        space.thread(f"thread {number}").event("train", start, duration, _r=1, step_num=number)
    for number, (name, gpu, start, duration) in enumerate(launched):
        space.stream(gpu, f"Stream #{number}").event(name, start, duration)
    profiles = space.load()
    tables = {table: profiles.table(table) for table in ("profiles", "ops", "steps")}
    assert_frame_equal(profiles.table("communication"), by_view("communication", tables))


@settings(max_examples=15)
@given(st.lists(changes, min_size=1, max_size=30))
def test_the_live_blocks_that_a_timeline_finds_give_what_all_changes_do(changed):
    space = Space()
    for number, (time, allocator, address, allocates, used) in enumerate(changed):
        stats = {"allocator_name": allocator, "addr": address, "bytes_allocated": used, "allocation_bytes": number + 1}
        space.thread(f"thread {number % 2}").event(
            "MemoryAllocation" if allocates else "MemoryDeallocation", time, 0, **stats
        )
    profiles = space.load()
    tables = {table: profiles.table(table) for table in ("profiles", "memory_events")}
    assert_frame_equal(profiles.table("memory_at_peak"), by_view("memory_at_peak", tables))
