"""What `diff` judges, and the statistics behind it."""

import numpy as np
import polars as pl
import pytest
from made_up import MS, MadeUp, engine_of, timed
from scipy import stats

from tfprof_polars.analyses.comparison import compare
from tfprof_polars.analyses.gate import Gate
from tfprof_polars.analyses.statistics import contrast, spread_stalls
from tfprof_polars.present.comparison import comparison_markdown

COMPUTE = ("device_compute", None, "device_op")
SAVE = ("host_compute", "save", "user_code")


def host(name, extra_ms, kinds=None):
    """Steps of about 100 ms of one op, and then `extra_ms` in `save`."""
    work = 100 + np.random.default_rng(len(extra_ms)).normal(0, 0.5, len(extra_ms))
    tables = timed({"GPU:0": [{COMPUTE: ms, SAVE: extra} for ms, extra in zip(work, extra_ms, strict=True)]})
    for step, kind in zip(tables["steps"], kinds or [], strict=False):
        step["kind"] = kind
    ops = [
        {"side": "device", "name": "dot", "step_id": step, "self_ps": round(ms * MS)} for step, ms in enumerate(work)
    ]
    return MadeUp(name, run="run", ops=ops, **tables)


def diff(base, new):
    return compare(engine_of(base), engine_of(new))


def series(times, key="step"):
    return pl.DataFrame({"key": key, "run": "run", "place": range(len(times)), "ms": np.array(times, float)})


def test_a_slowdown_between_markers_is_seen_and_named():
    comparison = diff([host("a", [0] * 10)], [host("a", [20] * 10)])
    assert (comparison.exceeds(15), comparison.exceeds(25)) == (True, False)
    assert "host compute changed by +20.0 ms, mostly in save" in comparison_markdown(
        comparison, Gate("a", "b"), "op", 5
    )


@pytest.mark.parametrize("interval", [3, 10])
def test_a_stall_that_recurs_is_part_of_the_step(interval):
    comparison = diff(
        [host("a", [0] * 30)], [host("a", [20 * interval * (step % interval == 2) for step in range(30)])]
    )
    assert comparison.step["change_percent"].item() == pytest.approx(20, abs=1)
    assert comparison.exceeds(15)


@pytest.mark.parametrize("stalls", [(2, 12), (2, 5, 19), (2, 4, 6)], ids=["too few", "irregular", "only at the start"])
def test_other_stalls_stay_where_they_are(stalls):
    times = [200 if step in stalls else 100 for step in range(30)]
    assert spread_stalls([series(times)])[0]["ms"].to_list() == times


def stalling(extra_ms):
    return series([100 + extra_ms.get(step, 0) for step in range(30)])


@pytest.mark.parametrize(
    ("extra_ms", "expected"),
    [({9: 240, 21: 240}, [120] * 30), ({9: 240}, [100] * 9 + [340] + [100] * 20), ({}, [100] * 30)],
    ids=["the same interval", "no interval", "no stall"],
)
def test_a_run_that_caught_two_stalls_takes_their_interval_from_one_that_caught_three(extra_ms, expected):
    base, new = spread_stalls([stalling(extra_ms), stalling({1: 240, 13: 240, 25: 240})])
    assert (base["ms"].to_list(), new["ms"].to_list()) == (expected, [120] * 30)


def test_a_smaller_hiccup_hides_no_recurring_stall():
    (spread,) = spread_stalls([stalling({5: 200, 8: 50, 15: 200, 25: 200})])
    assert spread["ms"].to_list() == [120] * 8 + [170] + [120] * 21


@pytest.mark.parametrize(("mean_percent", "verdict"), [(59, False), (61, None)])
def test_the_gate_never_passes_a_mean_far_above_its_limit(mean_percent, verdict):
    assert diff([host("a", [0] * 20)], [host("a", [0] * 19 + [20 * mean_percent])]).exceeds(10) is verdict


def test_kinds_are_compared_apart():
    kinds = ["prefill"] * 6 + ["decode"] * 24
    base = [host("a", [400] * 6 + [0] * 24, kinds)]
    other_mix = diff(base, [host("a", [400] * 6 + [0] * 12, kinds)])
    assert set(other_mix.step["verdict"]) == {"within noise"}
    slower = diff(base, [host("a", [500] * 6 + [0] * 24, kinds)])
    assert slower.step.select("name", "verdict").rows() == [("prefill", "slower"), ("decode", "within noise")]
    assert slower.exceeds(10)


def test_a_second_identical_host_makes_nothing_slower():
    comparison = diff([host("a", [5] * 10)], [host("a", [5] * 10), host("b", [5] * 10)])
    assert {*comparison.ops["verdict"], *comparison.categories["verdict"]} == {"within noise"}


def test_categories_add_up_to_the_step_when_hosts_differ():
    comparison = diff([host("a", [5] * 10)], [host("a", [5] * 10), host("b", [45] * 10)])
    assert comparison.step["new_ms"].item() == pytest.approx(145, abs=1)
    assert comparison.categories["new_ms"].sum() == pytest.approx(comparison.step["new_ms"].item(), rel=1e-3)


@pytest.mark.parametrize(("count", "verdict"), [(5, "slower"), (4, "too little data")])
def test_a_side_needs_five_samples(count, verdict):
    assert contrast(series([10] * 9), series([20] * count))["verdict"].item() == verdict


@pytest.mark.parametrize("rows", [1, 4])
def test_the_error_rate_is_shared_among_the_rows(rows):
    """Nine samples are not trimmed, and alternating ones show no drift, so this is Welch's test on logarithms."""
    base, new = np.array([10, 12] * 4 + [11]), np.array([15, 11] * 4 + [13])
    found = contrast(*(pl.concat(series(side, f"op{row}") for row in range(rows)) for side in (base, new)))
    low = stats.ttest_ind(np.log(new), np.log(base), equal_var=False).confidence_interval(1 - 2 * 0.05 / rows).low
    assert found["low_percent"][0] == pytest.approx(100 * np.expm1(low))
