"""Our own queries over files run at once, and share the summaries that they work out."""

import threading
from concurrent.futures import CancelledError

import pytest
from builder import training

from tfprof_polars.engine.files import Reading
from tfprof_polars.engine.inventory import Inventory
from tfprof_polars.engine.opening import open_engine
from tfprof_polars.errors import QueryError
from tfprof_polars.query.connection import connect_shared
from tfprof_polars.query.database import Database
from tfprof_polars.query.summaries import SharedSummaries

TIME = "SELECT round(sum(mean_ms) * 1e9)::BIGINT FROM category_summary"


@pytest.fixture
def engine_of(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")

    def make(step):
        training([step] * 3).write(path := tmp_path / f"{step}/h.xplane.pb")
        return open_engine(Inventory.of([str(path)]), Reading())

    return make


def test_two_queries_run_at_once_and_work_their_summary_out_once(engine_of, monkeypatch):
    engine, together, created = engine_of(10), threading.Barrier(2, timeout=30), []
    query, create = Database.query, Database._create_as
    monkeypatch.setattr(Database, "query", lambda *given: (together.wait(), query(*given))[1])
    monkeypatch.setattr(Database, "_create_as", lambda *given: (created.append(given[2]), create(*given)))
    first, second = engine.at_once(*[lambda: engine.query(TIME).item()] * 2)
    assert first == second == engine.table("steps")["duration_ps"][0]
    assert created.count("category_summary") == 1


def test_each_engine_sees_only_its_own_summaries_and_they_go_after_it(engine_of):
    def tables():
        return set(connect_shared().sql("SELECT table_oid FROM duckdb_tables()").fetchall())

    before, short, long = tables(), engine_of(10), engine_of(30)
    assert 3 * short.query(TIME).item() == long.query(TIME).item()
    assert len(own := tables() - before) == 2
    del short, long
    engine_of(20).query(TIME)
    assert not own & tables()


def test_a_summary_that_failed_is_tried_again():
    def fail(_kind):
        raise QueryError("no")

    summaries, made = SharedSummaries(), []
    with pytest.raises(QueryError):
        summaries.keep("advice", fail)
    summaries.keep("advice", made.append)
    summaries.keep("advice", made.append)
    assert made == ["TABLE"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, QueryError])
def test_ctrl_c_or_an_error_ends_the_query_that_runs_beside_it(engine_of, error):
    engine, has_begun, ends = engine_of(10), threading.Event(), []

    def fail():
        has_begun.wait(30)
        raise error

    def endless():
        has_begun.set()
        with pytest.raises(CancelledError):
            engine.query("SELECT sum(hash(range)) FROM range(20_000_000_000)")
        ends.append("cancelled")

    with pytest.raises(error):
        engine.at_once(fail, endless)
    assert ends == ["cancelled"]


def test_a_view_that_was_made_just_before_ctrl_c_can_be_asked_for_again(engine_of, monkeypatch):
    engine, create = engine_of(10), Database._create_as

    def interrupted(*given):
        create(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_create_as", interrupted)
        with pytest.raises(KeyboardInterrupt):
            engine.query(TIME)
    assert engine.query(TIME).item() == engine.table("steps")["duration_ps"][0]
