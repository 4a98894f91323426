"""Fuzzes the JSON scanner against Python's `json`. The tests run a seeded sample; run it long like fuzzing.py."""

import json
import sys

import numpy as np

from tfprof_polars.formats.json_trace import _scanner, parsed, scanned
from tfprof_polars.formats.json_trace.document import Fault, Field

DESCRIBING = ["bytes", "b"]


def events_of(document):
    """Each event as its times and a list of (type, key, value)."""
    forms, numbers, reals = {}, iter(document.numbers.tolist()), document.reals.to_list()
    for form, *field in document.fields.rows():
        forms.setdefault(form, []).append(field)

    def value(kind, text):
        return next(numbers) if kind == Field.INT else reals[next(numbers)] if kind == Field.REAL else text

    columns = document.form, document.microseconds, document.picoseconds, document.duration_ps
    events = [
        (*times, [(kind, key, value(kind, text)) for kind, key, text in forms.get(form, [])])
        for form, *times in zip(*(column.tolist() for column in columns), strict=True)
    ]
    assert next(numbers, None) is None
    return events


def is_json(data):
    try:
        return isinstance(json.loads(data.decode("utf-8-sig", "replace"), strict=False, parse_int=str), dict | list)
    except (ValueError, RecursionError):
        return False


def check_input(data):
    """The scanner must agree with the oracle, however the input is cut into blocks. Says if it was whole."""
    # An allocation of its own lets a sanitizer see the block's end, and low limits are reached.
    _scanner.Scanner([b"b"], 4, 40).scan(np.frombuffer(data, np.uint8).copy())
    _scanner.Scanner([b"b"], 64, 1 << 20).scan(np.frombuffer(data, np.uint8).copy())
    size = 1 + sum(data[-2:]) % 40
    whole, expected = scanned.read([data], DESCRIBING), parsed.read([data], DESCRIBING)
    in_blocks = scanned.read([data[at : at + size] for at in range(0, len(data), size)], DESCRIBING, 1)
    assert events_of(whole) == events_of(in_blocks) == events_of(expected)
    assert (whole.fault, whole.fault_at) == (in_blocks.fault, in_blocks.fault_at)
    assert (whole.fault is None) == (expected.fault is None)
    assert whole.has_events == expected.has_events
    if whole.fault is None:
        assert whole.members == in_blocks.members == expected.members
    if whole.fault is not Fault.DEEP:
        assert (whole.fault is None) == is_json(data)
    return whole.fault is None


if __name__ == "__main__":
    import atheris

    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
