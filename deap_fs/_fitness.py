"""The fitnesses of many DEAP individuals as one array, with checks that they can be compared."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np


def weighted_values(individuals: Iterable[Any]) -> np.ndarray:
    """Return each ``fitness.wvalues`` as a row. Higher is better in every column.

    A ``ConstrainedFitness`` that violates a constraint has no values, and reads as NaN.
    """
    rows = [individual.fitness.wvalues or _violation(individual) for individual in individuals]
    widths = set(map(len, rows))
    if 0 in widths:
        raise ValueError(
            f"Individual {rows.index(())} has no fitness values: evaluate it first "
            "(individual.fitness.values = toolbox.evaluate(individual))."
        )
    if len(widths) > 1:
        raise ValueError(
            f"The individuals have different numbers of objectives, {sorted(widths)}: "
            "give them all the same kind of fitness."
        )
    width = widths.pop() if rows else 0
    flat = np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width)
    return flat.reshape(len(rows), width)


def _violation(individual: Any) -> tuple[float, ...]:
    violated = any(getattr(individual.fitness, "constraint_violation", None) or ())
    return (np.nan,) * len(individual.fitness.weights) if violated else ()


def objective_values(individuals: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of objective values for each individual, and a flag for each maximised column.

    The values are in the objectives' own units. ``individuals`` must not be empty.
    """
    weights = np.array(individuals[0].fitness.weights, dtype=np.float64)
    if not weights.all():
        raise ValueError(
            f"fitness.weights is {individuals[0].fitness.weights}, and a weight of 0 has no "
            "direction: use a negative weight to minimise and a positive one to maximise."
        )
    return weighted_values(individuals) / weights, weights > 0
