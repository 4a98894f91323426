"""Sources, exports and archives in a bucket."""

from contextlib import nullcontext

import pytest
from archives import exporter, labels_of, released, steps_of
from builder import DATA, rows, training

import tfprof_polars as tp
from tfprof_polars.batch import executors

LAKE = "s3://bucket/lake"


def upload(bucket, folder, duration, host="h"):
    bucket.pipe_file(f"bucket/{folder}/plugins/profile/s/{host}.xplane.pb", training([duration]).encode())


@pytest.fixture
def logs(bucket):
    upload(bucket, "logs/a", 10)
    upload(bucket, "logs/b[1]", 20)
    return "s3://bucket/logs"


@pytest.fixture
def archive(tfprof, monkeypatch):
    return exporter(tfprof, monkeypatch)


def test_remote_sources(logs):
    assert rows(tp.load("s3://bucket/logs/"), "select run, duration_ps from steps") == [("a/s", 10), ("b[1]/s", 20)]
    assert rows(tp.load("s3://bucket/logs/a*"), "select count(*) from event_stats") == [(2,)]
    with pytest.raises(tp.ProfileError, match="s3://bucket/nothing: no such file"):
        tp.load("s3://bucket/nothing")


@pytest.mark.parametrize("target", ["s3://bucket/lake", "s3://bucket/all.duckdb"])
def test_remote_targets(tfprof, bucket, logs, target):
    assert "2 written" in tfprof("export", logs, "-o", target, "--tables", "steps").out
    assert "2 unchanged" in tfprof("export", logs, "-o", target).out
    assert rows(tp.load(target), "select run, mean_ms from step_summary") == [("a/s", 0.01), ("b[1]/s", 0.02)]
    assert [path for path in bucket.find("bucket") if path.endswith(".tmp") or ".staging" in path] == []


def test_a_key_with_two_colons_is_an_ordinary_name(tfprof, archive, bucket):
    upload(bucket, "lr::3/a::b", 10)
    lake = "s3://bucket/lake::1"
    assert steps_of("s3://bucket/lr::3") == steps_of("s3://bucket/lr::3/a::*") == [("a::b/s", 10)]
    assert "1 written" in archive("s3://bucket/lr::3", lake).out
    for _ in ("loose", "compacted"):
        assert rows(tp.load(lake), "select run, name from ops") == [("a::b/s", "dense")]
        assert tfprof("dataset", "compact", lake).code == 0


def test_two_exports_at_once_keep_their_runs_apart(tfprof, archive, bucket, monkeypatch):
    """The second runs from start to end after the first has named its run, and before that is written."""
    upload(bucket, "red/job", 10, host="h0")
    upload(bucket, "blue/job", 20, host="h1")

    def after_a_rival(_count, jobs):
        tp.load("s3://bucket/blue").export(LAKE, labels={"team": "blue"})
        return nullcontext(executors.InProcess())

    with monkeypatch.context() as patch:
        patch.setattr(executors, "open_executor", after_a_rival)
        assert archive("s3://bucket/red", LAKE, "--label", "team=red").code == 0
    for _ in ("loose", "compacted"):
        assert steps_of(LAKE) == [("job/s", 20), ("red/job/s", 10)]
        assert labels_of(LAKE) == [("job/s", "team", "blue"), ("red/job/s", "team", "red")]
        assert tfprof("dataset", "compact", LAKE).code == 0
    assert "0 written, 1 unchanged" in archive("s3://bucket/red", LAKE).out


def test_an_archive_is_compacted_pruned_verified_and_repaired(tfprof, archive, bucket, logs):
    archive(logs, LAKE, "--label", "k=v")
    assert tfprof("dataset", "compact", LAKE).code == 0
    upload(bucket, "logs/c", 30)
    assert "1 written, 2 unchanged" in archive(logs, LAKE).out
    assert "removed 1 run" in tfprof("dataset", "remove", LAKE, "--run", "a").out
    assert tfprof("dataset", "compact", LAKE).code == 0
    assert bucket.find("bucket/lake/steps") == ["bucket/lake/steps/compacted-0000.parquet"]
    listed = tfprof("dataset", "list", LAKE, "--format", "json").json
    assert [(row["run"], row["labels"]) for row in listed] == [("b[1]/s", {"k": "v"}), ("c/s", {})]

    bucket.pipe_file("bucket/lake/steps/compacted-0000.parquet", b"")
    assert tfprof("dataset", "verify", LAKE).code == 4
    assert "2 written" in archive(logs, LAKE).out
    assert (tfprof("dataset", "verify", LAKE).code, steps_of(LAKE)) == (0, [("b[1]/s", 20), ("c/s", 30)])


def test_format_1_is_compacted_in_a_bucket(tfprof, bucket, tmp_path):
    small = released(tmp_path) / "small"
    bucket.put(str(small), "bucket/lake", recursive=True)
    assert tfprof("dataset", "compact", LAKE).code == 0
    assert bucket.find("bucket/lake/steps") == ["bucket/lake/steps/compacted-0000.parquet"]
    assert steps_of(LAKE) == steps_of(small) != []


def test_an_export_and_a_query_take_few_requests(tfprof, archive, bucket, requests_served):
    """Each request costs money and a round trip. For 20 profiles, these limits come to 1,019 and 36."""
    recording = next((DATA / "jax-train").rglob("*.xplane.pb")).read_bytes()
    bucket.pipe({f"bucket/logs/{run}/plugins/profile/s/h.xplane.pb": recording for run in range(4)})
    requests_served.clear()
    assert "4 written" in tfprof("export", "s3://bucket/logs", "-o", LAKE).out
    assert 4 < len(requests_served) <= 39 + 49 * 4
    requests_served.clear()
    assert tfprof("sql", LAKE, "-c", "select 1").code == 0
    assert 0 < len(requests_served) <= 16 + 4
