"""Against a real S3-protocol server on loopback."""

import os

import pytest
from builder import rows, training

import tfprof_polars as tp

s3fs = pytest.importorskip("s3fs")
server = pytest.importorskip("moto.server")


@pytest.fixture(scope="module")
def bucket():
    moto = server.ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    moto.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AWS_PROFILE", raising=False)
        for name, value in settings.items():
            patch.setenv(name, value)
        filesystem = s3fs.S3FileSystem(use_listings_cache=False)
        filesystem.mkdir("bucket")
        for run, step in (("a", 10), ("b[1]", 20)):
            filesystem.pipe_file(f"bucket/logs/{run}/plugins/profile/s/h.xplane.pb", training([step]).encode())
        yield filesystem
    moto.stop()


def test_remote_sources(bucket):
    assert rows(tp.load("s3://bucket/logs/"), "select run, duration_ps from steps") == [("a/s", 10), ("b[1]/s", 20)]
    assert rows(tp.load("s3://bucket/logs/a*"), "select count(*) from event_stats") == [(2,)]
    with pytest.raises(tp.ProfileError, match="s3://bucket/nothing: no such file"):
        tp.load("s3://bucket/nothing")


@pytest.mark.parametrize("target", ["s3://bucket/lake", "s3://bucket/all.duckdb"])
def test_remote_targets(tfprof, bucket, target):
    assert "2 written" in tfprof("export", "s3://bucket/logs", "-o", target, "--tables", "steps").out
    assert "2 unchanged" in tfprof("export", "s3://bucket/logs", "-o", target).out
    assert rows(tp.load(target), "select run, mean_ms from step_summary") == [("a/s", 0.01), ("b[1]/s", 0.02)]
    assert [path for path in bucket.find("bucket") if path.endswith(".tmp") or ".staging" in path] == []
