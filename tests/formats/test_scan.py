"""The scan's shortcuts and threads, on files that are long or unusual enough to meet them."""

import random

import pyarrow.parquet as pq
import pytest
from builder import US, Ref, Space, field, message, rows
from polars.testing import assert_frame_equal

import tfprof_polars as tp
from tfprof_polars.formats import wire


def test_kinds_are_the_same_whichever_thread_meets_them(monkeypatch):
    space, names = Space(), [f"op{number}:Add" for number in range(997)]
    for line in range(40):
        thread = space.thread(f"t{line}")
        for place in range(200):
            thread.event(names[(31 * line + place) % len(names)], place, 1, padding="x" * 600)
    data, tables = space.encode(), []
    for threads in ("1", "4"):
        monkeypatch.setenv("POLARS_MAX_THREADS", threads)
        tables.append(tp.load(data).table("ops"))
    assert_frame_equal(*tables)
    assert tables[1]["name"].to_list() == [f"op{(31 * line + at) % 997}" for line in range(40) for at in range(200)]


@pytest.mark.parametrize("earlier_names", [0, 126, 127, 16_382, 16_383])
@pytest.mark.parametrize("number", [0, 127, 128, (1 << 56) - 1, 1 << 56, (1 << 63) - 1, -1])
def test_ids_and_values_of_every_length(earlier_names, number):
    space = Space()
    space.plane("/host:CPU").stat_ids = {f"unused{key}": key + 1 for key in range(earlier_names)}
    space.thread().event("train", 0, 9, step_num=number).event("a:Add", 1, 1, flops=number)
    profiles = space.load()
    assert (profiles.table("steps")["step_num"].item(), profiles.table("ops")["flops"].item()) == (number, number)


def test_events_stay_right_when_the_scanner_forgets_its_layouts(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    space, names = Space(), [f"op{number}" for number in range(35_000)] + ["a", "b"] * 50
    stream = space.stream()
    for place, name in enumerate(names):
        stream.event("kernel", place, 1, hlo_op=name, padding="x" * 30)
    assert rows(space.load(), "select name, start_ps from ops order by event_id") == [
        (name, place) for place, name in enumerate(names)
    ]


def test_the_fields_of_a_line_may_lie_between_its_events():
    space = Space()
    thread = space.thread("first").event("a", 0, 1).event("b", 2, 1).event("c", 4, 1).event("d", 6, 1)
    between = [field(2, "second"), field(3, 7000), field(2, "last"), b""]
    encoded = b"".join(field(4, event) + other for event, other in zip(thread.events, between, strict=True))
    thread.head, thread.events = thread.head + encoded, []
    assert rows(space.load(), "select lines.name, start_ps from events join lines using (line_id) order by 2") == [
        ("last", start) for start in (7, 9, 11, 13)
    ]


def test_many_stats_and_names_reach_parquet_as_plain_text(tmp_path):
    count, space = 40_000, Space()
    thread = space.thread().event("e", 0, 1, text="")
    thread.events = [
        message((1, 1), (2, number * US), (3, US), (4, message((1, 1), (5, f"text {number}"))))
        for number in range(count)
    ]
    stream = space.stream().event("k", 5, 1, _p=3, blob=b"\xff").event("k", 1, 1, shared=Ref("name 5999"))
    stream.plane.stats(4, {f"name {number}": 0 for number in range(6000)})
    space.load().export(tmp_path / "lake", tables=["event_stats"])
    stats = pq.read_table(tmp_path / "lake/event_stats").drop_columns(["profile_id", "double_value"])
    assert "dictionary" not in str(stats.schema)
    assert stats["str_value"].to_pylist()[:count] == [f"text {number}" for number in range(count)]
    assert [tuple(row.values()) for row in stats.slice(count).to_pylist()] == [
        (count + 1, "_p", 3, None, None, True),
        (count + 1, "blob", None, None, b"\xff", False),
        (count, "shared", None, "name 5999", None, False),
    ]


@pytest.mark.skipif(not wire.IS_COMPILED, reason="protobuf gives no offsets")
def test_of_two_lines_that_different_threads_survey_the_first_damage_is_named(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "4")
    monkeypatch.setattr("tfprof_polars.formats.xspace.survey._LEAST_SHARE_BYTES", 100)
    space = Space()
    for number, damage in enumerate([b"", b"\x07FIRST", b"", b"\x07SECOND"]):
        space.thread(f"t{number}").event("a", 0, 1, padding="x" * 500).head += damage
    data = space.encode()
    with pytest.raises(tp.ProfileError, match=f"damaged at byte {data.index(b'FIRST') - 1:,}$"):
        tp.load(data)


@pytest.mark.skipif(not wire.IS_COMPILED, reason="protobuf gives no offsets")
def test_of_two_damaged_places_the_first_is_named(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "4")
    space, damage = Space(), b"\x07FIRST"
    slow = space.thread().event("a", 0, 1, padding="x" * 100)
    slow.events = [*slow.events * 30_000, damage]
    space.thread().events.append(b"\x07SECOND")
    data = space.encode()
    with pytest.raises(tp.ProfileError, match=f"damaged at byte {data.index(damage):,}$"):
        tp.load(data)


def test_events_of_one_length_keep_their_own_numbers_and_names():
    """The scanner expects an event's fields to lie as an earlier one's did. Here they do, or differ in a single way."""
    generator, space = random.Random(0), Space()
    thread, expected = space.thread(), []
    for start in range(600):
        sizes = generator.choice([(1, 3), (3, 1), (2, 2)])  # Two varints, of four bytes together.
        duration, step = (generator.randrange(1 << 7 * size - 7, 1 << 7 * size) for size in sizes)
        op = generator.choice(["a/x:Add", "b/x:Add"])
        padding = generator.choice(["x" * 40, "\u00e9" * 20])
        thread.event("kernel", start, duration / US, hlo_op=op, self_duration_ps=step, padding=padding, other=0.5)
        expected.append((op, duration, min(step, duration)))
    query = "select ops.name, e.duration_ps, e.self_ps from ops join events e using (event_id) order by event_id"
    assert space.load().sql(query).rows() == expected
