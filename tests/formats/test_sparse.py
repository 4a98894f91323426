import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfprof_polars.formats.sparse import Packed, Part, Sparse

numbers = (
    st.integers(0, 300) | st.sampled_from([-(2**63), 2**63 - 1, -1, 2**32, 2**16]) | st.integers(-(2**63), 2**63 - 1)
)


@given(
    st.dictionaries(st.integers(0, 70_000), numbers, min_size=1), st.lists(st.integers(0, 70_000)), st.integers(1, 4)
)
def test_packing_loses_no_bit_and_finds_the_values_of_any_events(stat, others, size):
    events = np.array(sorted(stat), np.int32)
    values = np.array([stat[event] for event in sorted(stat)], np.int64)
    packed = Packed(Part.of(events[at : at + size], values[at : at + size]) for at in range(0, len(stat), size))
    assert dict(zip(*packed.whole(), strict=True)) == stat
    for asked in (events[:1], events[-1:], events[1:3], np.array(others, np.int32)):
        found, is_known = packed.look_up(asked)
        assert np.where(is_known, found.astype(object), None).tolist() == [stat.get(event) for event in asked]
    even = {event: value for event, value in stat.items() if event % 2 == 0}
    assert dict(zip(*packed.keeping(lambda events: events % 2 == 0), strict=True)) == even


def test_doubles_stay_doubles():
    values = [0.25, -1e300, float("inf")]
    assert Packed.of(Sparse(np.arange(3, dtype=np.int32), np.array(values))).whole().values.tolist() == values
