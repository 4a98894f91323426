import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tfprof_polars.columns.row_cache import RowCache, cached_select

ROWS = st.lists(st.tuples(st.sampled_from(["a", "B", "", None]), st.sampled_from([0, 1, None])), max_size=6)
SCHEMA = {"name": pl.String, "size": pl.Int64}


@given(st.lists(ROWS, max_size=4))
def test_each_frame_gets_its_own_rows_whatever_came_before(frames):
    describe = cached_select(loud=pl.col("name").str.to_uppercase(), more=pl.col("size") + 1)
    for rows in frames:
        expected = [(name and name.upper(), None if size is None else size + 1) for name, size in rows]
        assert describe(pl.DataFrame(rows, SCHEMA, orient="row")).rows() == expected


def test_only_unseen_rows_are_worked_out_and_memory_is_bounded():
    asked = []
    describe = RowCache(lambda frame: asked.append(frame["name"].str.head(1).to_list()) or frame)
    for names in (["a", "b", "a"], ["b", "a"], ["c", "a"], ["d" * 50_000_000], ["a"]):
        assert describe(pl.DataFrame({"name": names}))["name"].to_list() == names
    assert asked == [["a", "b"], ["c"], ["d"], ["a"]]


def test_many_rows_are_described_in_slices_and_keep_their_order():
    heights = []
    describe = RowCache(lambda frame: heights.append(frame.height) or frame.select(pl.col("size") * 2))
    assert describe(pl.DataFrame({"size": range(100_000)}))["size"].to_list() == list(range(0, 200_000, 2))
    assert sum(heights) == 100_000 > max(heights)
