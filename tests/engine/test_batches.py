"""However profiles are divided into batches, and whoever asks, the answers are the same."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from builder import DATA, training
from polars.testing import assert_frame_equal
from scenarios import gpu_training, tpu_training

import tfprof_polars as tp
from tfprof_polars.analyses import by_runs, samples
from tfprof_polars.columns import arrays, gathering, series, threads
from tfprof_polars.formats import sparse, wire
from tfprof_polars.ingest import trace
from tfprof_polars.ingest.ops import allocations
from tfprof_polars.ingest.ops.rows import OpRows
from tfprof_polars.ingest.steps import breakdown, wall_time
from tfprof_polars.model.schema import SUMMARY_VIEWS, TABLES


@pytest.fixture
def logs(tmp_path):
    gpu_training(6).write(tmp_path / "logs/gpu.xplane.pb")
    tpu_training(6).write(tmp_path / "logs/tpu.xplane.pb")
    training([10] * 6, wait=4).write(tmp_path / "logs/cpu.xplane.pb")
    return tmp_path / "logs"


def test_short_batches_stretches_and_exports_give_the_same_tables(monkeypatch, logs, tmp_path):
    sources = logs, DATA / "jax-train", DATA / "tf-eager"
    whole = tp.load(sources)
    expected = {name: whole.table(name) for name in (*TABLES, *SUMMARY_VIEWS)}
    monkeypatch.setattr(trace, "_BATCH_ROWS", 500)
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", 100)
    monkeypatch.setattr(wall_time, "_STRETCH_ROWS", 10)
    monkeypatch.setattr(breakdown, "_STRETCH_EVENTS", 10)
    monkeypatch.setattr(sparse, "_PART_ROWS", 7)
    monkeypatch.setattr(gathering, "_FEW_ROWS", 0)
    monkeypatch.setattr(series, "_FEW_ROWS", 0)
    monkeypatch.setattr(threads, "_LEAST_SHARE_ROWS", 50)
    monkeypatch.setattr(series, "CODED_ROWS", 3)
    if wire.IS_COMPILED:
        monkeypatch.setattr("tfprof_polars.formats.xspace.survey._LEAST_SHARE_BYTES", 1000)
    monkeypatch.setattr(allocations, "_LAUNCHES_AT_ONCE", 1)
    batched = tp.load(sources)
    batched.export(tmp_path / "lake")
    for profiles in (batched, tp.load(tmp_path / "lake")):
        for name, frame in expected.items():
            assert_frame_equal(profiles.table(name), frame, check_row_order=False, rel_tol=1e-9)


def test_only_the_batches_of_ops_that_hold_the_device_are_built(monkeypatch, logs):
    every = tp.load(logs).table("ops")
    monkeypatch.setattr(trace, "_BATCH_ROWS", 1)
    built, build = [], OpRows.table
    monkeypatch.setattr(OpRows, "table", lambda *given: built.append(given) or build(*given))
    narrowed = tp.load(logs, device="gpu:0").table("ops")
    assert_frame_equal(narrowed, every.filter(device="GPU:0"))
    assert len({(id(ops), rows.start) for ops, rows, _ in built}) == narrowed.height < every.height


def test_a_timeline_builds_only_the_batches_near_its_window_and_loses_nothing(tfprof, monkeypatch, logs, tmp_path):
    def timeline():
        assert tfprof("timeline", logs / "gpu.xplane.pb", "--steps", "2:3", "-o", tmp_path / "t.json").code == 0
        return (tmp_path / "t.json").read_text()

    expected, ops = timeline(), tp.load(logs / "gpu.xplane.pb").table("ops").height
    monkeypatch.setattr(trace, "_BATCH_ROWS", 1)
    monkeypatch.setattr(wall_time, "_STRETCH_ROWS", 1)
    built, build = [], OpRows.table
    monkeypatch.setattr(OpRows, "table", lambda *given: built.append(given) or build(*given))
    assert timeline() == expected
    assert 0 < len(built) < ops / 2


@pytest.mark.parametrize("narrowing", [{}, {"steps": slice(-3, None)}, {"device": "gpu:0"}])
def test_the_utilization_of_steps_is_the_same_by_its_twin_and_by_its_view(logs, narrowing):
    sources = logs, DATA / "jax-train", DATA / "tf-run-metadata"
    by_twin = tp.load(sources, **narrowing).table("step_utilization")
    assert 0 < by_twin["utilization"].min() < 1
    assert_frame_equal(by_twin, tp.load(sources, **narrowing).sql("from step_utilization"))


@pytest.mark.parametrize("is_exported", [False, True])
def test_the_use_of_the_devices_leaves_out_the_hosts_ops(logs, tmp_path, is_exported):
    expected = tp.load(logs).sql("from device_utilization")
    assert {"host", "GPU:0"} < set(expected["device"])
    tp.load(logs).export(tmp_path / "lake", tables=["profiles", "ops"])
    found = tp.load(tmp_path / "lake" if is_exported else logs)._engine.table("_device_use")
    assert_frame_equal(found, expected.filter(pl.col("device") != "host"), check_row_order=False, rel_tol=1e-9)
    assert_frame_equal(found, tp.load(logs).sql("from _device_use"), check_row_order=False, rel_tol=1e-9)


@pytest.mark.parametrize("by", ["op", "cause"])
def test_a_diff_by_few_runs_and_few_ops_at_a_time_gives_the_same_rows(tfprof, monkeypatch, tmp_path, by):
    for run, ms in {"base/a": 1000, "base/b": 1100, "base/c": 1050, "new/d": 2000}.items():
        training([ms + step for step in range(6)], ops={"a:Add": 0.25, "b:Mul": 0.5}).write(
            tmp_path / run / "h.xplane.pb"
        )
    tfprof("export", tmp_path / "base/c", "-o", tmp_path / "lake")
    diff = "diff", tmp_path / "base/a", tmp_path / "base/b", tmp_path / "lake", tmp_path / "new", "--by", by
    together = pl.DataFrame(tfprof(*diff, "--format", "json").json)
    monkeypatch.setattr(by_runs, "_OPS_AT_ONCE", 1)
    monkeypatch.setattr(samples, "_SAMPLES_AT_ONCE", 10)
    assert together["verdict"].to_list().count("slower") >= 2
    assert_frame_equal(pl.DataFrame(tfprof(*diff, "--format", "json").json), together, rel_tol=1e-9)


def test_the_wall_sums_that_a_profile_supplies_give_what_its_steps_do(tfprof, logs, tmp_path):
    tfprof("export", logs, DATA / "tf-run-metadata", "-o", tmp_path / "lake")
    sums = "select run, kind, category, cause, sum(time_ps)::bigint from _wall_sums join profiles using (profile_id)"
    query = "--steps", "1:", "-c", f"{sums} group by all order by all", "--format", "csv"
    from_files = tfprof("sql", logs, DATA / "tf-run-metadata", *query).out
    assert from_files.count("device_compute") == 3
    assert from_files == tfprof("sql", tmp_path / "lake", *query).out


def test_threads_may_share_one_profiles(logs):
    asks = [
        lambda profiles: profiles.table("advice"),
        lambda profiles: profiles.table("op_metrics"),
        lambda profiles: profiles.sql("from op_metrics"),
        lambda profiles: profiles.sql("select name, count(*) from event_stats group by 1 order by 1"),
        lambda profiles: profiles.connect().sql("from step_summary").pl(),
    ]
    alone, shared = tp.load(logs), tp.load(logs)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda ask: ask(shared), asks * 4))
    for answer, expected in zip(answers, [ask(alone) for ask in asks] * 4, strict=True):
        assert_frame_equal(answer, expected)
