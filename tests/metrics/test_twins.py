"""Each aggregation exists as Polars expressions and as a view. They must not drift apart."""

import duckdb
import numpy as np
import polars as pl
import pytest
from builder import rows, training
from polars.testing import assert_frame_equal

import tfprof_polars as tp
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
            "is_eager": pick(True, False, False),
            "is_complete": pick(True, True, False),
            **{name: amount(10**9) for name in ("duration_ps", "self_ps", "min_time_ps", "flops")},
            "start_ps": amount(10**14),
            "step_id": amount(20),
            "memory_bytes": amount(5),
            "occurrences": random.integers(3, size=count),
        }
    ).with_columns(
        pl.when(pl.col("profile_id") != "r").then("step_id").name.keep(),
        pl.when(pl.col("name") != "op7").then(pl.col("duration_ps", "self_ps")).name.keep(),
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
