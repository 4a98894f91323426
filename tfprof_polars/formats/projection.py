"""Which of an event's stats to keep, and in what form.

Most of what an event says, it says in common with many others. Events that agree in line group, name and *shared*
stats are of one *kind*, so that text is handled once per kind. An event's *own* stats are numbers that vary.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfprof_polars.arrays import Array, Indices, unset

OCCURRENCES = "num_occurrences"  # XEvent.num_occurrences, delivered like an own stat.


class Sparse(NamedTuple):
    """A number that only some events have. The events ascend."""

    events: Indices
    values: Array

    @classmethod
    def joined(cls, parts: Sequence["Sparse"]) -> "Sparse":
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else cls(unset(0), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Projection:
    line_groups: Array  # For each line. Lines of one group lie in one plane.
    shared: Sequence[frozenset[str]]  # For each plane.
    own: Mapping[str, str]  # From a stat's name to the name under which it is delivered.
    real: frozenset[str]  # The own stats that are delivered as doubles; the others count only if they are integers.
