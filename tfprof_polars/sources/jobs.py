"""Which of a folder's traces are the ranks of one job, and so the hosts of one run."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tfprof_polars.ingest.readers import Rank


def find_jobs(ranks: Mapping[str, Rank]) -> Iterator[list[str]]:
    """From the rank of each file name, in natural order, the groups of two files or more.

    Where a rank comes twice, the folder holds several jobs or several captures of one. Then names must agree in all
    but their digits, and the k-th file of each rank belongs to the k-th capture.
    """
    is_one_capture = len(set(ranks.values())) == len(ranks)
    captures: defaultdict[object, list[str]] = defaultdict(list)
    counts: defaultdict[object, int] = defaultdict(int)
    for name, rank in ranks.items():
        job = rank.world_size, "" if is_one_capture else re.sub(r"\d+", "0", name)
        counts[job, rank] += 1
        captures[job, counts[job, rank]].append(name)
    return (names for names in captures.values() if len(names) > 1)
