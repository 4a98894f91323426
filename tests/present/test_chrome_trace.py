import gzip
import json

import pytest
from builder import training
from scenarios import GpuProgram, gpu_training

import tfprof_polars as tp
from tfprof_polars.analyses import timeline

START_NS = 1_700_000_000 * 10**9


@pytest.fixture
def write(tfprof, tmp_path):
    """The work and the flows of a trace, each with the names of its process and thread."""

    def written(*arguments):
        assert tfprof("timeline", *arguments, "-o", tmp_path / "t.json.gz").code == 0
        events = json.loads(gzip.decompress((tmp_path / "t.json.gz").read_bytes()))["traceEvents"]
        names = {one.get("tid", one["pid"]): one["args"]["name"] for one in events if one["name"].endswith("_name")}
        return [one | {"on": (names[one["pid"]], names[one["tid"]])} for one in events if one["ph"] != "M"]

    return written


def spans(events, name):
    return [(one["on"][0], one["ts"], one["dur"]) for one in events if one["name"] == name]


def test_hosts_share_one_clock_and_each_device_is_a_process(write, tmp_path):
    for host, late_ns in enumerate([0, 7000]):
        gpu_training(3, start_ns=START_NS + late_ns).write(tmp_path / f"logs/plugins/profile/s/h{host}.xplane.pb")
    events = write(tmp_path / "logs", "--steps", 1)
    assert spans(events, "volta_sgemm") == [("h0 /device:GPU:0", 140, 30), ("h1 /device:GPU:0", 147, 30)]
    assert next(one["args"] for one in events if one["name"] == "volta_sgemm")["tf_op"] == "dense:MatMul"


def test_a_flow_joins_each_launch_to_its_kernel(write, tmp_path):
    events = write(GpuProgram().step(0, 0, 100).launch(5, 20, 10).space.write(tmp_path / "h.xplane.pb"))
    start, finish = (one for one in events if one["cat"] == "launch")
    assert (start["ph"], start["ts"], start["on"][1]) == ("s", 5, "python")
    assert (finish["ph"], finish["ts"], finish["on"][1], finish["id"]) == ("f", 20, "Stream #1(Compute)", start["id"])


def test_the_track_of_wall_time_fills_the_period_and_says_why(write, tmp_path):
    events = write(gpu_training(3).write(tmp_path / "h.xplane.pb"), "--steps", 1)
    track = [one for one in events if one["on"][1] == "Wall time"]
    assert sum(one["dur"] for one in track) == 100
    assert (track[0]["name"], track[0]["ts"], track[0]["dur"]) == ("input wait: IteratorGetNextOp::DoCompute", 100, 30)


def test_the_slowest_step_alone_with_what_reaches_outside_clipped(write, tmp_path):
    space = training([100, 300, 100])
    space.thread("other").event('a "long"\none', 50, 400)
    events = write(space.write(tmp_path / "h.xplane.pb"), "--slowest")
    assert [span[1:] for span in spans(events, "train")] == [(100, 300)]
    (long,) = (one for one in events if one["name"] == 'a "long"\none')
    assert (long["ts"], long["dur"], long["args"]) == (100, 300, {"clipped": True})


def test_an_export_gives_the_same_trace_and_our_own_reader_takes_it(write, tmp_path):
    path = gpu_training(3).write(tmp_path / "h.xplane.pb")
    tp.load(path).export(tmp_path / "lake")
    events = write(path, "--steps", "1:")
    assert write(tmp_path / "lake", "--steps", "1:") == events
    assert tp.load(tmp_path / "t.json.gz").table("events").height == sum(one["ph"] == "X" for one in events)


def test_too_much_for_a_viewer_is_refused_with_the_flags_that_narrow_it(tfprof, tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 20)
    path = gpu_training(3).write(tmp_path / "h.xplane.pb")
    assert "narrow it with --steps or --slowest" in tfprof("timeline", path, "-o", tmp_path / "t.json").err
    assert tfprof("timeline", path, "-o", tmp_path / "t.json", "--slowest").code == 0


def test_a_recorded_trace_is_never_overwritten(tfprof, tmp_path):
    (tmp_path / "t.json").write_text('{"traceEvents": []}')
    assert tfprof("timeline", training([1]).write(tmp_path / "h.xplane.pb"), "-o", tmp_path / "t.json").code == 2


@pytest.mark.parametrize("kept", [[], ["whole"]], ids=["alone", "beside another"])
def test_an_event_without_an_end_is_left_out(write, tmp_path, kept):
    events = [{"ph": "B", "name": "open", "ts": 5}, *({"ph": "X", "name": name, "ts": 0, "dur": 9} for name in kept)]
    (path := tmp_path / "a.trace.json").write_text(json.dumps([one | {"pid": 1, "tid": 1} for one in events]))
    assert [one["name"] for one in write(path)] == kept
