import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import pytest

from tfprof_polars.columns import threads
from tfprof_polars.columns.threads import in_shares, parallel_map, shared_property


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")


def test_items_are_worked_on_at_once_and_their_results_keep_their_order():
    second_is_done = threading.Event()

    def work(item):
        if item == "c":
            second_is_done.set()
        assert item != "a" or second_is_done.wait(30)
        return item.upper()

    assert parallel_map(work, "abc") == ["A", "B", "C"]


def test_one_thread_does_all_where_polars_has_one(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_no_item_is_begun_after_an_error(error):
    begun = []

    def work(item):
        begun.append(item)
        raise error

    with pytest.raises(error):
        parallel_map(work, range(10))
    assert begun in ([0], [0, 1], [1, 0])


def test_an_error_also_ends_the_calls_within_the_other_items():
    is_within, ends = threading.Event(), []

    def work(item):
        if item == "fails":
            is_within.wait(30)
            raise ValueError(item)
        is_within.set()
        try:
            parallel_map(threading.Event().wait, [0.01] * 3000)
        except CancelledError:
            ends.append("cancelled")
            raise

    with pytest.raises(ValueError, match="fails"):
        parallel_map(work, ["fails", "nests"])
    assert ends == ["cancelled"]


def test_items_that_would_outgrow_the_budget_together_take_turns(monkeypatch):
    monkeypatch.setattr(threads, "memory_budget", lambda: 3 << 30)

    def work(_):
        time.sleep(0.001)
        return threading.get_ident()

    assert set(parallel_map(work, range(20), bytes_each=2 << 30)) == {threading.get_ident()}


@pytest.mark.parametrize("count", [0, 7, 1_000_001])
def test_shares_hold_each_row_once_and_in_order(count):
    shares = in_shares(lambda rows: range(count)[rows], count)
    assert [row for share in shares for row in share] == list(range(count))
    assert len(shares) == (2 if count > 1_000_000 else 1)


def test_two_threads_that_ask_for_a_shared_property_work_it_out_once():
    calls = []

    class Slow:
        @shared_property
        def value(self):
            calls.append(1)
            time.sleep(0.05)
            return object()

    slow = Slow()
    first, second = parallel_map(lambda _: slow.value, range(2))
    assert first is second
    assert calls == [1]


def test_ctrl_c_ends_the_wait_for_a_lock():
    program = """
import os, signal, threading
import polars
from tfprof_polars.columns.threads import holding
lock = threading.RLock()
holder = threading.Thread(target=lock.acquire)
holder.start()
holder.join()
threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
with holding(lock):
    pass
"""
    ended = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, timeout=60, check=False)
    assert b"KeyboardInterrupt" in ended.stderr
