"""One file for each framework: what its host events mean, and the remedies that fit it."""

from functools import cache

from tfprof_polars.ingest.frameworks.base import Framework
from tfprof_polars.model.discovery import discover


@cache
def frameworks() -> list[Framework]:
    """The highest precedence first."""
    return sorted(discover(__name__, "FRAMEWORK"), key=lambda framework: -framework.precedence)
