"""How often `tfprof diff --fail-above 5` fails on simulated captures of 30 steps. Seeded."""

import numpy as np
import polars as pl

from tfprof_polars.analyses.statistics import contrast

STEPS, TRIALS, THRESHOLD_PERCENT = 30, 1000, 5
random = np.random.default_rng(0)


def independent(deviation: float) -> np.ndarray:
    return 1 + random.normal(0, deviation, STEPS)


def walking(stride: float) -> np.ndarray:
    return np.exp(np.cumsum(random.normal(0, stride, STEPS)) + random.normal(0, 0.08, STEPS))


def drifting(deviation: float, correlation: float) -> np.ndarray:
    """An AR(1) drift, 5% log-normal noise, and a stall in a tenth of the steps."""
    drift = [random.normal(0, deviation)]
    for _ in range(STEPS - 1):
        drift.append(correlation * drift[-1] + random.normal(0, deviation * (1 - correlation**2) ** 0.5))
    stalls = (random.random(STEPS) < 0.1) * random.exponential(0.2, STEPS)
    return np.exp(np.array(drift) + random.normal(0, 0.05, STEPS)) * (1 + stalls)


CASES = {
    "no change; random walk of 1% a step, 8% log-normal noise": (1, lambda: walking(0.01)),
    "no change; 5% drift with correlation 0.9, stalls": (1, lambda: drifting(0.05, 0.9)),
    "no change; 15% drift with correlation 0.6, stalls": (1, lambda: drifting(0.15, 0.6)),
    "no change; 10% drift with correlation 0.8, stalls": (1, lambda: drifting(0.1, 0.8)),
    "no change; 10% drift with correlation 0.9, stalls": (1, lambda: drifting(0.1, 0.9)),
    "10% slower; 5% independent noise": (1.1, lambda: independent(0.05)),
}


def side(times: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"key": "step", "run": "run", "place": range(STEPS), "ms": times})


for case, (slowdown, draw) in CASES.items():
    lows = [contrast(side(draw()), side(slowdown * draw()))["low_percent"][0] for _ in range(TRIALS)]
    print(f"{np.mean(np.array(lows) > THRESHOLD_PERCENT):6.1%}  {case}", flush=True)
