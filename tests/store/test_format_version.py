"""Released exports must keep opening. A change here needs a new FORMAT_VERSION, and a test that reads the old one."""

import json
from pathlib import Path

from tfprof_polars.model.schema import FORMAT_VERSION


def test_stored_columns_are_those_of_the_format_version(recordings):
    released = json.loads(Path(__file__).with_name(f"format_{FORMAT_VERSION}.json").read_text())
    for table, columns in released.items():
        assert [f"{name} {dtype.base_type()}" for name, dtype in recordings.table(table).schema.items()] == columns
