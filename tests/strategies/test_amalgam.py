import numpy as np
import pytest
from deap import algorithms, benchmarks
from scipy.optimize import rosen
from scipy.stats import ortho_group

from deap_fs import AMaLGaM, vectorized

AXES = ortho_group.rvs(10, random_state=1) * np.logspace(0, 3, 10)
FUNCTIONS = {
    "sphere": lambda x: (x**2).sum(axis=1),
    "ellipsoid": lambda x: ((x @ AXES) ** 2).sum(axis=1),
    "rosenbrock": lambda x: rosen(x.T),
}
sphere = vectorized(FUNCTIONS["sphere"])


def solved(state):
    return state.halloffame[0].fitness.values[0] <= 1e-8


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("seed", [100, 101, 102])
def test_defaults_solve_the_standard_functions(run, name, seed):
    strategy, objective = AMaLGaM([5] * 10, 1, seed=seed), vectorized(FUNCTIONS[name])
    _, logbook = run(strategy, objective, None, max_evals=200_000, callback=solved)
    assert logbook.stop_reason == "callback"


@pytest.mark.parametrize("covariance", ["isotropic", "diagonal", "full"])
def test_it_solves_the_sphere_on_which_emna_collapses(run, covariance):
    strategy = AMaLGaM([10] * 5, 1, covariance=covariance, seed=0)
    assert run(strategy, sphere, 300, callback=solved)[1].stop_reason == "callback"


@pytest.mark.parametrize(
    ("dim", "covariance", "expected"),
    [
        (10, None, ("full", 111, 38)),
        (16, "diagonal", ("diagonal", 40, 14)),
        (400, None, ("diagonal", 200, 70)),
    ],
)
def test_default_sizes(dim, covariance, expected):
    strategy = AMaLGaM([0] * dim, 1, covariance=covariance)
    assert (strategy.covariance, strategy.lambda_, strategy.mu) == expected


def test_multiplier_elite_and_shift_worked_by_hand(evaluated):
    strategy = AMaLGaM([0], 1, lambda_=6, seed=0)
    strategy.update(evaluated([[1], [3]], [9, 8]))  # mean 2, variance 1
    strategy.update(evaluated([[3], [3.001]], [8, 7]))  # better, just over one sigma away
    assert strategy.multiplier == pytest.approx(1 / 0.9)
    assert strategy.sigma**2 == pytest.approx(0.0005**2 / 0.9)
    elite, shifted, *rest = np.ravel(strategy.generate(list))
    assert elite == 3.001
    assert shifted == pytest.approx(3 + 2 / 0.9, abs=0.01)
    assert rest == pytest.approx([3] * 4, abs=0.01)

    no_better = evaluated([[4], [6]], [7, 8])
    for _ in range(1 + 25):  # one to return to 1, then the patience of 25 + D, less one
        strategy.update(no_better)
    assert (strategy.multiplier, strategy.centroid[0]) == (pytest.approx(1), 5)
    strategy.update(no_better)
    assert strategy.multiplier == pytest.approx(0.9)
    assert strategy.centroid == [4]
    strategy.update(evaluated([[4.1], [4]], [6, 7]))  # better, but near
    assert strategy.multiplier == 1


def test_restarts_double_the_population_and_then_it_stops(run):
    strategy = AMaLGaM([3, 3], 1, lambda_=20, max_restarts=2, seed=0)
    _, logbook = run(strategy, sphere, 2000)
    assert list(dict.fromkeys(logbook.select("nevals"))) == [20, 40, 80]
    assert (strategy.restarts, strategy.mu, logbook.stop_reason) == (2, 28, "converged")
    np.testing.assert_allclose(strategy.centroid, 0, atol=1e-9)


def test_restarts_escape_local_minima_and_stay_in_the_box(run):
    def rastrigin(point):
        assert 0 <= point[0] <= 6
        assert point[1] >= -6
        return benchmarks.rastrigin([point[0] - 1, point[1]])

    strategy = AMaLGaM([5, 0], 0.05, bounds=([0, -6], [6, np.inf]), seed=0)
    first_run, _ = run(strategy, rastrigin, 999, callback=lambda _: strategy.restarts)
    assert strategy.sigma == pytest.approx(0.05)
    later, _ = run(strategy, rastrigin, 999, callback=lambda _: strategy.restarts > 2)
    assert later.fitness.values[0] < first_run.fitness.values[0] - 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [1.0, np.nan, np.inf])
def test_an_objective_without_information_ends_the_run(evaluated, value):
    strategy = AMaLGaM([0, 0], 1, lambda_=6, max_restarts=0, seed=0)
    for _ in range(300):
        strategy.update(evaluated(strategy.generate(list), [value] * 6))
    assert strategy.stop_reason == ("converged" if value == 1 else "failed")


@pytest.mark.filterwarnings("error")
def test_an_endless_slope_diverges_without_overflow(run):
    strategy = AMaLGaM([0, 0], 1, seed=0)
    run(strategy, lambda x: (x[0],), 300, loop=algorithms.eaGenerateUpdate)
    assert strategy.stop_reason == "diverged"
    assert np.isfinite(strategy.generate(list)).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("lambda_", 5), ("max_restarts", -1), ("sigma", 0), ("centroid", 3), ("covariance", "x")],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        AMaLGaM(**{"centroid": [0, 0], "sigma": 1, name: value})
