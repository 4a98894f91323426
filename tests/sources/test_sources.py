import gzip
import os
import sys

import pytest
from builder import rows, training

import tfprof_polars as tp
from tfprof_polars.sources.locations import is_url

CLEAN = training([10, 20]).encode()
AWKWARD = ["with space", "café", "it's", 'say "x"', "run[1]", "lr=3", "a*b?"]


def put(path, data=CLEAN):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def capture(logdir, stamp="2026_01_01_00_00_00", host="h"):
    return put(logdir / f"plugins/profile/{stamp}/{host}.xplane.pb")


def names(*sources, **options):
    return rows(tp.load(*sources, **options), "select run, host from profiles")


def test_runs_are_named_as_tensorboard_names_them(tmp_path):
    capture(tmp_path, "s0")
    capture(tmp_path / "train", "s1", "worker-0.example.com")
    capture(tmp_path / "train", "s1", "worker-1")
    put(tmp_path / "alone/x.xplane.pb")
    put(tmp_path / "loose/a.xplane.pb")
    put(tmp_path / "loose/b.xplane.pb")
    assert names(tmp_path) == [
        ("alone", "x"),
        ("loose/a", "a"),
        ("loose/b", "b"),
        ("s0", "h"),
        ("train/s1", "worker-0.example.com"),
        ("train/s1", "worker-1"),
    ]


def test_two_runs_never_share_a_name_and_a_profile_counts_once(tmp_path):
    first, _ = (capture(tmp_path / name / "logs", "s") for name in "ab")
    assert names(tmp_path / "a/logs", tmp_path / "b/logs", first) == [("a/logs/s", "h"), ("b/logs/s", "h")]


def test_globs_run_and_latest(tmp_path):
    capture(tmp_path / "b", "2026_01_01_00_00_00")
    capture(tmp_path / "a", "2026_02_01_00_00_00")
    put(tmp_path / "checkpoint", b"x")
    assert len(names(f"{tmp_path}/*")) == len(names(f"{tmp_path}/**/*.xplane.pb")) == 2
    assert names(tmp_path, latest=True) == [("a/2026_02_01_00_00_00", "h")]
    assert names(tmp_path, run="b") == names(tmp_path, run="*_01_01_*") == [("b/2026_01_01_00_00_00", "h")]
    with pytest.raises(tp.ProfileError, match="no run matches c; there is a/2026"):
        tp.load(tmp_path, run="c")


@pytest.mark.parametrize(
    ("name", "pack", "is_found_by_search"),
    [
        ("H.XPLANE.PB", bytes, True),
        ("h.xplane.pb.gz", gzip.compress, True),
        ("h", bytes, False),
        ("h.bin", gzip.compress, False),
    ],
)
def test_renamed_and_packed_files(tmp_path, name, pack, is_found_by_search):
    path = put(tmp_path / name, pack(CLEAN))
    assert rows(tp.load(tmp_path if is_found_by_search else path), "select duration_ps from steps") == [(10,), (20,)]


@pytest.mark.parametrize("folder", [*AWKWARD, *[os.fsdecode(b"\xe9")] * (sys.platform == "linux")])
def test_awkward_folder_names_as_sources(tmp_path, folder):
    put(tmp_path / "run1/h.xplane.pb", training([99]).encode())
    put(tmp_path / folder / "h.xplane.pb")
    assert rows(tp.load(tmp_path / folder), "select duration_ps from steps") == [(10,), (20,)]


@pytest.mark.parametrize("folder", AWKWARD)
def test_awkward_folder_names_as_targets(tmp_path, folder):
    training([99]).load().export(tmp_path / "run1/lake", tables=["steps"])
    tp.load(put(tmp_path / folder / "h.xplane.pb")).export(tmp_path / folder / "lake", tables=["steps"])
    assert (
        tp.load(tmp_path / folder / "lake")
        .table("steps")
        .equals(tp.load(tmp_path / folder / "h.xplane.pb").table("steps"))
    )


def test_links_loops_and_other_files_change_nothing_and_nothing_is_written(tmp_path):
    path = capture(tmp_path / "run", "s")
    for other in ("h.overview_page.pb", "h.trace.json.gz", "._h.xplane.pb", "h.xplane.pb.gz"):
        put(path.with_name(other), b"junk")
    (tmp_path / "latest").symlink_to("run")
    (tmp_path / "run/up").symlink_to("..")
    (tmp_path / "self").symlink_to("self")
    before = sorted(os.walk(tmp_path))
    profiles = tp.load(tmp_path)
    assert rows(profiles, "select run, (select count(*) from event_stats) from profiles") == [("run/s", 4)]
    assert sorted(os.walk(tmp_path)) == before


def test_a_folder_without_a_profile_says_what_it_holds(tmp_path):
    for name in ("h.overview_page.pb", "h.kernel_stats.pb", "events.out.tfevents.1"):
        put(tmp_path / name, b"x")
    with pytest.raises(
        tp.ProfileError, match=r"holds no profile .*old profiler results \(2\), TensorBoard event files"
    ):
        tp.load(tmp_path)


def test_some_bad_files_are_named_and_the_rest_answered(tfprof, tmp_path):
    put(tmp_path / "good.xplane.pb")
    put(tmp_path / "bad.xplane.pb", b"")
    result = tfprof("sql", tmp_path, "-c", "select host from profiles", "--format", "json")
    assert (result.code, result.json) == (4, [{"host": "good"}])
    assert "bad.xplane.pb: is empty" in result.err
    with pytest.warns(UserWarning, match="is empty"):
        assert rows(tp.load(tmp_path), "select host from failures") == [("bad",)]


def test_a_drive_letter_is_no_scheme():
    assert [is_url(text) for text in (r"C:\logs", "C://logs", "gs://bucket")] == [False, False, True]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(tp.ProfileError, match=r'needs the extra "gcs"'):
        tp.load("gs://bucket/logs")
