"""Time the export of many copies of one profile, its repetition, and a query on the result."""

import argparse
import shutil
import tempfile
from pathlib import Path

from timing import TFPROF, measure

QUERY = "select run, mean_ms from step_summary order by run"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("profile", type=Path)
parser.add_argument("--copies", type=int, nargs="+", default=[50, 500])
arguments = parser.parse_args()
for copies in arguments.copies:
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies):
            run = Path(folder, f"logs/run{copy}/plugins/profile/2026_01_01_00_00_00")
            run.mkdir(parents=True)
            shutil.copy(arguments.profile, run / "host.xplane.pb")
        export = [TFPROF, "export", "logs", "-o", "lake"]
        first = measure(export, Path(folder))
        print(f"{copies} profiles: export {first} ({copies / first.seconds:.1f} a second)")
        print(f"  again, unchanged: {measure(export, Path(folder))}")
        print(f"  step time by run: {measure([TFPROF, 'sql', 'lake', '-c', QUERY], Path(folder))}", flush=True)
