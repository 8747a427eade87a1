from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools


def _individuals(rows, weights=(-1.0, -1.0)):
    fitness = type("Fitness", (base.Fitness,), {"weights": tuple(weights)})
    members = []
    for number, row in enumerate(np.asarray(rows, dtype=float).tolist()):
        # Genomes that could pass for objectives, so that reading them gives a wrong score.
        member = type("Individual", (list,), {})([number + 7.0] * len(weights))
        member.fitness = fitness(tuple(row))
        members.append(member)
    return members


def _archive(rows, weights=(-1.0, -1.0), size=None):
    archive = tools.ParetoFront() if size is None else tools.HallOfFame(size)
    archive.update(_individuals(rows, weights))
    return archive


@pytest.fixture(scope="session")
def individuals():
    return _individuals


@pytest.fixture(scope="session")
def archive():
    return _archive


@pytest.fixture(scope="session")
def result():
    return lambda rows: SimpleNamespace(front=_archive(rows), F=np.array(rows), objective_names=())
