"""Long timelines take other paths than short ones: threads, compiled gathers and coded text."""

import gc
import weakref

import numpy as np
import pytest
from builder import DATA
from polars.testing import assert_frame_equal
from scenarios import gpu_training, tpu_training

import tfprof_polars as tp
from tfprof_polars import contents, series
from tfprof_polars.ingest import event_tables, gathering, op_rows, xspace_profile
from tfprof_polars.schema import SUMMARY_VIEWS, TABLES

THRESHOLDS = [
    (xspace_profile, "_THREAD_FROM_EVENTS", 0),
    (xspace_profile, "_BATCH_ROWS", 2000),
    (gathering, "_COMPILED_FROM_ROWS", 0),
    (event_tables, "_CODES_FROM_EVENTS", 0),
    (op_rows, "_CODES_FROM_ROWS", 0),
    (series, "_MOST_IN_ENUM", 3),
    (contents, "_SMALL_ROWS", 0),
]


def test_the_paths_for_long_timelines_give_the_same_tables(monkeypatch, tmp_path):
    gpu_training(3).write(tmp_path / "logs/gpu.xplane.pb")
    tpu_training(3).write(tmp_path / "logs/tpu.xplane.pb")
    sources = tmp_path / "logs", DATA / "jax-train", DATA / "tf-eager"
    short = tp.load(sources)
    expected = {name: short.table(name) for name in (*TABLES, *SUMMARY_VIEWS)}
    for threshold in THRESHOLDS:
        monkeypatch.setattr(*threshold)
    long = tp.load(sources)
    long.export(tmp_path / "lake")
    for profiles in (long, tp.load(tmp_path / "lake")):
        for name, frame in expected.items():
            assert_frame_equal(profiles.table(name), frame, check_row_order=False, rel_tol=1e-9)


@pytest.mark.parametrize("index", [3, -4])
def test_a_gather_checks_its_bounds(index):
    with pytest.raises(IndexError):
        gathering.take(np.arange(3), np.full(20_000, index, np.int32))


def test_profiles_are_freed_without_a_garbage_collection():
    gc.disable()
    try:
        profiles = tp.load(DATA / "jax-train")
        assert profiles.table("advice").height and profiles.table("node_type_summary").height
        held = weakref.ref(profiles._contents.imported[0])
        del profiles
        assert held() is None
    finally:
        gc.enable()
