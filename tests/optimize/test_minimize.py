"""`minimize`, with its own strategy and with others."""

import pickle
import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from deap import benchmarks, cma, creator
from scipy.linalg import lapack
from scipy.optimize import Bounds, OptimizeResult, lsq_linear, rosen
from scipy.stats import ortho_group
from threadpoolctl import threadpool_info, threadpool_limits

from deap_fs import EMNA, AMaLGaM, minimize, vectorized
from deap_fs.storage import StorageError

STRATEGIES = {
    "default": None,
    "cma": cma.Strategy,
    "one plus lambda": partial(cma.StrategyOnePlusLambda, lambda_=4),
    "active": partial(cma.StrategyActiveOnePlusLambda, steps=[0, 0], lambda_=4),
    "emna": partial(EMNA, lambda_=30, variance_about="old_mean"),
    "amalgam": partial(AMaLGaM, lambda_=20),
}


@pytest.fixture(params=STRATEGIES)
def solve(request):
    return partial(minimize, strategy=STRATEGIES[request.param], seed=0, max_evals=2500)


def sphere(x):
    return x @ x


def recorded(f):
    points = []
    return lambda x: points.append(x.copy()) or f(x), points


def plain(result):
    return {**result, "x": result.x.tolist()}


class Scripted:
    """Samples the same points again and again."""

    def __init__(self, points, error=None):
        self.points, self.error = points, error

    def generate(self, ind_init):
        return list(map(ind_init, self.points))

    def update(self, population):
        if self.error:
            raise self.error


def test_the_result_is_the_best_point_that_was_evaluated(solve):
    f, points = recorded(sphere)
    classes = set(vars(creator))
    result = solve(f, [3, -2], 1, target=1e-8)
    assert isinstance(result, OptimizeResult)
    assert (result.success, result.status, result.nfev) == (True, 0, len(points))
    assert result.fun == min(map(sphere, points)) == sphere(result.x) <= 1e-8
    assert {type(result.x), *map(type, points)} == {np.ndarray}
    assert points[0].tolist() == [3, -2]
    assert set(vars(creator)) == classes


@pytest.mark.parametrize("max_evals", [1, 2, 101])
def test_the_budget_is_spent_exactly(solve, max_evals):
    f, points = recorded(rosen)
    result = solve(f, [3, -2], 1, max_evals=max_evals, target=-1)
    assert (len(points), result.nfev) == (max_evals, max_evals)
    assert (result.success, result.status) == (False, 1)


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ([(1, 4), (None, -1)], [1, -1]),
        (Bounds([1, -np.inf], [4, -1]), [1, -1]),
        (np.array([[3, 3], [-2, 0.01]]), [3, 0]),
        (Bounds(-2, 3), [0, 0]),
    ],
)
def test_no_point_lies_outside_the_bounds(solve, bounds, expected):
    f, points = recorded(sphere)
    result = solve(f, [3, -2], 1, bounds=bounds, max_evals=600)
    pairs = np.c_[bounds.lb, bounds.ub] if isinstance(bounds, Bounds) else np.array(bounds, float)
    assert not ((points < pairs[:, 0]) | (points > pairs[:, 1])).any()
    assert result.x == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("strategy", [None, cma.Strategy])
def test_sigma_may_be_far_wider_than_the_bounds(strategy):
    options = {"bounds": [(-0.01, 3)] * 2, "strategy": strategy, "max_restarts": 0, "seed": 0}
    assert minimize(sphere, [2, 2], 1e9, target=1e-10, **options).success


def test_bounded_least_squares_agree_with_scipy():
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(12, 6)), rng.normal(size=12) * 3
    expected = lsq_linear(A, b, (-0.5, 0.5), method="bvls")
    assert 0 < np.count_nonzero(expected.active_mask) < 6
    options = {"bounds": [(-0.5, 0.5)] * 6, "max_restarts": 0, "seed": 0}
    result = minimize(lambda x: sphere(A @ x - b), [0] * 6, 0.3, **options)
    assert result.x == pytest.approx(expected.x, abs=1e-5)
    assert (result.success, result.status, result.restarts) == (True, 2, 0)


