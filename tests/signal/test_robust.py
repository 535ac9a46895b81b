import numpy as np
import pytest

from pyshm.signal.robust import robust_deviation, weighted_median


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_few_wild_or_missing_values_leave_the_deviation_as_it_was(share):
    residuals = np.random.default_rng(0).normal(0, [1, 3, 1], (4000, 3))
    residuals[:20], residuals[20:1000, 1], residuals[:, 2] = 1e6, np.inf, np.nan
    np.testing.assert_allclose(robust_deviation(residuals, share), [1, 3, np.nan], rtol=0.05)


def test_the_weighted_median_follows_the_weight():
    values = np.array([9.0, 1, 5])
    assert weighted_median(values, np.ones(3)) == 5
    assert weighted_median(values, np.array([3.0, 1, 1])) == 9
