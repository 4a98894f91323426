"""How an edition's stored rows become today's tables."""

import re

import duckdb
import pytest

from tfprof_polars.model.exports import EXPORTABLE, RULES_VERSION
from tfprof_polars.query import catalog
from tfprof_polars.query.editions import Edition, no_rows, types_of
from tfprof_polars.query.upgrades import Upgrade

STORED = {
    "profiles": "select 'p' as profile_id, 'r' as run, 'h' as host",
    "steps": "select 'p' as profile_id, 'r' as run, 'h' as host, 'train 3' as name, 2e9::bigint as duration_ps, "
    "true as is_complete, 'marker' as source",
    "step_summary": "select 'p' as profile_id, 7::double as mean_ms",
    "function_calls": "select 'p' as profile_id, 'f' as name, 'call' as kind",
    "function_summary": "select 'p' as profile_id, 'stale' as name",
    "memory_peaks": "select 'p' as profile_id, 'gpu' as allocator, 95::double as peak_percent, 1 as capacity_bytes",
    "advice": "select 'p' as profile_id, 'stale' as checker",
}


def upgrade(tables, without=(), version=RULES_VERSION):
    columns = {name: [one for one in types_of(name) if f"{name}.{one}" not in without] for name in tables}
    return Upgrade(Edition(version, columns), EXPORTABLE)


def answer(upgraded, name, columns):
    select = upgraded.select(name, lambda table: f"({no_rows(table)}) union all by name ({STORED[table]})")
    with duckdb.connect() as connection:
        return connection.sql(f"select {columns} from ({select})").fetchall()


@pytest.fixture
def derive(monkeypatch):
    derivations = {}
    monkeypatch.setattr(catalog, "derivations", lambda: derivations)
    return lambda table, select: derivations.update({table: catalog._parse_select(select)})


def test_what_cannot_be_derived_is_null_or_empty_and_is_named(derive):
    upgraded = upgrade(["steps"], ["steps.source"])
    assert answer(upgraded, "steps", "name, source") == [("train 3", None)]
    assert answer(upgraded, "ops", "name") == []
    assert {"steps.source", "ops", "op_metrics"} <= set(upgraded.unknown())
    assert "step_summary" not in upgraded.unknown()


def test_a_derivation_fills_only_the_columns_that_are_lacking(derive):
    derive("steps", "SELECT *, 'x' AS derived_source, 'y' AS derived_name FROM stored")
    upgraded = upgrade(["steps"], ["steps.source"])
    assert answer(upgraded, "steps", "name, source") == [("train 3", "x")]
    assert "steps.source" not in upgraded.unknown()


@pytest.mark.parametrize(
    ("tables", "mark", "source"), [(["profiles"], "", "h"), ([], "", None), ([], "  -- Optional.\n", "none")]
)
def test_a_derivation_needs_its_tables_unless_they_are_optional(derive, tables, mark, source):
    joined = f"FROM stored LEFT JOIN profiles{mark} USING (profile_id)"
    derive("steps", f"SELECT stored.*, coalesce(profiles.host, 'none') AS derived_source {joined}")
    assert answer(upgrade(["steps", *tables], ["steps.source"]), "steps", "source") == [(source,)]


def test_a_whole_table_is_derived(derive):
    derive("labels", "SELECT *, 'step' AS key, name AS value FROM steps")
    assert answer(upgrade(["steps"]), "labels", "key, value") == [("step", "train 3")]


def test_an_aggregation_keeps_its_stored_columns_and_gains_the_others_from_its_table():
    without = ["step_summary.max_ms"]
    assert answer(upgrade(["steps", "step_summary"], without, 1), "step_summary", "mean_ms, max_ms") == [(7, 2)]
    assert answer(upgrade(["step_summary"], without, 1), "step_summary", "mean_ms, max_ms") == [(7, None)]


@pytest.mark.parametrize(
    ("tables", "without", "version", "name"),
    [
        (["function_calls"], [], RULES_VERSION, "stale"),
        (["function_calls"], [], RULES_VERSION - 1, "f"),
        ([], [], RULES_VERSION - 1, "stale"),
        (["function_calls"], ["function_calls.kind"], RULES_VERSION - 1, "stale"),
    ],
)
def test_a_summary_is_made_again_if_older_rules_made_it_and_all_it_reads_is_known(tables, without, version, name):
    assert answer(upgrade([*tables, "function_summary"], without, version), "function_summary", "name") == [(name,)]


def test_a_checker_without_its_tables_is_skipped_and_with_none_left_the_stored_advice_stands():
    assert answer(upgrade(["profiles", "memory_peaks", "advice"], [], 1), "advice", "checker") == [("memory",)]
    assert answer(upgrade(["profiles", "advice"], [], 1), "advice", "checker") == [("stale",)]


def test_an_edition_is_outdated_by_older_rules_a_lacking_column_or_a_lacking_table():
    assert not upgrade(["steps"]).edition.is_outdated(["steps"])
    assert upgrade(["steps"], version=RULES_VERSION - 1).edition.is_outdated(["steps"])
    assert upgrade(["steps"], ["steps.source"]).edition.is_outdated(["steps"])
    assert upgrade(["steps"]).edition.is_outdated(["steps", "ops"])


def test_no_view_names_a_subquery_after_a_table_or_view():
    """It would seem to read that one, and so fail on an export that left it out."""
    for name, view in {**catalog.views(), **catalog.derivations()}.items():
        assert set(re.findall(r"(\w+) AS (?:NOT )?(?:MATERIALIZED )?\(", view.select)).isdisjoint(view.reads), name
