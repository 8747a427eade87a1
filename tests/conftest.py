"""Individuals of the kinds that DEAP users build."""

import array

import numpy as np
import pytest
from deap import base, creator

from deap_fs import Mask


def individual_class(container, weights):
    """Return what creator.create would, without leaving a class in its namespace."""
    fitness = type("Fitness", (base.Fitness,), {"weights": tuple(weights)})
    extra = {"typecode": "b"} if container is array.array else {}
    container = creator.class_replacers.get(container, container)
    return creator.MetaCreator("Individual", container, {"fitness": fitness, **extra})


@pytest.fixture(scope="session")
def make_class():
    return individual_class


@pytest.fixture(scope="session")
def with_fitness():
    """Build evaluated individuals from rows of objective values; each holds its row number."""

    def build(rows, weights=(-1.0, -1.0)):
        kind = individual_class(list, weights)
        individuals = [kind([number]) for number in range(len(rows))]
        for individual, row in zip(individuals, rows):
            individual.fitness.values = tuple(row)
        return individuals

    return build


@pytest.fixture(
    scope="session", params=[list, array.array, np.ndarray, Mask], ids=lambda kind: kind.__name__
)
def bit_string(request):
    return individual_class(request.param, (-1.0, -1.0))
