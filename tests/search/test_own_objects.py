"""The searches' toolboxes, with the user's decorators and fitness."""

import random

import pytest
from deap import base, gp, tools
from sklearn.datasets import load_wine

import deap_fs
from deap_fs import DAEA, NSGA2, FeatureSelectionProblem, SparseEA, SparseNSGA2


@pytest.fixture
def problem():
    return FeatureSelectionProblem(*load_wine(return_X_y=True))


def test_a_decorator_sees_only_the_individuals(problem):
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem, pm=0.9, seed=0)
    toolbox.decorate("mutate", gp.staticLimit(key=sum, max_value=2))
    toolbox.decorate("mate", lambda mate: lambda first, second: mate(second, first))
    random.seed(0)
    start = [deap_fs.Mask.from_indices([i], 13) for i in range(6)]
    last, _ = deap_fs.eaMuPlusLambda(start, toolbox, 6, 6, 0.9, 1.0, 1, verbose=False)
    assert max(map(sum, last)) <= 2


@pytest.mark.parametrize("method", [NSGA2, SparseNSGA2, SparseEA, DAEA])
def test_the_operators_of_a_search_obey_dominates(problem, method):
    class Larger(problem.fitness_class):
        def dominates(self, other):
            return self.values[1] > other.values[1]

    toolbox, front = base.Toolbox(), tools.ParetoFront()
    method(problem, pop_size=10).register(toolbox, random.Random(0))
    start = toolbox.population(10)
    for mask in start:
        mask.fitness = Larger()
    if method in (SparseNSGA2, SparseEA):  # They also make new masks, with the usual fitness.
        toolbox.decorate("vary", lambda vary: lambda *args: with_fitness(vary(*args), Larger))
    last, _ = deap_fs.eaMuPlusLambda(start, toolbox, 10, 10, 1.0, 1.0, 25, None, front, False)
    assert min(map(sum, last)) >= 8
    assert {mask.sum() for mask in front} == {max(map(sum, last))}


def with_fitness(masks, kind):
    for mask in masks:
        mask.fitness = kind()
    return masks


def test_a_problem_with_its_own_call_is_called_also_after_ctrl_c():
    class Penalised(FeatureSelectionProblem):
        calls = 0

        def __call__(self, mask):
            error, size = super().__call__(mask)
            self.calls += 1
            if self.calls == 15:
                raise KeyboardInterrupt
            return error + 10, size

    result = NSGA2(Penalised(*load_wine(return_X_y=True)), 10, seed=0).run()
    assert result.interrupted
    assert result.F[:, 0].min() >= 10
