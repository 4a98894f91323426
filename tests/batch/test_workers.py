"""Real processes: killed, interrupted, racing, and on a Dask cluster."""

import signal
import subprocess
import sys

import psutil
import pytest
from archives import wait_until
from builder import rows, training

import tfprof_polars as tp

PROFILES = 24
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
    wait_until(lambda: any(folder.glob("lake/profiles/*.parquet")))
    return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]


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
        wait_until(lambda: any(tmp_path.glob("lake/profiles/*.parquet")))
        psutil.Process(next(iter(cluster.workers.values())).pid).kill()
        assert process.wait() == 0
    assert rows(tp.load(tmp_path / "lake"), COUNT) == WHOLE
