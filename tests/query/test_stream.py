import os
import subprocess
import sys

from builder import DATA

PROGRAM = """
import sys
import tfprof_polars as tp

profiles = tp.load(sys.argv[1])
for table in ("ops", "events", "event_stats", "wall_time"):
    profiles.sql(f"select count(columns(*)) from {table}")
"""


def test_no_python_object_is_freed_without_the_gil_while_duckdb_reads_a_stream():
    """Python's debugging allocator aborts on that. The usual one crashes only now and then."""
    command = [sys.executable, "-c", PROGRAM, DATA / "jax-train"]
    done = subprocess.run(command, env=os.environ | {"PYTHONMALLOC": "debug"}, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
