"""However profiles are divided into parts and batches, and whoever asks, the answers are the same."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from builder import DATA, training
from polars.testing import assert_frame_equal
from scenarios import gpu_training, tpu_training

import tfprof_polars as tp
from tfprof_polars.engine import files
from tfprof_polars.ingest import trace
from tfprof_polars.model.schema import SUMMARY_VIEWS, TABLES
from tfprof_polars.sources.search import Capture


@pytest.fixture
def logs(tmp_path):
    gpu_training(6).write(tmp_path / "logs/gpu.xplane.pb")
    tpu_training(6).write(tmp_path / "logs/tpu.xplane.pb")
    training([10] * 6, wait=4).write(tmp_path / "logs/cpu.xplane.pb")
    return tmp_path / "logs"


def test_short_batches_and_exports_give_the_same_tables(monkeypatch, logs, tmp_path):
    sources = logs, DATA / "jax-train", DATA / "tf-eager"
    whole = tp.load(sources)
    expected = {name: whole.table(name) for name in (*TABLES, *SUMMARY_VIEWS)}
    monkeypatch.setattr(trace, "_BATCH_ROWS", 500)
    batched = tp.load(sources)
    batched.export(tmp_path / "lake")
    for profiles in (batched, tp.load(tmp_path / "lake")):
        for name, frame in expected.items():
            assert_frame_equal(profiles.table(name), frame, check_row_order=False, rel_tol=1e-9)


@pytest.mark.parametrize(
    "command",
    [["summary"], ["ops"], ["advise"], ["input", "--steps", "1:"], ["sql", "-c", "from op_metrics"]],
    ids=lambda command: command[0],
)
def test_each_profile_is_read_once_and_released_before_the_next(tfprof, monkeypatch, logs, command):
    together = tfprof(*command, logs, "--format", "json")
    read, alive, most_alive = Capture.read, weakref.WeakSet(), []

    def watch(capture, options):
        alive.add(profile := read(capture, options))
        most_alive.append(len(alive))
        return profile

    monkeypatch.setattr(files, "_PART_BYTES", 1)
    monkeypatch.setattr(Capture, "read", watch)
    gc.disable()
    try:
        apart = tfprof(*command, logs, "--format", "json")
    finally:
        gc.enable()
    assert apart.json == together.json
    assert most_alive == [1, 1, 1]


def test_a_released_profile_is_read_again_for_a_long_table(tfprof, monkeypatch, logs):
    query = "sql", logs, "-c", "select host, count(*) from events group by 1 order by 1"
    together = tfprof(*query)
    monkeypatch.setattr(files, "_PART_BYTES", 1)
    assert tfprof(*query) == together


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
