"""Running a strategy, and feeding it a population by hand."""

import pytest
from deap import base, tools

from deap_fs import Vector, eaGenerateUpdate


@pytest.fixture(scope="session")
def run():
    def run(strategy, evaluate, ngen, kind=Vector, loop=eaGenerateUpdate, **options):
        toolbox, best = base.Toolbox(), tools.HallOfFame(1, similar=lambda a, b: list(a) == list(b))
        toolbox.register("generate", strategy.generate, kind)
        toolbox.register("evaluate", evaluate)
        toolbox.register("update", strategy.update)
        _, logbook = loop(toolbox, ngen, best, verbose=False, **options)
        return best[0], logbook

    return run


@pytest.fixture(scope="session")
def evaluated(make_class):
    def evaluated(points, values, weights=(-1.0,)):
        population = list(map(make_class(list, weights), points))
        for individual, value in zip(population, values, strict=True):
            individual.fitness.values = value if len(weights) > 1 else (value,)
        return population

    return evaluated
