import numpy as np
import pytest

from tfprof_polars.columns import gathering


@pytest.mark.parametrize("index", [3, -4])
def test_a_gather_checks_its_bounds(index):
    with pytest.raises(IndexError):
        gathering.take(np.arange(3), np.full(5, index, np.int32))
