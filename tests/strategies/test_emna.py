import numpy as np
import pytest
from deap import algorithms, benchmarks
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from deap_fs import EMNA, Vector, vectorized

COVARIANCES = ["isotropic", "diagonal", "full"]
sphere = vectorized(lambda points: (points**2).sum(axis=1))


def test_update_worked_by_hand(evaluated):
    strategy = EMNA([9, 9], 5, 2, 3)
    strategy.update(evaluated([[0, 0], [50, 50], [2, 4]], [1, 3, 2]))
    assert strategy.centroid.tolist() == [1, 2]
    assert strategy.sigma == pytest.approx(np.sqrt(10 / 4))
    assert (strategy.dim, strategy.mu, strategy.lambda_) == (2, 2, 3)


@given(
    seed=st.integers(0, 999),
    dim=st.integers(1, 6),
    mu=st.integers(2, 20),
    covariance=st.sampled_from(COVARIANCES),
    about=st.sampled_from(["new_mean", "old_mean"]),
    reweight=st.booleans(),
)
def test_update_equals_the_formulas(evaluated, seed, dim, mu, covariance, about, reweight):
    rng = np.random.default_rng(seed)
    old, points, values = rng.normal(size=dim), rng.normal(size=(20, dim)), rng.random(20)
    strategy = EMNA(old, 2, mu, 20, covariance=covariance, variance_about=about, reweight=reweight)
    strategy.update(evaluated(points.tolist(), values))

    best = points[np.argsort(values)[:mu]]
    weights = 1 / multivariate_normal(old, 4).pdf(best) if reweight else None
    mean = np.average(best, axis=0, weights=weights)
    full = np.atleast_2d(np.cov(best.T, aweights=weights, bias=True))
    if about == "old_mean":
        full = full + np.outer(mean - old, mean - old)
    expected = {
        "isotropic": np.eye(dim) * np.trace(full) / dim,
        "diagonal": np.diag(np.diag(full)),
        "full": full,
    }
    np.testing.assert_allclose(strategy.centroid, mean, atol=1e-13)
    np.testing.assert_allclose(strategy.C, expected[covariance], atol=1e-13)
    assert strategy.sigma == pytest.approx(np.sqrt(np.trace(full) / dim), rel=1e-12)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_samples_and_weights_follow_the_fitted_distribution(evaluated, covariance):
    points = np.array([[0, 0], [2, 1], [4, 5], [9, 6.0]])
    strategy = EMNA([3, 3], 9, 4, 40_000, covariance=covariance, reweight=True, seed=0)
    strategy.update(evaluated(points.tolist(), range(4)))
    samples = np.array(strategy.generate(list))
    np.testing.assert_allclose(samples.mean(axis=0), strategy.centroid, atol=0.06)
    np.testing.assert_allclose(np.cov(samples.T), strategy.C, atol=0.3)

    weights = 1 / multivariate_normal(strategy.centroid, strategy.C).pdf(points)
    strategy.update(evaluated(points.tolist(), range(4)))
    np.testing.assert_allclose(strategy.centroid, np.average(points, axis=0, weights=weights))


def test_the_classic_sphere_run_goes_its_whole_length(run):
    best, logbook = run(EMNA([5.0] * 30, 5.0, 250, 1000, seed=0), sphere, 150)
    assert best.fitness.values[0] < 1e-18
    assert len(logbook) == 150


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_a_stall_far_from_the_optimum_is_reported_as_a_collapse(run, covariance):
    best, logbook = run(EMNA([10] * 5, 1, 25, 100, covariance=covariance, seed=0), sphere, 200)
    assert logbook.stop_reason == "collapsed"
    assert best.fitness.values[0] > 50


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_the_old_mean_cures_the_stall_and_converges(run, covariance, offset):
    strategy = EMNA([5, 5], 0.1, 50, 200, covariance=covariance, variance_about="old_mean", seed=0)
    best, logbook = run(strategy, vectorized(lambda x: ((x + 3) ** 2).sum(axis=1) + offset), 200)
    assert logbook.stop_reason == "converged"
    np.testing.assert_allclose(best, -3, atol=1e-6)


