import numpy as np
import pytest
from deap import benchmarks
from matplotlib import pyplot

from deap_fs import EMNA, UMDA, AMaLGaM, Vector, vectorized
from deap_fs.plots import strategy_samples


def test_it_draws_the_run_that_the_untouched_strategy_then_makes():
    strategy = EMNA([4, 3], 1, 10, 40, covariance="full", seed=0)
    _, given = pyplot.subplots()
    ax = strategy_samples(strategy, benchmarks.sphere, 3, contours=False, ax=given)
    assert ax is given
    [dots], (*ellipses, path) = ax.collections, ax.lines
    samples = np.split(np.asarray(dots.get_offsets()), 3)
    for drawn, ellipse, centroid in zip(samples, ellipses, path.get_xydata(), strict=True):
        np.testing.assert_array_equal(centroid, strategy.centroid)
        offsets = ellipse.get_xydata() - centroid
        np.testing.assert_allclose((offsets @ np.linalg.inv(strategy.C) * offsets).sum(axis=1), 4)
        population = strategy.generate(Vector)
        np.testing.assert_array_equal(drawn, population)
        for individual in population:
            individual.fitness.values = benchmarks.sphere(individual)
        strategy.update(population)


def test_contours_stay_inside_the_bounds():
    def roots(points):
        assert (points >= 0).all()
        return np.sqrt(points).sum(axis=1)

    ax = strategy_samples(AMaLGaM([1, 1], 1, bounds=(0, 5), seed=0), vectorized(roots), 3)
    assert len(ax.collections[1].levels) == 9
    ax.figure.canvas.draw()


def test_an_objective_that_is_never_a_number_has_no_contours():
    ax = strategy_samples(EMNA([0, 0], 1, 2, 4, seed=0), lambda _: (np.nan,), 1)
    assert len(ax.collections) == 1


def test_what_cannot_be_drawn_is_refused():
    finished = EMNA([0, 0], 1, 2, 4)
    finished.stop_reason = "converged"
    for strategy, ngen, message in [
        (EMNA([0] * 3, 1, 2, 4), 1, "2 coordinates"),
        (UMDA(2, 2, 4), 1, "EMNA or AMaLGaM"),
        (finished, 1, "already converged"),
        (EMNA([0, 0], 1, 2, 4), 0, "ngen"),
    ]:
        with pytest.raises(ValueError, match=message):
            strategy_samples(strategy, benchmarks.sphere, ngen)


def test_the_axes_are_named_without_formulas():
    with pyplot.rc_context({"text.parse_math": False}):
        ax = strategy_samples(EMNA([0, 0], 1, 2, 4, seed=0), benchmarks.sphere, 1, contours=False)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x[0]", "x[1]")
