"""The namesakes of DEAP's examples solve their problems. test_scripts.py runs them as programs."""

import itertools
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from deap import creator
from sklearn.model_selection import cross_val_score

from deap_fs import indicators

FOLDER = Path(__file__).parent.parent / "examples"


@pytest.fixture
def load():
    before = set(vars(creator))
    yield lambda name: SimpleNamespace(**runpy.run_path(str(FOLDER / f"{name}.py")))
    for name in set(vars(creator)) - before:
        delattr(creator, name)


def test_onemax_stops_at_the_optimum(load):
    example = load("onemax")
    best = example.solve(0, max_evals=20_000, callback=example.report_until_solved)
    assert list(best) == [True] * 100


def test_pbil_learns_the_optimum(load):
    best, strategy = load("pbil").solve(0)
    assert best == [1] * 50
    assert strategy.probabilities.min() > 0.5


def test_emna_finds_the_centre_of_the_sphere(load):
    best, _ = load("emna").solve(0)
    assert np.abs(best).max() < 1e-6


@pytest.mark.slow
def test_nsga2_nears_the_true_front(load):
    example = load("nsga2")
    population, _ = example.solve(0)
    assert indicators.igd_plus(population, example.TRUE_FRONT) < 0.05


@pytest.mark.slow
def test_evoknn_reports_the_errors_of_scikit_learn(load):
    example = load("evoknn")
    X, y, front = example.WINE.data, example.WINE.target, example.solve(0)
    assert len(front) > 3
    for mask in front:
        accuracy = cross_val_score(example.MODEL, X[:, mask], y, cv=example.FOLDS).mean()
        assert mask.fitness.values == pytest.approx((1 - accuracy, sum(mask)))


@pytest.mark.parametrize("seed", range(3))
def test_the_true_front_of_a_knapsack_is_that_of_all_loads(load, seed):
    knapsack = load("knapsack").Knapsack(seed, n_items=9)
    costs = knapsack.costs(np.array(list(itertools.product((False, True), repeat=9))))
    unbeaten = {tuple(a) for a in costs if not ((costs <= a).all(1) & (costs < a).any(1)).any()}
    assert list(map(tuple, knapsack.true_front())) == sorted(unbeaten)
    assert knapsack.hypervolume_share(costs) == pytest.approx(1)


def test_the_knapsack_front_fits_and_reaches_both_ends(load):
    example = load("knapsack")
    knapsack = example.Knapsack(5)
    population = example.solve(knapsack, knapsack.first_loads(6), seed=6)
    filled = np.array(population) @ knapsack.weights / knapsack.capacity
    assert filled.min() < 0.02
    assert 0.95 < filled.max() <= 1
    assert 0.975 < knapsack.hypervolume_share(population) < 1