def test_reweighting_cures_the_stall_in_two_dimensions(run):
    best, _ = run(EMNA([5, 5], 0.1, 50, 200, reweight=True, seed=0), sphere, 200)
    assert best.fitness.values[0] < 1e-20


def test_a_looser_tol_stops_sooner(run):
    strategy = EMNA([0, 0], 1, 25, 100, tol=0.01, seed=0)
    assert run(strategy, sphere, 100)[1].stop_reason == "converged"
    assert 0.001 < strategy.sigma <= 0.01


def test_a_plateau_is_not_convergence(run):
    assert run(EMNA([0, 0], 1, 25, 100, seed=0), lambda _: (1.0,), 20)[1].stop_reason == "ngen"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("reweight", [False, True])
def test_samples_stay_finite_with_too_few_points_long_after_the_end(run, covariance, reweight):
    strategy = EMNA([1] * 8, 1, 3, 8, covariance=covariance, reweight=reweight, seed=0)
    run(strategy, benchmarks.sphere, 400, loop=algorithms.eaGenerateUpdate)
    assert np.isfinite(strategy.generate(list)).all()
    assert strategy.stop_reason is not None


@pytest.mark.filterwarnings("error")
def test_an_endless_slope_diverges_without_overflow(run):
    strategy = EMNA([0], 1e90, 2, 50, variance_about="old_mean", seed=0)
    run(strategy, lambda x: (x[0],), 300, loop=algorithms.eaGenerateUpdate)
    assert strategy.stop_reason == "diverged"
    assert np.isfinite(strategy.generate(list)).all()


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_every_evaluated_point_is_inside_the_box(run, covariance):
    low, high = np.array([0, 0, -np.inf]), 1

    def outside_optimum(points):
        assert ((points >= low) & (points <= high)).all()
        return ((points - [2, -2, 2]) ** 2).sum(axis=1)

    options = {"covariance": covariance, "variance_about": "old_mean", "bounds": (low, high)}
    strategy = EMNA([0.5, 7, 0.5], 0.5, 25, 100, seed=0, **options)
    assert strategy.centroid.tolist() == [0.5, 1, 0.5]
    best, logbook = run(strategy, vectorized(outside_optimum), 200)
    assert best == Vector([1, 0, 1])
    assert logbook.stop_reason == "converged"


def test_the_callers_centroid_is_copied():
    centroid = np.zeros(2)
    strategy = EMNA(centroid, 1, 2, 4)
    centroid += 1
    assert not strategy.centroid.any()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("sigma", value) for value in (0, -1, np.nan, np.inf, 1e200, "1", [1, 1, 1], [1, 0])],
        *[("mu", value) for value in (1, 0, 2.5, 11)],
        *[("lambda_", value) for value in (0, 4, 10.5)],
        *[("centroid", value) for value in (5.0, [], [[1, 2]], [np.nan, 0], ["a", "b"])],
        *[("bounds", value) for value in (1, (1, 0), (0, np.nan), (0, [1, 2, 3]), (0, 1, 2))],
        ("covariance", "diag"),
        ("variance_about", "old"),
        ("tol", -1),
        ("seed", "x"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        EMNA(**{"centroid": [0, 0], "sigma": 1, "mu": 5, "lambda_": 10, name: value})


def test_a_quarter_is_selected_by_default():
    for sizes in {}, {"mu": 5}, {"lambda_": 40}:
        strategy = EMNA([0] * 30, 1, **sizes)
        assert strategy.mu == strategy.lambda_ // 4
        assert sizes.items() <= vars(strategy).items()


@pytest.mark.slow
def test_the_default_sizes_solve_the_classic_sphere(run):
    sphere = vectorized(lambda points: np.square(points).sum(axis=1))
    best, _ = run(EMNA([5.0] * 30, 5.0, seed=0), sphere, 150)
    assert best.fitness.values[0] < 1e-8
