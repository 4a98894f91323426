import io
import sys
import threading

import pytest

from tfprof_polars.cli.progress import showing_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def timers(monkeypatch):
    """They go off only when the test says so."""
    started = []
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(threading.Timer, "start", lambda timer: started.append(timer))
    return started


def test_progress_shows_after_two_seconds_and_ends_with_the_first_output(timers, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with showing_progress() as progress:
        progress.advance("Reading", 3, 10)
        assert (timers[0].interval, terminal.getvalue()) == (2, "")
        timers[0].function()
        assert "Reading profiles: 3 of 10 done" in terminal.getvalue()
        print("the answer")
        shown = terminal.getvalue()
        progress.advance("Reading", 4, 10)
    assert terminal.getvalue() == shown
    assert shown.endswith("\x1b[2K")  # Its line is erased.
    assert capsys.readouterr().out == "the answer\n"


def test_an_answer_that_has_begun_is_not_interrupted(timers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with showing_progress():
        print("the answer")
        timers[0].function()
    assert terminal.getvalue() == ""


def test_a_pipe_gets_none(timers, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    with showing_progress():
        assert timers == []
