"""Real processes: killed, interrupted, racing, and on a Dask cluster."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from archives import wait_until
from builder import rows, training

import tfprof_polars as tp
from tfprof_polars.engine import workers as pool
from tfprof_polars.engine.processes import Processes
from tfprof_polars.model.layout import PENDING

PROFILES = 48
COUNT = "select count(*), count(distinct run), sum(duration_ps)::bigint as t_ps from steps"
WHOLE = [(PROFILES, PROFILES, PROFILES * 10)]


@pytest.fixture
def export(tmp_path):
    for run in range(PROFILES):
        training([10]).write(tmp_path / f"logs/{run}/h.xplane.pb")
    started = []

    def start(*options):
        arguments = ["export", tmp_path / "logs", "-o", tmp_path / "lake", "--tables", "steps", *options]
        started.append(
            subprocess.Popen([sys.executable, "-P", "-m", "tfprof_polars", *arguments], stderr=subprocess.PIPE)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def workers_midway(process, folder):
    wait_until(lambda: is_writing(folder))
    return [child for child in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(child.cmdline())]


def is_writing(folder):
    return any(path.is_file() for path in (*folder.glob(f"lake/{PENDING}/*"), *folder.glob("lake/steps/*")))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_dead_worker_does_not_stop_the_rest(export, tmp_path):
    process = export("--jobs", "2")
    workers_midway(process, tmp_path)[0].kill()
    assert process.wait() == 0
    assert rows(tp.load(tmp_path / "lake"), COUNT) == WHOLE


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_export_leaves_no_workers_and_two_more_at_once_finish_it(export, tmp_path, sent, code):
    process = export("--jobs", "2")
    workers = workers_midway(process, tmp_path)
    process.send_signal(sent)
    assert process.wait() == code
    wait_until(lambda: all(map(is_gone, workers)))
    assert b"Traceback" not in process.stderr.read()
    assert [rival.wait() for rival in (export(), export())] == [0, 0]
    assert rows(tp.load(tmp_path / "lake"), COUNT) == WHOLE


def test_a_dask_cluster_survives_a_killed_worker(export, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=tmp_path / "dask", **loopback
    ) as cluster:
        process = export("--scheduler", cluster.scheduler_address)
        wait_until(lambda: is_writing(tmp_path))
        psutil.Process(next(iter(cluster.workers.values())).pid).kill()
        assert process.wait() == 0
        assert rows(tp.load(tmp_path / "logs", scheduler=cluster.scheduler_address), COUNT) == WHOLE
    assert rows(tp.load(tmp_path / "lake"), COUNT) == WHOLE


def test_a_profile_that_kills_its_worker_fails_alone():
    def work(batch):
        return os._exit(1) if 5 in batch else batch

    results = list(pool.Workers(jobs=2).map(work, range(16), lambda _: 1, lambda _: 0))
    assert [(batch, cause) for batch, cause in results if cause != batch] == [
        ([5], "its worker died, perhaps for lack of memory")
    ]
    assert sorted(item for batch, _ in results for item in batch) == list(range(16))


@pytest.mark.parametrize(("free", "at_once"), [(100, 3), (7, 2), (1, 1)])
def test_no_more_large_profiles_are_read_at_once_than_fit_into_memory(monkeypatch, free, at_once):
    running, counts = set(), []

    def work(batch):
        running.add(batch[0])
        time.sleep(0.1)
        counts.append(len(running))
        running.remove(batch[0])

    monkeypatch.setattr(pool, "Processes", ThreadPoolExecutor)
    monkeypatch.setattr(pool, "memory_budget", lambda: free * 10**9)
    assert len(list(pool.Workers(jobs=3).map(work, range(6), lambda _: 15 * 10**8, lambda _: 0))) == 6
    assert max(counts) == at_once


def test_a_worker_that_still_runs_is_gone_once_its_pool_is_closed(tmp_path):
    def work():
        (tmp_path / "begun").touch()
        time.sleep(600)

    with Processes(1) as processes:
        worker = psutil.Process(processes.submit(os.getpid).result())
        processes.submit(work)
        wait_until((tmp_path / "begun").exists)
    assert is_gone(worker)


def test_a_command_that_leaves_at_once_has_written_everything_and_left_nothing(tmp_path):
    training([10] * 3).write(tmp_path / "h.xplane.pb")
    (scratch := tmp_path / "scratch").mkdir()
    copy = "ATTACH 'own.duckdb'; CREATE TABLE own.steps AS FROM steps; FROM range(20000)"
    ended = subprocess.run(
        [sys.executable, "-P", "-m", "tfprof_polars", "sql", "h.xplane.pb", "--format", "csv", "-c", copy],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        check=True,
    )
    assert ended.stdout.split()[1:] == [b"%d" % number for number in range(20000)]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["h.xplane.pb", "own.duckdb", "scratch"]
