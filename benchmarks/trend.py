"""How well `tfprof trend` finds changes in simulated series of 60 runs, with 2% noise and bad nights. Seeded."""

import numpy as np

from tfprof_polars.analyses.change_points import find_levels

RUNS, TRIALS, NOISE, BAD_NIGHTS = 60, 2000, 0.02, 0.05
random = np.random.default_rng(0)


def series(place: int = RUNS, factor: float = 1) -> np.ndarray:
    """One night in twenty is slower by 10 to 60%."""
    bad = (random.random(RUNS) < BAD_NIGHTS) * random.uniform(0.1, 0.6, RUNS)
    return 100 * np.exp(random.normal(0, NOISE, RUNS)) * (1 + bad) * np.where(np.arange(RUNS) < place, 1, factor)


def is_placed(factor: float) -> bool:
    place = random.integers(5, RUNS - 5)
    return any(abs(change.place - place) <= 1 for change in find_levels(series(place, factor)).changes)


print(f"{np.mean([bool(find_levels(series()).changes) for _ in range(TRIALS)]):6.1%}  no change, but one is reported")
for percent in (4, 8, 16):
    rate = np.mean([is_placed(1 + percent / 100) for _ in range(TRIALS)])
    print(f"{rate:6.1%}  a change of {percent}% is placed within one run")
