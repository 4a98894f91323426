"""One file for each framework: what its host events mean, and the remedies that fit it."""

from functools import cache

from tfprof_polars.ingest.frameworks.base import Framework
from tfprof_polars.model.discovery import discover


@cache
def frameworks() -> list[Framework]:
    """The highest precedence first."""
    return sorted(discover(__name__, "FRAMEWORK"), key=lambda framework: -framework.precedence)


def remedy(topic: str, framework: str | None) -> str:
    """That of the framework of this name, else the general one."""
    return next(one.remedies[topic] for one in frameworks() if topic in one.remedies and one.name in (framework, None))
