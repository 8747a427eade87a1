"""Both forms of Deb's rule that the manual shows, against the rule as Deb states it."""

import numpy as np
import pytest
from deap import base, tools

from deap_fs import EMNA, UMDA, AMaLGaM, eaGenerateUpdate, indicators, selNSGA2


class DebFitness(base.Fitness):
    weights = (-1.0, -1.0)

    def dominates(self, other):
        if self.values[0] != other.values[0]:
            return self.values[0] < other.values[0]
        return super().dominates(other)


class DebPoint(list):
    def __init__(self, values):
        super().__init__(values)
        self.fitness = DebFitness()


def violation(x):
    return max(0.0, sum(each * each for each in x) - 1)


def penalised(f, violation):
    return tools.DeltaPenalty(lambda x: violation(x) == 0, 100.0, violation)(f)


@pytest.fixture(params=["offset", "dominates"])
def constrain(request, make_class):
    if request.param == "offset":
        return make_class(list, (-1.0,)), lambda f, g: penalised(lambda x: (f(x),), g)
    return DebPoint, lambda f, g: lambda x: (g(x), f(x))


def test_selection_and_strategies_rank_by_the_rule(constrain):
    kind, wrap = constrain
    population = list(map(kind, np.random.default_rng(0).normal(size=(30, 2)).tolist()))
    for each in population:
        each.fitness.values = wrap(sum, violation)(each)
    expected = sorted(population, key=lambda x: (violation(x), sum(x)))
    assert violation(expected[4]) == 0 < violation(expected[19])
    assert selNSGA2(population, 30) == expected
    for mu in 5, 20:
        strategy = EMNA([0, 0], 1, mu, 30)
        strategy.update(population)
        assert strategy.centroid == pytest.approx(np.mean(expected[:mu], axis=0))


def best_of(strategy, kind, evaluate, ngen):
    toolbox, best = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("generate", strategy.generate, kind)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", evaluate)
    eaGenerateUpdate(toolbox, ngen, best, verbose=False)
    return best[0]


def test_an_infeasible_start_leads_to_the_optimum_on_the_boundary(constrain):
    kind, wrap = constrain
    best = best_of(AMaLGaM([4, 4], 1, seed=0), kind, wrap(sum, violation), 50)
    assert best == pytest.approx([-(0.5**0.5)] * 2, abs=0.01)
    assert violation(best) == 0


def test_bits_keep_to_a_budget(constrain):
    kind, wrap = constrain
    evaluate = wrap(lambda x: -float(np.arange(10) @ x), lambda x: max(0, sum(x) - 3))
    assert best_of(UMDA(10, 10, 30, start=0.9, seed=0), kind, evaluate, 25) == [0] * 7 + [1] * 3


@pytest.mark.slow
def test_infeasible_points_add_no_hypervolume_and_leave_the_front(make_class):
    population = list(map(make_class(list, (-1.0, -1.0)), [[-3, -3], [-0.5, -0.5], [-2, 0]]))
    for each in population:
        each.fitness.values = penalised(tuple, violation)(each)
    stats, front = indicators.statistics(ref_point=(0, 0)), tools.ParetoFront()
    assert [stats.compile(population[:n])["hypervolume"] for n in (1, 3)] == [0, 0.25]
    front.update(population)
    assert indicators.gd(front, [[-0.5, -0.5]]) == 0
