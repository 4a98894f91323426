"""The compiled scanner against the protobuf library, and both against the values that were written."""

import random

import numpy as np
import polars as pl
import pytest
from builder import DATA, US, Ref, Space, field, message, rows, varint
from fuzzing import check_input
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tfprof_polars as tp
from tfprof_polars.formats import containers, wire
from tfprof_polars.formats.xspace.outline import Outline

needs_scanner = pytest.mark.skipif(not wire.IS_COMPILED, reason="built without a compiler")
RAW_TABLES = ("planes", "lines", "event_types", "events", "event_stats", "event_type_stats", "plane_stats")

integers = st.integers(-(1 << 63), (1 << 64) - 1) | st.integers(0, 4)
keys = st.integers(0, 5) | st.sampled_from([-1, 5000, 1 << 63])
times = st.integers(0, 50) | st.sampled_from([-3, 1 << 62])
unknown = st.sampled_from(
    [field(99, 7), field(20, b"new"), field(21, 0.5), varint(22 << 3 | 5) + b"four", b"\xbb\x01\x08\x01\xbc\x01"]
)


def shuffled(**parts):
    """A message with each field any number of times, in any order, among unknown ones."""
    fields = [values.map(lambda value, name=name: field(int(name[1:]), value)) for name, values in parts.items()]
    return st.lists(st.one_of(*fields, unknown), max_size=7).map(b"".join)


texts = st.sampled_from(["", "a:MatMul", "é", "\udcff", "x#_r=1#", "train"])
stat_names = st.sampled_from(["_r", "_p", "_c", "_a", "step_num", "hlo_op", "tf_op", "fragmentation", "other"])
stats = shuffled(f1=keys, f2=st.floats(allow_nan=False), f3=integers, f4=integers, f5=texts, f6=st.binary(), f7=keys)
events = shuffled(f1=keys, f2=times, f3=times, f4=stats, f5=st.integers(0, 3))
lines = shuffled(f1=integers, f2=texts, f3=st.sampled_from([0, 7, 1_700_000_000 * 10**9]), f4=events, f11=texts)
event_types = shuffled(f1=keys, f2=shuffled(f2=texts, f4=texts, f5=stats))
stat_types = st.tuples(keys, stat_names).map(lambda pair: message((1, pair[0]), (2, field(2, pair[1]))))


@st.composite
def planes(draw):
    parts = [field(2, draw(st.sampled_from(["/host:CPU", "/device:GPU:0", "/device:TPU:0"])))]
    for number, values in ((3, lines), (4, event_types), (5, stat_types), (6, stats)):
        parts += [field(number, value) for value in draw(st.lists(values, min_size=1, max_size=4))]
    parts.append(field(3, message(*((4, event) for event in draw(st.lists(events, min_size=3, max_size=8))))))
    return field(1, b"".join(draw(st.permutations(parts))))


def both_ways(source, names):
    results = []
    for is_compiled in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(wire, "IS_COMPILED", is_compiled)
            profiles = tp.load(source)
            results.append([profiles.table(name) for name in names])
    return zip(*results, strict=True)


@needs_scanner
@given(st.lists(planes(), min_size=1, max_size=2).map(b"".join))
def test_decoders_agree_on_generated_profiles(data):
    for scanned, parsed in both_ways(data, (*RAW_TABLES, "ops", "steps", "diagnostics")):
        assert_frame_equal(scanned, parsed)


def in_small_parts(patch, window):
    """As a large file is read: from the disk, in many windows and pieces."""
    patch.setattr(containers, "_LARGE_BYTES", 0)
    for name, value in {"_WINDOW_BYTES": window, "_PIECE_EVENTS": 3, "_PIECE_BYTES": 40}.items():
        patch.setattr(f"tfprof_polars.formats.xspace.survey.{name}", value)


@needs_scanner
@given(st.lists(planes(), min_size=1, max_size=2).map(b"".join), st.integers(21, 60))
def test_decoders_agree_wherever_windows_and_pieces_end(tmp_path_factory, data, window):
    (path := tmp_path_factory.mktemp("parts") / "a.xplane.pb").write_bytes(data)
    with pytest.MonkeyPatch.context() as patch:
        in_small_parts(patch, window)
        for scanned, parsed in both_ways(path, RAW_TABLES):
            assert_frame_equal(scanned, parsed)


