from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfprof_polars.columns.distinct import FirstRows, sum_by

pairs = st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 3) | st.sampled_from([-(2**63), 2**63 - 1])))


def columns(rows, *dtypes):
    return [np.array([row[place] for row in rows], dtype) for place, dtype in enumerate(dtypes)]


@given(pairs, pairs)
def test_the_first_row_of_a_pair_is_found(rows, wanted):
    first = FirstRows(*columns(rows, np.int32, np.int64))
    assert first.own.tolist() == [rows.index(row) for row in rows]
    found = first.find(*columns(wanted, np.int32, np.int64))
    assert found.tolist() == [rows.index(row) if row in rows else -1 for row in wanted]


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 3), st.integers(0, 2**55)), max_size=50))
def test_amounts_are_summed_exactly(rows):
    expected = Counter()
    for space, key, amount in rows:
        expected[space, key] += amount
    found = zip(*sum_by(*columns(rows, np.int32, np.int32, np.int64)), strict=True)
    assert [((space, key), total) for space, key, total in found] == list(expected.items())
