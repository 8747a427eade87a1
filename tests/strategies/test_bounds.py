"""The box of a Gaussian strategy, and objectives that give it nothing to learn from."""

from functools import partial

import numpy as np
import pytest

from deap_fs import EMNA, UMDA, AMaLGaM, Vector, vectorized

MAKERS = {
    "EMNA": partial(EMNA, mu=25, lambda_=100),
    "EMNA-diagonal": partial(EMNA, mu=25, lambda_=100, covariance="diagonal"),
    "EMNA-full": partial(EMNA, mu=25, lambda_=100, covariance="full", variance_about="old_mean"),
    "AMaLGaM": partial(AMaLGaM, max_restarts=0),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return partial(MAKERS[request.param], seed=1)


@pytest.mark.parametrize(
    ("high", "units", "optimum"),
    [
        ([1e4, 0.01], [1e4, 0.01], [0.3, 0.6]),
        ([1e4, 0.01], [1e4, 0.01], [0.3, 1.0]),
        (1, [1, 1, 1], [0.3, 0.6, 0.9]),
        (None, [1, 1], [0.003, 0.5]),
    ],
)
def test_a_sigma_far_wider_than_the_box_finds_the_optimum(run, make, high, units, optimum):
    bowl = vectorized(lambda points: ((points / units - optimum) ** 2).sum(axis=1))
    best, _ = run(make(np.divide(units, 2), 2500, bounds=(0, high)), bowl, 500)
    np.testing.assert_allclose(best / units, optimum, atol=1e-4)


def test_none_leaves_a_side_open(make):
    assert make([1, 1], 1, bounds=(0, None)).bounds.tolist() == [[0, 0], [np.inf, np.inf]]
    assert make([1, 1], 1, bounds=([None, 0], 2)).bounds.tolist() == [[-np.inf, 0], [2, 2]]


@pytest.mark.filterwarnings("error")
def test_pairs_for_each_dimension_are_pointed_out(make):
    with pytest.warns(UserWarning, match=r"low=\(0, 1\).*bounds=\(\(0, 10\), \(1, 20\)\)") as seen:
        make([0.5, 25], 1, bounds=[(0, 1), (10, 20)])
    assert seen[0].filename == __file__
    assert make([5, 5], 1, bounds=[(0, 1), (10, 20)]).bounds.tolist() == [[0, 1], [10, 20]]
    for pairs in [(0, 1)] * 3, [(0, 9), (-5, 5)]:
        with pytest.raises(ValueError, match=r"zip\(\*pairs\)"):
            make([0] * len(pairs), 1, bounds=pairs)


@pytest.mark.parametrize("failure", [np.nan, np.inf, -np.inf])
def test_a_run_of_failures_has_not_converged(failure):
    for strategy in EMNA([0], 1, 2, 4, seed=0), UMDA(3, 2, 4, margin=0, seed=0):
        while strategy.stop_reason is None:
            population = strategy.generate(Vector)
            for individual in population:
                individual.fitness.values = (failure,)
            strategy.update(population)
        assert strategy.stop_reason == "failed"


def test_amalgam_widens_by_the_fitnesses_own_order(run, make_class):
    # As floats, all of these values are equal, so only the fitnesses show the slope.
    def objective(point):
        return (10**40 + int(1e6 * sum((x - 30) ** 2 for x in point)),)

    best, _ = run(
        AMaLGaM([0, 0], 0.1, max_restarts=0, seed=0), objective, 99, make_class(list, [-1])
    )
    np.testing.assert_allclose(best, 30, atol=0.01)
