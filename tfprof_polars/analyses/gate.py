"""Whether a comparison passes its limit, and what speaks against trusting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from tfprof_polars.analyses.comparison import Comparison, why_unjudged
from tfprof_polars.engine.sides import Sides, describe_runs, mixed_up

_SAME_RUNS = "BASE holds no other run than NEW, so it is compared with itself"


class Result(Enum):
    PASSED = "passed"
    FAILED = "failed"
    UNJUDGED = "not judged"


@dataclass(frozen=True)
class Gate:
    base_runs: str
    new_runs: str
    warnings: Sequence[str] = ()
    limit_percent: float | None = None
    result: Result | None = None  # None without a limit.
    reason: str = ""


def judge(comparison: Comparison, sides: Sides, base: Sequence[str], new: str, limit_percent: float | None) -> Gate:
    """`base` and `new` are the sources as the user gave them."""
    warnings = [f"{_SAME_RUNS}."] * sides.is_self_comparison
    if strays := mixed_up(base, new):
        warnings.append(
            f"BASE includes {', '.join(strays)}, from beside NEW. NEW is only the last argument, so if a shell "
            "expanded a pattern for it, put that pattern in quotes."
        )
    runs = describe_runs(sides.base, base), describe_runs(sides.new, [new])
    if limit_percent is None:
        return Gate(*runs, warnings)
    return Gate(*runs, warnings, limit_percent, *_result(comparison, sides, limit_percent))


def _result(comparison: Comparison, sides: Sides, limit_percent: float) -> tuple[Result, str]:
    if sides.new.unread:
        return Result.UNJUDGED, "the newest run failed when it was exported, so NEW is an older one"
    if sides.is_self_comparison:
        return Result.UNJUDGED, _SAME_RUNS
    if (exceeds := comparison.exceeds(limit_percent)) is None:
        return Result.UNJUDGED, why_unjudged(comparison)
    if exceeds:
        return Result.FAILED, f"steps are more than {limit_percent:g}% slower"
    return Result.PASSED, f"steps are not surely more than {limit_percent:g}% slower"