def test_other_strategies_are_mirrored_at_the_bounds():
    f, points = recorded(sphere)
    strategy = Scripted([[1.25, -3], [-0.25, 3], [2.25, 0], [-1.25, 1]])
    minimize(f, [0, 0], 1, bounds=[(0, 1), (0, None)], strategy=strategy, max_evals=5)
    np.testing.assert_array_equal(points[1:], [[0.75, 3], [0.25, 3], [0.25, 0], [0.75, 1]])


def test_each_variable_may_have_its_own_sigma(solve):
    units = np.array([1e-9, 1e9])
    result = solve(lambda x: sphere(x / units - 1), [0, 0], units, target=1e-8)
    assert result.x == pytest.approx(units, rel=1e-4)


def test_nan_and_infinity_are_avoided(solve):
    def f(x):
        return np.nan if x[0] < 0.5 else np.inf if x[1] < 0.5 else sphere(x - 1)

    assert solve(f, [0, 0], 1, target=1e-6).success


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_function_without_any_finite_value_fails(value):
    result = minimize(lambda x: value, [1, 2], 1, seed=0, max_evals=600)
    assert (result.success, result.x.tolist()) == (False, [1, 2])
    assert result.restarts > 0
    assert "No value was finite" in result.message


@pytest.mark.parametrize(("max_evals", "verdict"), [(20, "No start"), (2000, "A start had")])
def test_the_message_tells_a_success_from_a_failure_when_the_budget_is_spent(max_evals, verdict):
    result = minimize(lambda x: 1 + x @ x, [1, 2], 1, seed=0, max_evals=max_evals)
    assert result.message == f"All of max_evals was spent. {verdict} converged."
    assert result.success == (max_evals == 2000)


@pytest.mark.parametrize("f", [np.sum, lambda x: 1e308 * np.tanh(x[0]), lambda x: 7])
def test_slopes_huge_values_and_plateaus_give_finite_points_only(f):
    f, points = recorded(f)
    assert np.isfinite(minimize(f, [0, 0], 1, seed=0, max_evals=2000).fun)
    assert np.isfinite(points).all()


def test_a_rotated_quadratic_is_solved_by_the_fit():
    axes = ortho_group.rvs(8, random_state=0) * np.logspace(0, 3, 8)
    # CMA-ES needs about 3,000 evaluations.
    assert minimize(lambda x: sphere((x - 1) @ axes), [0] * 8, 1, target=1e-8, seed=0).nfev < 500


def test_many_variables():
    f = vectorized(lambda points: np.square(points).sum(axis=1))
    assert minimize(f, [1] * 60, 1, target=1e-4, seed=0).success


def test_restarts_leave_a_local_minimum():
    def f(x):
        return min(sphere(x - 4), sphere(x + 4) - 1)

    solve = partial(minimize, f, [4, 4], 0.5, bounds=[(-5, 5)] * 2, seed=0)
    assert solve(max_restarts=0).fun == pytest.approx(0)
    assert solve().fun == pytest.approx(-1)


def test_a_strategy_with_restarts_of_its_own_obeys_max_restarts():
    result = minimize(sphere, [1, 1], 1, strategy=AMaLGaM, max_restarts=0, seed=0)
    assert (result.success, result.status) == (True, 2)


def test_each_restart_doubles_the_population_if_the_strategy_allows_it():
    sizes = []

    def make(centroid, sigma, lambda_):
        sizes.append(lambda_)
        return Scripted([centroid] * lambda_)

    result = minimize(sphere, [1], 1, strategy=make, lambda_=3, max_restarts=2)
    assert (sizes, result.restarts, result.status) == ([3, 6, 12], 2, 2)
    result = minimize(sphere, [1], 1, strategy=lambda x, sigma: Scripted([x] * 3), max_restarts=2)
    assert (result.restarts, result.nfev) == (2, 1 + 3 * result.nit)


