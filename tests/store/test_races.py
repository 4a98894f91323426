"""Each pair of writers, with the second run whole at every step of the first, which then wakes or was killed."""

import itertools
import shutil
import threading
from contextlib import contextmanager

import duckdb
import pytest
from archives import capture, globbed, plainly

import tfprof_polars as tp
from tfprof_polars.store import commits, dataset_writer, durable, locks
from tfprof_polars.store.dataset import Dataset
from tfprof_polars.store.folder import Folder

JOBS = ["export", "compact", "remove"]


class Kill(BaseException):
    pass


@contextmanager
def at_step(number, interrupt):
    """Calls `interrupt` before that change to a dataset, counted from 0. Yields a list that says whether it did."""
    steps, reached = itertools.count(), []

    def stepping(name, split):
        change = getattr(Folder, name)

        def run(folder, files, *rest):
            results = [None]
            for one in split(files):
                if not reached and threading.current_thread() is threading.main_thread() and next(steps) == number:
                    reached.append(name)
                    interrupt()
                results.append(change(folder, one, *rest))
            return results[-1]

        return run

    def halves(names):
        return filter(None, [sorted(names)[:1], sorted(names)[1:]])

    with pytest.MonkeyPatch.context() as patch:
        for name in ("stage", "write", "create"):
            patch.setattr(Folder, name, stepping(name, lambda files: [files] if files else []))
        for name in ("place", "delete"):
            patch.setattr(Folder, name, stepping(name, halves))
        yield reached


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Runs a and b are compacted and c is not. Only d and e have sources, so nothing could restore the others."""
    folder = tmp_path_factory.mktemp("races")
    for names in ("ab", "c"):
        for run in names:
            capture(folder / "gone", run, 10)
        tp.load(folder / "gone").export(folder / "lake", tables="steps")
        if names == "ab":
            with dataset_writer.DatasetWriter.open(str(folder / "lake"), None, print) as writer:
                writer.compact()
                writer.finish()
    shutil.rmtree(folder / "gone")
    for run in "de":
        capture(folder / f"logs-{run}", run, 20 if run == "d" else 30)
    return folder


def runs_in(lake):
    """By the manifest and by the rows, which must agree."""
    dataset = Dataset.open(str(lake))
    with duckdb.connect() as connection:
        dataset.attach(connection)
        rows = connection.sql(f"select run[1] from ({dataset.select('steps', dataset.records)}) order by 1").fetchall()
    assert dataset.damage(dataset.records) == []
    assert [run for (run,) in rows] == sorted(record.identity.run[0] for record in dataset.records.values())
    return {run for (run,) in rows}


@pytest.fixture(params=["disk", "bucket"])
def lakes(request, start, tmp_path, monkeypatch):
    """Fresh copies of the dataset, where locks fail to keep a second writer out, as when the first has stalled."""
    if request.param == "disk":
        monkeypatch.setattr("filelock.FileLock", lambda _: _NoLock())
        return (shutil.copytree(start / "lake", tmp_path / str(number)) for number in itertools.count())
    bucket = request.getfixturevalue("bucket")
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.001)
    monkeypatch.setattr(locks._Lease, "_renew", lambda _: None)
    paths = [path for path in (start / "lake").rglob("*") if path.is_file() and path.name != ".lock"]

    def copies():
        for number in itertools.count():
            bucket.pipe({f"bucket/{number}/{path.relative_to(start / 'lake')}": path.read_bytes() for path in paths})
            yield f"s3://bucket/{number}"

    return copies()


class _NoLock:
    def acquire(self, **_):
        pass

    def release(self):
        pass


def command(job, lake, start, turn):
    return {
        "export": ["export", start / f"logs-{'de'[turn]}", "-o", lake],
        "compact": ["dataset", "compact", lake],
        "remove": ["dataset", "remove", lake, "--run", "ac"[turn]],
    }[job]


def effect(runs, job, turn):
    return {"export": runs | {"de"[turn]}, "compact": runs, "remove": runs - {"ac"[turn]}}[job]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(JOBS, JOBS)))
def test_a_writer_that_stalls_and_wakes_undoes_nothing(tfprof, start, lakes, first, second):
    after_second = effect(set("abc"), second, 1)
    after_both = effect(after_second, first, 0)
    for step, lake in enumerate(lakes):

        def rival(lake=lake):
            assert tfprof(*command(second, lake, start, 1)).code == 0
            assert runs_in(lake) in (after_second, after_both)  # As it stays if the first never wakes.

        with at_step(step, rival) as reached:
            result = tfprof(*command(first, lake, start, 0))
        if not reached:
            break
        assert runs_in(lake) in ([after_both] if result.code == 0 else [after_second, after_both]), reached
        assert result.code == 0 or "took over" in result.err or "cannot write" in result.err or "changed" in result.err
    assert step > 5


@pytest.mark.parametrize("job", JOBS)
def test_after_a_kill_the_next_writer_leaves_each_row_once_for_plain_readers(tfprof, start, tmp_path, job):
    def kill():
        raise Kill

    for step in itertools.count():
        lake = shutil.copytree(start / "lake", tmp_path / str(step))
        with at_step(step, kill) as reached, pytest.raises(Kill):
            assert tfprof(*command(job, lake, start, 0)).code == 0
            kill()
        runs = runs_in(lake)
        assert runs in (set("abc"), effect(set("abc"), job, 0))
        assert {run for (run,) in plainly(lake, "select run[1] from steps")[0]} in (set("abc"), runs)
        assert tfprof(*command("export", lake, start, 1)).code == 0
        expected = [(run,) for run in sorted(runs | {"e"})]
        assert globbed(lake, "steps", "run[1]") == globbed(lake, "profiles", "run[1]") == expected
        assert tfprof("dataset", "verify", lake)[::2] == (0, "")
        if not reached:
            break


def test_nothing_is_deleted_or_counts_before_what_replaces_it_is_on_the_disk(tfprof, start, tmp_path, monkeypatch):
    lake, synced, seen = shutil.copytree(start / "lake", tmp_path / "lake"), set(), []
    old = {path.stat().st_ino for path in lake.rglob("*.parquet")}
    monkeypatch.setattr(durable, "sync", lambda path: synced.add(path.stat().st_ino))

    def after_syncing(owner, name, find):
        work = getattr(owner, name)

        def checked(*arguments):
            seen.append(name)
            assert {path.stat().st_ino for path in find()} - old <= synced
            return work(*arguments)

        monkeypatch.setattr(owner, name, checked)

    after_syncing(commits, "commit", lambda: [*lake.glob("steps/*"), lake / "steps"])
    after_syncing(Folder, "delete", lambda: [max(lake.glob("_commits/*")), lake / "_commits"])
    assert tfprof("dataset", "compact", lake).code == 0
    assert seen == ["commit", "delete"]
