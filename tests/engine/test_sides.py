"""The gate compares the right runs. The newest run is 45% slower."""

import os
import shutil

import pytest
from archives import capture, exporter

import tfprof_polars as tp


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day, (run, duration) in enumerate({"a": 100, "b": 101, "c": 99, "new": 145}.items()):
        os.utime(capture(tmp_path / "logs", run, *[duration] * 6, day=day), (1000 + day,) * 2)
    return tmp_path / "logs"


@pytest.fixture
def export(tfprof, monkeypatch):
    return lambda: exporter(tfprof, monkeypatch)("logs", "lake", "--tables", "summaries")


def gate(tfprof, *arguments):
    result = tfprof("diff", *arguments, "--fail-above", 5, "--by", "step", "--format", "json")
    (row,) = result.json
    assert row["fail_above_percent"] == 5
    return result.code, row["gate"], row["base_runs"], row["new_runs"]


@pytest.mark.parametrize(
    ("arguments", "base", "new"),
    [
        (["lake", "logs/new"], "a/s, b/s, c/s in lake", "s in logs/new"),
        (["lake", "logs/new", "--latest"], "c/s in lake", "s in logs/new"),
        (["lake", "lake", "--latest", "--base-last", 2], "b/s, c/s in lake", "new/s in lake"),
        (["lake", "lake", "--base-run", "a", "--new-run", "new"], "a/s in lake", "new/s in lake"),
        (["logs", "lake", "--new-run", "new"], "a/s, b/s, c/s in logs", "new/s in lake"),
        (["logs", "logs/new"], "a/s, b/s, c/s in logs", "s in logs/new"),
    ],
)
def test_new_is_left_out_of_base(tfprof, logs, export, arguments, base, new):
    export()
    assert gate(tfprof, *arguments) == (3, "failed", base, new)


def test_base_last_takes_only_runs_before_new(tfprof, logs):
    assert gate(tfprof, "logs", "logs/b", "--base-last", 5)[:3] == (0, "passed", "a/s in logs")
    assert "no run of BASE was captured before NEW" in tfprof("diff", "logs", "logs/a", "--base-last", 5).err


def test_a_copy_is_another_run_and_so_is_an_older_capture_at_the_same_path(tfprof, logs, export):
    export()
    shutil.copytree(logs / "new", "copy")
    assert gate(tfprof, "lake", "copy", "--latest")[:3] == (0, "passed", "new/s in lake")
    capture(logs, "new", *[200] * 6, day=9)
    export()
    assert gate(tfprof, "lake", "logs/new", "--latest")[:3] == (3, "failed", "new/s in lake")


def test_a_run_against_itself_is_warned_of_and_never_passes(tfprof, logs):
    result = tfprof("diff", "logs/new", "logs/new")
    assert (result.code, "compared with itself" in result.out) == (0, True)
    assert gate(tfprof, "logs/new", "logs/new")[:2] == (4, "not judged")


def test_a_base_that_a_shell_mixed_up_is_warned_of(tfprof, logs, tmp_path):
    for run in ("pr/a", "pr/b"):
        capture(tmp_path, run, *[145] * 6)
    comment = tfprof("diff", "logs/a", "logs/b", "pr/a", "pr/b", "--fail-above", 5, "--format", "markdown").out
    assert "> BASE includes pr/a, from beside NEW" in comment
    assert "at a limit of 5%" in comment
    assert "BASE includes" not in tfprof("diff", "logs/a", "logs/b", "logs/new").out


@pytest.mark.parametrize(("modified", "code"), [(2000, 4), (500, 3)])
def test_latest_does_not_pass_over_a_run_that_failed_at_export(tfprof, logs, export, modified, code):
    (broken := capture(logs, "broken", 1)).write_bytes(b"")
    os.utime(broken, (modified, modified))
    export()
    result = tfprof("diff", "logs/a", "lake", "--latest", "--fail-above", 5)
    assert (result.code, "a newer run than new/s failed when it was exported" in result.err) == (code, code == 4)
    assert tfprof("summary", "lake", "--latest").code == (4 if code == 4 else 0)
    assert tfprof("summary", "lake", "--latest", "--run", "new").code == 0


def test_the_library_leaves_new_out_too(logs):
    assert tp.diff("logs", "logs/new").exceeds(40)
