"""How often `tfprof diff --fail-above 5` fails on simulated captures of 30 steps. Seeded."""

import numpy as np
import polars as pl

from tfprof_polars.analyses.comparison import Comparison
from tfprof_polars.analyses.statistics import contrast, spread_stalls

STEPS, TRIALS, THRESHOLD_PERCENT = 30, 1000, 5
random = np.random.default_rng(0)


def independent(deviation: float) -> np.ndarray:
    return 1 + random.normal(0, deviation, STEPS)


def walking(stride: float) -> np.ndarray:
    return np.exp(np.cumsum(random.normal(0, stride, STEPS)) + random.normal(0, 0.08, STEPS))


def drifting(deviation: float, correlation: float) -> np.ndarray:
    """An AR(1) drift, 5% log-normal noise, and a hiccup in a tenth of the steps."""
    drift = [random.normal(0, deviation)]
    for _ in range(STEPS - 1):
        drift.append(correlation * drift[-1] + random.normal(0, deviation * (1 - correlation**2) ** 0.5))
    hiccups = (random.random(STEPS) < 0.1) * random.exponential(0.2, STEPS)
    return np.exp(np.array(drift) + random.normal(0, 0.05, STEPS)) * (1 + hiccups)


def saving(times: np.ndarray, interval: int, steps_lost: float) -> np.ndarray:
    """A checkpoint that costs about so many steps' time. The capture starts anywhere between two."""
    is_saving = np.arange(STEPS) % interval == random.integers(interval)
    return times + is_saving * steps_lost * np.exp(random.normal(0, 0.1, STEPS))


def steady() -> np.ndarray:
    return independent(0.05)


UNCHANGED = {
    "random walk of 1% a step, 8% log-normal noise": lambda: walking(0.01),
    "5% drift with correlation 0.9, hiccups": lambda: drifting(0.05, 0.9),
    "15% drift with correlation 0.6, hiccups": lambda: drifting(0.15, 0.6),
    "10% drift with correlation 0.8, hiccups": lambda: drifting(0.1, 0.8),
    "10% drift with correlation 0.9, hiccups": lambda: drifting(0.1, 0.9),
    "a checkpoint of 3 steps' time in every 10th": lambda: saving(steady(), 10, 3),
    "a checkpoint of 3 steps' time in every 12th": lambda: saving(steady(), 12, 3),
    "a checkpoint of 3 steps' time in every 5th, hiccups": lambda: saving(drifting(0, 0), 5, 3),
}
CASES = {f"no change; {case}": (draw, draw) for case, draw in UNCHANGED.items()} | {
    "10% slower in every step": (steady, lambda: 1.1 * steady()),
    "20% slower, all of it in every 3rd step": (steady, lambda: saving(steady(), 3, 0.6)),
    "20% slower, all of it in every 5th step, hiccups": (lambda: drifting(0, 0), lambda: saving(drifting(0, 0), 5, 1)),
    "20% slower, all of it in every 10th step": (steady, lambda: saving(steady(), 10, 2)),
    "20% slower, all of it in every 15th step": (steady, lambda: saving(steady(), 15, 3)),
    "80% slower, all of it in every 15th step": (steady, lambda: saving(steady(), 15, 12)),
}


def side(times: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"key": "step", "run": "run", "place": range(STEPS), "ms": times})


def exceeds(base: np.ndarray, new: np.ndarray) -> bool | None:
    step = contrast(*spread_stalls([side(base), side(new)]))
    step = step.with_columns(mean_change_percent=100 * (new.mean() / base.mean() - 1))
    return Comparison(step, pl.DataFrame(), pl.DataFrame(), (), True).exceeds(THRESHOLD_PERCENT)


print(" fails  unjudged")
for case, (base, new) in CASES.items():
    results = [exceeds(base(), new()) for _ in range(TRIALS)]
    print(f"{results.count(True) / TRIALS:6.1%}  {results.count(None) / TRIALS:8.1%}  {case}", flush=True)
