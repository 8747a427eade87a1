"""A sigma for each variable."""

from functools import partial

import numpy as np
import pytest

from deap_fs import EMNA, AMaLGaM

UNITS = np.array([2.0**-20, 1.0, 2.0**30])


@pytest.mark.parametrize("make", [partial(EMNA, mu=10), AMaLGaM])
@pytest.mark.parametrize("covariance", ["isotropic", "diagonal", "full"])
def test_it_gives_the_run_of_rescaled_variables(run, make, covariance):
    def samples(units, sigma):
        bounds = 0.5 * units, 9 * units
        strategy = make(2 * units, sigma, covariance=covariance, bounds=bounds, seed=0)
        run(strategy, lambda x: (np.square(x / units).sum(),), 8)
        return np.array(strategy.generate(list)) / units

    np.testing.assert_allclose(samples(UNITS, list(UNITS)), samples(np.ones(3), 1.0))