@pytest.mark.parametrize("broken", [Scripted([[np.nan]]), Scripted([[2]], np.linalg.LinAlgError)])
def test_a_strategy_that_breaks_down_is_restarted(broken):
    result = minimize(sphere, [1], 1, strategy=lambda x, sigma: broken, max_restarts=3)
    assert (result.fun, result.restarts, result.status, result.success) == (1, 3, 2, False)


def test_a_ready_strategy_is_run_once_and_in_place():
    strategy = cma.Strategy([3, 3], 1)
    result = minimize(sphere, [3, 3], 1, strategy=strategy, seed=0)
    assert (result.success, result.restarts, result.nit) == (True, 0, strategy.update_count)
    assert result.fun < 1e-20


def test_a_seed_decides_the_run_and_leaves_the_global_generators_alone(solve):
    np.random.normal()  # This leaves a second number waiting.
    before = pickle.dumps((random.getstate(), np.random.get_state()))
    run = partial(solve, rosen, [3, -2], 1, max_evals=200)
    first = plain(run())
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before
    np.random.seed(1)
    assert first == plain(run(seed=np.random.default_rng(0))) != plain(run(seed=1))


def test_without_a_seed_numpy_global_seed_decides(solve):
    def run(seed):
        np.random.seed(seed)
        return plain(solve(rosen, [3, -2], 1, max_evals=200, seed=None))

    assert run(1) == run(1) != run(2)


def test_tuples_batches_and_changes_to_the_argument_give_the_same_run():
    def destructive(x):
        value = benchmarks.sphere(x)
        x[:] = np.nan
        return np.array(value)

    batch = vectorized(lambda points: list(map(benchmarks.sphere, points)))
    x0 = np.array([3.0, 2.0])
    first, *others = (
        plain(minimize(f, x0, 1, max_evals=100, seed=0))
        for f in (benchmarks.sphere, destructive, batch)
    )
    assert others == [first, first]
    assert x0.tolist() == [3, 2]


def test_a_callback_stops_the_run_in_either_way():
    def raising(result):
        if result.nit == 3:
            raise StopIteration

    for callback in raising, lambda result: result.nit == 3:
        result = minimize(rosen, [3, 2], 1, callback=callback, lambda_=10)
        assert (result.nit, result.nfev, result.status, result.success) == (3, 31, 3, False)


def test_the_bar_shows_only_if_asked_for(capsys):
    minimize(sphere, [3, 2], 1, max_evals=50)
    assert capsys.readouterr() == ("", "")
    result = minimize(sphere, [3, 2], 1, max_evals=50, progress=True)
    shown = capsys.readouterr().err
    assert "50/50" in shown
    assert f"best={result.fun:.6g}" in shown


@pytest.mark.parametrize("seed", [0, pytest.param(None, marks=pytest.mark.slow)])
def test_a_checkpoint_resumes_exactly(solve, seed, tmp_path):
    def run(global_seed, **options):
        np.random.seed(global_seed)
        f = vectorized(lambda points: 1e13 + np.abs(points).sum(axis=1))  # It converges early.
        bounds = [(-5, 5), (-4, None)]
        return solve(f, [3, 2], [1, 2], bounds=bounds, seed=seed, max_evals=900, **options)

    expected, path = plain(run(0)), tmp_path / "run.ckpt"
    assert run(0, checkpoint=path, callback=lambda result: result.nit == 3).status == 3
    assert run(1, checkpoint=path, callback=lambda result: result.restarts).restarts == 1
    assert plain(run(2, checkpoint=path)) == plain(run(3, checkpoint=path)) == expected


def test_an_interrupted_run_resumes_exactly(tmp_path):
    def interrupt(result):
        if result.nit == 20:
            raise KeyboardInterrupt

    run = partial(minimize, rosen, [0] * 5, 1, seed=0, max_evals=900)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path / "run.ckpt", callback=interrupt)
    assert plain(run(checkpoint=tmp_path / "run.ckpt")) == plain(run())


