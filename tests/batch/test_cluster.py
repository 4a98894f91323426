"""What becomes of an export when its Dask cluster has no workers, or dies, or the user gives up."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from archives import globbed, wait_until
from builder import rows, training

import tfprof_polars as tp
from tfprof_polars.batch import export as exporting
from tfprof_polars.batch import tasks

distributed = pytest.importorskip("distributed")

PROFILES = 2 * exporting._LEAST_TASKS  # So that each task has two.


def started(folder, *arguments):
    with subprocess.Popen(
        [sys.executable, "-Pm", *arguments], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as process:
        yield process
        process.kill()


@pytest.fixture
def scheduler(tmp_path):
    options = ["--host=127.0.0.1", "--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    yield from started(tmp_path, "distributed.cli.dask_scheduler", *options, "--scheduler-file=scheduler.json")


@pytest.fixture
def address(scheduler, tmp_path):
    file = tmp_path / "scheduler.json"
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    return json.loads(file.read_text())["address"]


@pytest.fixture
def export(address, tmp_path):
    for run in range(PROFILES):
        training([10]).write(tmp_path / f"logs/{run}/h.xplane.pb")
    yield from started(
        tmp_path, "tfprof_polars", "export", "logs", "-o", "lake", "--tables=steps", "--scheduler", address
    )


@pytest.fixture
def resume():
    return threading.Event()


@pytest.fixture
def worker(address, export, resume, monkeypatch, tmp_path):
    """It came late, has committed one profile, and stands still until `resume` is set."""
    has_committed, commit = threading.Event(), tasks.commit_profile

    def commit_and_wait(*arguments, **keywords):
        commit(*arguments, **keywords)
        has_committed.set()
        resume.wait()

    async def start():
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        return await distributed.Worker(address, nthreads=1, memory_limit=0, local_directory=tmp_path, **loopback)

    monkeypatch.setattr(tasks, "commit_profile", commit_and_wait)
    assert "has no workers; waiting for one" in export.stderr.readline()
    (thread := distributed.utils.LoopRunner()).start()
    worker = distributed.sync(thread.loop, start)
    try:
        wait_until(has_committed.is_set)
        yield worker
    finally:
        resume.set()
        distributed.sync(thread.loop, worker.close)
        thread.stop()


def test_ctrl_c_cancels_the_waiting_tasks_and_the_running_one(export, worker, resume, tmp_path):
    export.send_signal(signal.SIGINT)
    assert (export.wait(), export.stderr.read().strip()) == (130, "")
    wait_until(lambda: [task.state for task in list(worker.state.tasks.values())] == ["cancelled"])
    resume.set()
    wait_until(lambda: not worker.state.tasks)
    assert len(globbed(tmp_path / "lake", "profiles")) == 1


def test_a_dead_scheduler_is_one_error_and_fails_no_profile(scheduler, export, worker, tmp_path):
    scheduler.kill()
    assert export.wait() == 1
    assert ["the Dask scheduler went away" in line for line in export.stderr] == [True]
    assert rows(tp.load(tmp_path / "lake"), "select count(*), (select count(*) from failures) from steps") == [(1, 0)]
