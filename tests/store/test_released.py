"""The exports that release 405362f wrote keep opening whole, alone and beside new profiles."""

import json

import duckdb
import polars as pl
import pytest
from archives import capture, plainly, released
from builder import DATA, rows
from polars.testing import assert_frame_equal

import tfprof_polars as tp
from tfprof_polars.model.exports import PINNED
from tfprof_polars.model.schema import TABLES
from tfprof_polars.query import catalog
from tfprof_polars.store import format_1

TARGETS = ["lake", "runs.duckdb"]
JAX, TF = "2026_12_25_13_21_37", "2026_12_25_13_22_12"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return released(tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = released(tmp_path_factory.mktemp("mixed"))
    new = tp.load(capture(folder / "logs", "new", 10, 20))
    for target in TARGETS:
        new.export(folder / target)
    return folder


def test_the_columns_of_format_1_are_those_that_the_release_wrote_and_all_still_exist(old, recordings):
    for table, columns in format_1.COLUMNS.items():
        written = pl.read_parquet_schema(next((old / "lake" / table).iterdir()))
        assert list(written) == columns.split()
        assert set(written.items()) <= set(recordings.table(table).schema.items())


@pytest.mark.parametrize("target", TARGETS)
def test_stored_tables_and_the_four_aggregations_read_as_written_beside_a_new_profile(old, mixed, recordings, target):
    stored = tp.load(mixed / target)
    for name in (name for name in format_1.COLUMNS if name in TABLES or name in PINNED):
        written = pl.read_parquet(list((old / "lake" / name).iterdir()))
        now = stored.table(name)
        assert now.schema == recordings.table(name).schema
        kept = now.filter(pl.col("profile_id").is_in(written["profile_id"].implode())).select(written.columns)
        assert_frame_equal(kept, written, check_row_order=False, check_exact=name in TABLES)


@pytest.mark.parametrize(("export", "runs"), [("lake", [JAX, TF]), ("small", [TF])])
def test_derived_periods_are_those_that_the_files_give(old, recordings, export, runs):
    # The release gave one op of JAX's steps 4 and 7 to the step before, which moves the edge between them.
    query = "select run[-19:], step_id, kind, period_ps from steps where run[-19:] in ? and step_id not in (3, 4, 6, 7)"
    query += " order by all"
    assert_frame_equal(tp.load(old / export).sql(query, [runs]), recordings.sql(query, [runs]), rel_tol=0.01)
    query = "select period_ms from step_summary where run[-19:] in ? order by all"
    assert_frame_equal(tp.load(old / export).sql(query, [runs]), recordings.sql(query, [runs]), rel_tol=0.01)


def test_every_view_answers(mixed, recordings):
    stored = tp.load(mixed / "lake")
    for name in catalog.public_names():
        assert stored.table(name).schema == recordings.table(name).schema


@pytest.mark.parametrize("target", TARGETS)
def test_plain_duckdb_sees_what_tfprof_does(mixed, target):
    queries = ["from step_summary order by run", "from advice order by all", "select count(*), count(layer) from ops"]
    stored = tp.load(mixed / target)
    assert plainly(mixed / target, *queries) == [stored.sql(query).rows() for query in queries]
    assert stored.table("step_summary")["steps"].to_list() == [12, 8, 2]


def test_commands_name_the_outdated_runs_and_the_remedy(tfprof, mixed):
    result = tfprof("summary", mixed / "lake")
    assert result.code == 0
    assert f"an older tfprof exported these runs: {JAX}, {TF}. They lack" in result.err
    assert f"export their sources to {mixed / 'lake'} again" in result.err
    assert tfprof("summary", mixed / "lake", "--run", "s").err == ""


@pytest.mark.parametrize("command", ["summary", "ops", "steps", "input", "advise"])
def test_the_old_summaries_alone_serve_the_commands(tfprof, old, command):
    result = tfprof(command, old / "small")
    assert (result.code, TF in result.out) == (0, True)


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_refreshes_its_own_sources_and_leaves_the_others(tfprof, tmp_path, target):
    export, source = released(tmp_path) / target, DATA / "tf-input-bound"
    result = tfprof("export", source, "-o", export)
    assert ("1 written" in result.out, "still has 1 profile that an older" in result.err) == (True, True)
    assert f"these runs: {JAX}." in tfprof("sql", export, "-c", "select 1").err
    assert rows(tp.load(export), "select run, value from labels order by 1") == [(JAX, "vision"), (TF, "vision")]
    names = ["profile_id", "run"]
    assert_frame_equal(tp.load(export, run=TF).table("ops").drop(names), tp.load(source).table("ops").drop(names))
    assert "0 written, 1 unchanged" in tfprof("export", source, "-o", export).out


def test_a_copy_of_an_old_export_is_still_old(tfprof, old, tmp_path):
    tfprof("export", old / "small", "-o", tmp_path / "copy")
    assert "an older tfprof" in tfprof("summary", tmp_path / "copy").err
    assert_frame_equal(*(tp.load(export).table("op_metrics") for export in (old / "small", tmp_path / "copy")))
    assert "1 unchanged" in tfprof("export", old / "small", "-o", tmp_path / "copy").out


def test_advice_is_made_again_but_the_aggregations_are_not(tmp_path):
    small = released(tmp_path) / "small"
    for table, change in (("advice", {"message": pl.lit("stale")}), ("step_summary", {"mean_ms": pl.lit(7.0)})):
        (path,) = (small / table).iterdir()
        pl.read_parquet(path).with_columns(**change).write_parquet(path)
    stored = tp.load(small)
    messages = stored.table("advice")["message"].to_list()
    assert "stale" not in messages
    assert any("Map" in message for message in messages)
    assert stored.table("step_summary")["mean_ms"].to_list() == [7]


@pytest.mark.parametrize(
    "change",
    [{"choice": 3}, {"editions": []}, {"editions": {}}, {"packs": {"../x": 1}}, {"removing": [None]}, {"job": ...}],
)
def test_a_damaged_manifest_is_named(tfprof, mixed, tmp_path, change):
    fields = json.loads((mixed / "lake/tfprof-dataset.json").read_text()) | change
    (tmp_path / "tfprof-dataset.json").write_text(json.dumps({k: v for k, v in fields.items() if v is not ...}))
    (tmp_path / "profiles").symlink_to(mixed / "lake/profiles")
    result = tfprof("summary", tmp_path)
    assert (result.code, "its tfprof-dataset.json" in result.err) == (1, True)


@pytest.mark.parametrize("statement", ["drop table labels", "drop table op_metrics", "alter table steps drop name"])
def test_a_duckdb_file_that_was_tampered_with_gives_a_message(tfprof, tmp_path, statement):
    path = released(tmp_path) / "runs.duckdb"
    with duckdb.connect(path) as connection:
        connection.execute(statement).complete()
    before = path.read_bytes()
    for command in (("summary", path), ("export", capture(tmp_path / "logs", "a", 1), "-o", path)):
        assert tfprof(*command).code == 1
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "tables",
    [format_1.SUMMARIES, [name for name in TABLES if name in format_1.COLUMNS and not name.startswith("event")]],
    ids=["summaries", "tables"],
)
def test_a_list_of_tables_that_served_the_release_still_serves_its_commands(tfprof, tmp_path, tables):
    assert tfprof("export", DATA / "jax-train", "-o", tmp_path / "lake", "--tables", ",".join(tables)).code == 0
    for command in ("summary", "advise", "input"):
        assert tfprof(command, tmp_path / "lake").code == 0