@needs_scanner
@pytest.mark.parametrize("damage", [b"\x07", b"\x12\x7f", b"\xbb\x01\x08\x01", b"\xbc\x01", b"\x00\x00"])
@pytest.mark.parametrize("place", ["plane", "line", "event", "name"])
def test_damage_is_reported_at_its_byte_in_the_file(tmp_path, monkeypatch, place, damage):
    in_small_parts(monkeypatch, 64)
    mark, events = field(99, b"mark"), field(4, message((1, 1), (3, 5))) * 2000
    damaged = mark + damage
    last = {"plane": damaged, "line": field(3, events + damaged), "event": field(3, events + field(4, damaged))}
    data = field(1, field(2, "/host:CPU") + field(3, events) + last.get(place, field(5, field(2, damaged))))
    (tmp_path / "a.xplane.pb").write_bytes(data)
    with pytest.raises(tp.ProfileError, match=f"is damaged at byte {data.index(mark) + len(mark):,}$"):
        tp.load(tmp_path)


@needs_scanner
@pytest.mark.parametrize("name", ["jax-train", "tf-eager", "tf-run-metadata"])
def test_decoders_agree_on_recordings(name):
    for scanned, parsed in both_ways(DATA / name, (*RAW_TABLES, "ops", "step_breakdown", "op_metrics")):
        assert_frame_equal(scanned, parsed)


@needs_scanner
def test_mutated_files_are_read_as_protobuf_reads_them_or_refused():
    space = Space(errors=["e"])
    space.thread().event("a:Add", 1, 2, id=-5, text="t", ref=Ref("r"), real=0.5).event("b", 0, 1, occurrences=3)
    seeds = [space.encode(), (DATA / "tf-run-metadata/run_metadata_0.pb").read_bytes()]
    generator, outcomes = random.Random(0), []
    for _ in range(300):
        data = bytearray(generator.choice(seeds))
        for _ in range(generator.randint(1, 2)):
            place = generator.randrange(len(data))
            data[place : place + generator.choice([0, 1, 1, 1])] = generator.randbytes(generator.choice([0, 1, 1, 1]))
        outcomes.append(check_input(bytes(data)))
    assert 20 < sum(outcomes) < 280


def test_every_kind_of_stat_keeps_its_value():
    space = Space()
    space.thread().event("e", 0, 1, a=-1, b=(1 << 64) - 2, c=0.25, d="text", e=b"\x00\xff", f=Ref("shared"), g=0)
    assert rows(space.load(), "select name, int_value, double_value, str_value, bytes_value from event_stats") == [
        ("a", -1, None, None, None),
        ("b", -2, None, None, None),
        ("c", None, 0.25, None, None),
        ("d", None, None, "text", None),
        ("e", None, None, None, b"\x00\xff"),
        ("f", None, None, "shared", None),
        ("g", 0, None, None, None),
    ]


def test_a_long_line_is_the_same_across_pieces_threads_and_batches(tmp_path):
    count, space = 300_000, Space()
    thread = space.thread().event("first", 0, 0, id=0).event("second", 0, 0)
    thread.events = [
        message((1, 1 + number % 2), (2, number * US), (3, US), (4, message((1, 1), (4, number))))
        for number in range(count)
    ]
    profiles = tp.load(space.write(tmp_path / "long.xplane.pb"))
    events = profiles.table("events")
    assert events["start_ps"].equals(pl.int_range(count, eager=True) * US)
    assert events["name"].to_list() == ["first", "second"] * (count // 2)
    assert rows(profiles, "select count(*), bool_and(int_value = event_id) from event_stats") == [(count, True)]


def test_a_length_field_is_not_trusted():
    with pytest.raises(tp.ProfileError, match="damaged"):
        Outline(np.frombuffer(field(1, b"\x1a" + varint(1 << 62)), np.uint8))
