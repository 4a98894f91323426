"""Time the four aggregations that exist twice, on a profile's ops repeated to 10 million rows."""

import argparse
import statistics
import timeit
from functools import partial

import polars as pl

import tfprof_polars as tp
from tfprof_polars.query import catalog
from tfprof_polars.query.connection import connect

INPUTS = {"op_metrics": "ops", "device_utilization": "ops", "step_summary": "steps", "node_type_summary": "ops"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("profile")
parser.add_argument("--rows", type=int, default=10_000_000)
arguments = parser.parse_args()
profiles = tp.load(arguments.profile)
tables = {name: profiles.table(name) for name in ("profiles", "node_records", "ops", "steps")}
period = {"start_ps": tables["profiles"]["duration_ps"][0], "step_id": tables["steps"].height}
copies = -(-arguments.rows // tables["ops"].height)
for name in ("ops", "steps"):
    shifted = (
        tables[name].with_columns(pl.col(key) + copy * by for key, by in period.items()) for copy in range(copies)
    )
    tables[name] = pl.concat(shifted).head(arguments.rows).rechunk()

connection = connect()
for needed in catalog.in_creation_order(INPUTS):
    if needed in tables:
        connection.register("rows", tables[needed])
        connection.execute(f"CREATE TABLE {needed} AS FROM rows").complete()
    else:
        connection.execute(f"CREATE VIEW {needed} AS {catalog.views()[needed].select}").complete()


def in_polars(name: str) -> object:
    return getattr(tp.metrics, name)(tables[INPUTS[name]].lazy()).collect()


def in_duckdb(name: str) -> object:
    return connection.table(name).fetchall()


for aggregation, source in INPUTS.items():
    seconds = [
        statistics.median(timeit.repeat(partial(run, aggregation), number=1, repeat=3))
        for run in (in_polars, in_duckdb)
    ]
    print(
        f"{aggregation}, {tables[source].height:,} rows: Polars {seconds[0]:.2f} s, DuckDB {seconds[1]:.2f} s",
        flush=True,
    )
