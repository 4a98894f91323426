"""The compiled JSON scanner against Python's `json`, and both against the values that were written."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfprof_polars.formats import json_trace
from tfprof_polars.formats.json_trace.document import Fault, Field
from tfprof_polars.model import limits

if json_trace.IS_COMPILED:
    from fuzzing_json import check_input

needs_scanner = pytest.mark.skipif(not json_trace.IS_COMPILED, reason="built without a compiler")

numbers = st.integers(-(1 << 65), 1 << 65) | st.floats() | st.sampled_from([(1 << 64) - 1, 1 << 64, -(1 << 63), 0.5])
scalars = st.none() | st.booleans() | numbers | numbers.map(str) | st.text(st.characters(), max_size=9)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner))
arguments = st.dictionaries(st.sampled_from(["a", "b", "name", 'q"\n']), values)
events = st.fixed_dictionaries(
    {}, optional={**dict.fromkeys(["name", "pid", "ts", "dur", "id"], scalars), "args": arguments}
)


@pytest.fixture(params=[pytest.param(True, marks=needs_scanner, id="scanner"), pytest.param(False, id="json")])
def read(request, monkeypatch):
    monkeypatch.setattr(json_trace, "IS_COMPILED", request.param)
    return lambda text: json_trace.read_document([text.encode()], [])


@needs_scanner
@given(st.lists(events, max_size=4), values, st.booleans(), st.sampled_from([None, 1]))
def test_decoders_agree_on_generated_traces(some, other, escapes, indent):
    text = json.dumps({"other": other, "traceEvents": some * 3}, ensure_ascii=escapes, indent=indent)
    assert check_input(text.encode(errors="surrogatepass"))


@needs_scanner
def test_decoders_agree_on_mutated_traces():
    """Its events repeat, so the scanner expects each next one, and must notice where it differs."""
    event = rb'{"name":"\u00e9\n","ts":1712195495521311.104,"dur":2,"id":3,"args":{"n":"7","r":"1.5","l":[1,null]}}'
    generator, outcomes = random.Random(0), []
    for _ in range(200):
        data = bytearray(b'{"traceEvents":[%s],"z":1}' % b",".join([event] * 4))
        place = generator.randrange(len(data))
        data[place : place + generator.randint(0, 1)] = generator.choices(
            b'019.e-", \\{]\xff', k=generator.randint(0, 2)
        )
        outcomes.append(check_input(bytes(data)))
    assert 40 < sum(outcomes) < 160


def test_times_come_from_their_digits(read):
    times = {
        "1712195495521311.104": (1712195495521311, 104_000),
        "1712195495521311": (1712195495521311, 0),
        "1144166.9539999999": (1144166, 954_000),
        "9.9999999999999995e-07": (0, 1),
        "0.9999995": (1, 0),
        "1.5E+3": (1500, 0),
        "-2.25": (-2, -250_000),
        '"3.5"': (3, 500_000),
        "1e999": (10**18, 0),
    }
    document = read("[" + ",".join(f'{{"ts":{text},"dur":1.001}}' for text in times) + "]")
    assert list(zip(document.microseconds.tolist(), document.picoseconds.tolist(), strict=True)) == [*times.values()]
    assert set(document.duration_ps.tolist()) == {1_001_000}


def test_an_argument_keeps_its_value(read):
    document = read(
        r'[{"args":{"a":18446744073709551614,"A":"-7","r":2.5,"hash":"12e34","l":[ 1, {"é":"\u00e9"} ],"n":null}}]'
    )
    assert document.fields["type", "key", "text"].rows() == [
        (Field.INT, "a", ""),
        (Field.INT, "A", ""),
        (Field.REAL, "r", ""),
        (Field.TEXT, "hash", "12e34"),
        (Field.TEXT, "l", '[1,{"é":"é"}]'),
    ]
    assert (document.numbers[:2].tolist(), document.reals.to_list()) == ([-2, -7], [2.5])


@pytest.mark.parametrize(
    ("text", "fault", "offset"),
    [
        ('[{"é":1},{"a":"b"c"}]', Fault.BROKEN, 18),
        ('\ufeff[{},{"a":1,}]', Fault.BROKEN, 14),
        ("[{}] x", Fault.BROKEN, 5),
        ('[{},{"a":"b', Fault.CUT, 11),
        ("[{},", Fault.CUT, 4),
    ],
)
def test_a_fault_has_its_byte_offset_and_the_events_before_it_are_kept(read, text, fault, offset):
    document = read(text)
    assert (document.fault, document.fault_at, len(document.form)) == (fault, offset, 1)


@pytest.mark.parametrize(("depth", "fault"), [(64, None), (65, Fault.DEEP), (100_000, Fault.DEEP)])
def test_an_event_may_nest_64_levels(read, depth, fault):
    assert read('[{"args":{"a":' + "[" * (depth - 2) + "]" * (depth - 2) + "}}]").fault == fault


@pytest.mark.parametrize(("length", "fault"), [(900, None), (1000, Fault.LONG)])
def test_a_string_has_a_limit(read, monkeypatch, length, fault):
    monkeypatch.setattr(limits, "JSON_VALUE_BYTES", 1000)
    assert read(json.dumps([{"name": "x" * length}, {}])).fault == fault