@pytest.mark.parametrize(
    "change",
    [
        *({"f": sphere}, {"x0": [1, 2]}, {"sigma": 2}, {"seed": 1}, {"max_evals": 99}),
        *({"bounds": [(-9, 9)] * 2}, {"strategy": EMNA}, {"lambda_": 20}, {"target": 0}),
    ],
)
def test_a_checkpoint_of_another_call_is_refused(change, tmp_path):
    call = {"f": rosen, "x0": [3, 2], "sigma": 1, "seed": 0, "max_evals": 50}
    minimize(**call, checkpoint=tmp_path / "run.ckpt")
    with pytest.raises(StorageError, match="other data or settings"):
        minimize(**call | change, checkpoint=tmp_path / "run.ckpt")


def test_an_ioh_problem_works_as_it_is():
    problem = pytest.importorskip("ioh").get_problem(8, 1, 3)
    target = problem.optimum.y + 1e-8
    result = minimize(problem, [0] * 3, 2, bounds=problem.bounds, target=target, seed=0)
    assert (result.success, result.nfev) == (True, problem.state.evaluations)


def test_a_coco_problem_works_as_it_is():
    suite = pytest.importorskip("cocoex").Suite("bbob", "", "dimensions:3 instance_indices:1")
    problem = suite.get_problem(7)
    options = {"bounds": Bounds(problem.lower_bounds, problem.upper_bounds), "seed": 0}
    result = minimize(
        problem, problem.initial_solution, 2, callback=lambda _: problem.final_target_hit, **options
    )
    assert (result.status, result.nfev) == (3, problem.evaluations)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("f", 3),
        *[("x0", value) for value in (3, [], [np.nan, 0], "ab")],
        *[("sigma", value) for value in (0, None, [1, 2, 3], [1, -1], [1, np.nan])],
        *[("bounds", value) for value in ((-1, 1), [(0, 1)] * 3, [(1, -1)] * 2, [(1, 2)] * 2, 5)],
        *[("bounds", value) for value in ([(np.nan, 1)] * 2, SimpleNamespace(lb=[0] * 3, ub=1))],
        *[("target", value) for value in (np.nan, "low")],
        *[("max_evals", 0), ("max_restarts", -1), ("lambda_", 2), ("seed", -1)],
        *[("strategy", "cma"), ("callback", 1), ("checkpoint", 3)],
    ],
)
def test_a_bad_argument_is_named_before_any_evaluation(name, value):
    f, points = recorded(sphere)
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        minimize(**{"f": f, "x0": [0, 0], "sigma": 1, name: value})
    assert not points


@pytest.mark.parametrize("value", [None, (1, 2), "low", 1j])
def test_a_value_that_is_not_one_number_is_refused(value):
    with pytest.raises(TypeError, match="f must return one number"):
        minimize(lambda x: value, [0], 1)


def test_a_ready_strategy_must_suit_the_call():
    with pytest.raises(ValueError, match="x0 has 2 variables"):
        minimize(sphere, [0, 0], 1, strategy=EMNA([0], 1))
    with pytest.raises(ValueError, match="lambda_ can't change"):
        minimize(sphere, [0], 1, strategy=EMNA([0], 1), lambda_=9)


def test_restarts_with_larger_populations_solve_rastrigin():
    rastrigin = vectorized(lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1))
    for seed in range(3):
        result = minimize(rastrigin, [5.0] * 10, 1.0, max_evals=200_000, target=1e-8, seed=seed)
        assert result.fun <= 1e-8


def test_the_quadratic_is_fitted_on_one_thread_and_the_function_keeps_its_own(monkeypatch):
    def threads():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    in_fit, in_function, solve = set(), set(), lapack.dposv
    monkeypatch.setattr(lapack, "dposv", lambda *a, **k: in_fit.add(threads()) or solve(*a, **k))
    with threadpool_limits(2):
        allowed = threads()
        minimize(lambda x: in_function.add(threads()) or x @ x, [1.0, 2.0], 1, max_evals=50, seed=0)
    assert (in_fit, in_function) == ({1}, {allowed})
