"""Fuzzes the protobuf readers. test_decoders.py runs a seeded sample; the manual tells how to run it long."""

import sys
from contextlib import suppress

import numpy as np
import polars as pl

from tfprof_polars.errors import ProfileError
from tfprof_polars.formats import run_metadata, sniff
from tfprof_polars.formats.projection import Projection
from tfprof_polars.formats.wire.descriptors import Field, message_classes
from tfprof_polars.formats.wire.messages import to_text
from tfprof_polars.formats.xspace.outline import Outline
from tfprof_polars.formats.xspace.space import XSpace
from tfprof_polars.ingest.timeline.annotations import annotation_stats

VALUES = [(2, "double"), (3, "uint"), (4, "int"), (5, "bytes"), (6, "bytes"), (7, "uint")]
REFERENCE = message_classes(
    {
        "Space": [Field(1, "planes", "Plane", is_repeated=True)],
        "Plane": [
            Field(2, "name", "bytes"),
            Field(3, "lines", "Line", is_repeated=True),
            Field(4, "types", "TypeEntry", is_repeated=True),
            Field(5, "names", "NameEntry", is_repeated=True),
            Field(6, "stats", "Stat", is_repeated=True),
        ],
        "TypeEntry": [Field(2, "value", "Type")],
        "Type": [Field(5, "stats", "Stat", is_repeated=True)],
        "NameEntry": [Field(2, "value", "Name")],
        "Name": [Field(2, "name", "bytes")],
        "Line": [Field(3, "timestamp_ns", "int"), Field(4, "events", "Event", is_repeated=True)],
        "Event": [
            Field(2, "offset", "int", in_oneof=True),
            Field(5, "occurrences", "int", in_oneof=True),
            Field(3, "duration", "int"),
            Field(4, "stats", "Stat", is_repeated=True),
        ],
        "Stat": [Field(number, f"value{number}", kind, in_oneof=True) for number, kind in VALUES],
    }
)["Space"]


def check_input(data):
    """Nothing may fail but with ProfileError, and what protobuf accepts must read the same. Says if it accepted."""
    buffer = np.frombuffer(data, np.uint8).copy()  # An allocation of its own, so that a sanitizer sees its end.
    sniff.other_file_type(data), sniff.text_conversion(buffer), sniff.find_cut(buffer), sniff.plane_name(data)
    found = sniff.detect(data)
    with suppress(ProfileError):
        if found.is_run:
            run_metadata.read_records([run_metadata.as_run_metadata(buffer)] * 2)
        elif found.is_graph:
            run_metadata.read_graph(buffer)
        elif data.endswith(b"#"):
            annotation_stats(pl.Series([to_text(data)]))
    try:
        expected = REFERENCE.FromString(data)
    except Exception:
        with suppress(ProfileError):
            _read(buffer)
        return False
    space, events, stats = _read(buffer)
    lines = [line for plane in expected.planes for line in plane.lines]
    wanted = [event for line in lines for event in line.events]
    assert space.planes["name"].to_list() == [to_text(plane.name) for plane in expected.planes]
    assert space.lines["timestamp_ns"].to_list() == [line.timestamp_ns for line in lines]
    assert events.offset_ps.tolist() == [event.offset for event in wanted]
    assert events.duration_ps.tolist() == [event.duration for event in wanted]
    numbers = [stat.value4 or stat.value3 for event in wanted for stat in event.stats]
    assert [(value or 0) % (1 << 64) for value in stats["int_value"]] == [value % (1 << 64) for value in numbers]
    return True


def _read(buffer):
    space = XSpace(Outline(buffer))
    space.plane_stats(), space.event_type_stats(with_bytes=True), space.errors()
    shared = [frozenset(["text", "ref", "hlo_op"])] * space.planes.height
    own = {name: name for name in ("id", "real", "_p")}
    projection = Projection(space.lines["plane_id"].to_numpy(), shared, own, frozenset(["real"]))
    return space, space.events(projection), pl.concat(space.event_stats())


if __name__ == "__main__":
    import atheris

    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
