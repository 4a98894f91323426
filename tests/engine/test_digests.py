"""An analysis that takes a few runs at a time gives what it gives for all at once."""

import gc
import re
import weakref

import pytest
from builder import Space, training
from scenarios import gpu_training, tpu_training

from tfprof_polars.engine import files
from tfprof_polars.engine.part import Part

COMMANDS = {"summary": ["summary", "--format", "json"], "time": ["time"], "advise": ["advise"]}


def rounded(result):
    """The order of a sum changes its last digits."""
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.9g}", result.out)


@pytest.fixture
def logs(tmp_path):
    """In the run `pair`, the host `early` waits 30 of each 100 for the host `late`."""
    gpu_training(6, wait=5).write(tmp_path / "logs/pair/plugins/profile/2026_01_02_03_04_05/early.xplane.pb")
    gpu_training(6, wait=35).write(tmp_path / "logs/pair/plugins/profile/2026_01_02_03_04_05/late.xplane.pb")
    tpu_training(6).write(tmp_path / "logs/tpu/host.xplane.pb")
    training([10, 10, 90, 10], wait=4).write(tmp_path / "logs/cpu/host.xplane.pb")
    (stepless := Space()).thread().event("load", 0, 10)
    stepless.write(tmp_path / "logs/stepless/host.xplane.pb")
    return tmp_path / "logs"


@pytest.mark.parametrize("command", COMMANDS)
def test_runs_apart_and_together(tfprof, monkeypatch, logs, command):
    together = tfprof(*COMMANDS[command], logs)
    monkeypatch.setattr(files, "_PART_BYTES", 1)
    assert re.search(r"others wait .*for late", together.out)
    assert rounded(tfprof(*COMMANDS[command], logs)) == rounded(together)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_run_with_one_host_in_an_export_and_one_in_a_file(tfprof, monkeypatch, logs, tmp_path, command):
    from_files = tfprof(*COMMANDS[command], logs)
    tfprof("export", logs, "-o", tmp_path / "lake")
    next(logs.rglob("early.xplane.pb")).unlink()
    monkeypatch.setattr(files, "_PART_BYTES", 1)
    assert rounded(tfprof(*COMMANDS[command], logs, tmp_path / "lake")) == rounded(from_files)


def test_the_wall_time_of_a_run_is_released_before_the_next_run_is_read(tfprof, monkeypatch, logs):
    built, kept, runs_kept = Part._built, weakref.WeakValueDictionary(), []

    def watch(part, table, columns):
        for batch in built(part, table, columns):
            if table == "wall_time" and batch.height:
                kept[batch["run"][0], id(batch)] = batch
                runs_kept.append({run for run, _ in kept})
            yield batch

    monkeypatch.setattr(files, "_PART_BYTES", 1)
    monkeypatch.setattr(Part, "_built", watch)
    gc.disable()
    try:
        tfprof("summary", logs)
    finally:
        gc.enable()
    assert len(set().union(*runs_kept)) > 1
    assert all(len(runs) == 1 for runs in runs_kept)
