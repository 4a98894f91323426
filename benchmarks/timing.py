"""Wall time and peak memory of whole commands, cold: each run gets a fresh folder, TMPDIR and copy of its input."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TFPROF = str(Path(sys.executable).with_name("tfprof"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak resident size of the largest process.

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(command: Sequence[str | Path], folder: Path) -> Cost:
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "output").open("w+") as output:
        began = time.perf_counter()
        environment = os.environ | {"TMPDIR": scratch, "XDG_CACHE_HOME": scratch}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(output.read()[-300:])
    return Cost(seconds, usage.ru_maxrss / 1000)


def measure_on_copy(command: Sequence[str], profile: Path) -> Cost:
    """`{}` in the command stands for the copy. Peers cache beside their input."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(profile, Path(folder, "host.xplane.pb"))
        return measure([word.replace("{}", str(copy)) for word in command], Path(folder))


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))
