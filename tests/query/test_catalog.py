import pytest
from builder import Space, rows

import tfprof_polars as tp
from tfprof_polars.model.schema import SUMMARY_VIEWS
from tfprof_polars.query import catalog
from tfprof_polars.query.editions import types_of


@pytest.fixture(scope="module")
def eventless():
    space = Space()
    space.plane("/host:CPU")
    return space.load()


@pytest.mark.parametrize("name", catalog.public_names())
def test_every_table_always_exists_and_is_described(recordings, eventless, name):
    table = recordings.table(name)
    assert eventless.table(name).schema == table.schema
    assert catalog.describe(name)
    assert [column for column in table.columns if not catalog.describe_column(name, column)] == []


def test_the_python_api(recordings):
    assert recordings.arrow("steps").num_rows == recordings.sql("select count(*) from Steps").item() == 42
    connection = recordings.connect()
    assert connection.sql("select count(*) from step_summary").fetchall() == [(6,)]
    assert {name for (name,) in connection.sql("show tables").fetchall()} >= set(catalog.public_names())
    with pytest.raises(tp.QueryError, match="there is no table opz"):
        recordings.table("opz")


def test_python_variables_are_no_tables(recordings):
    local_frame = recordings.table("steps")  # noqa: F841
    with pytest.raises(tp.QueryError, match="local_frame does not exist"):
        recordings.sql("from local_frame")


def test_results_of_awkward_types_and_repeated_names(recordings):
    assert rows(recordings, "select interval 1 day as a, 2 as a, sum(3::bigint)") == [("1 day", 2, 3)]


def test_a_notebook_shows_the_summary_as_text():
    space = Space()
    space.thread().event("<b>/add:", 0, 1)
    page = space.load()._repr_html_()
    assert "top host ops" in page
    assert "&lt;b&gt;/add" in page


def test_the_columns_read_from_a_summarys_text_are_those_that_duckdb_gives():
    for name in SUMMARY_VIEWS:
        assert catalog.views()[name].columns == list(types_of(name)), name
