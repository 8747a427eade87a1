"""Noticing that an objective has changed, by evaluating a few stored individuals again."""

import math
import operator
from collections.abc import Sequence
from itertools import islice
from typing import Any, Self

from deap_fs._fitness import as_float
from deap_fs._individuals import clone
from deap_fs.algorithms._batch import evaluate
from deap_fs.storage import GENERATORS, Tracker, describe, differing_rows, is_repeatable, undone

# More samples would show rarer changes, but each costs an evaluation at every resume.
_FIRST = 4  # individuals from the first generation
_MOST_OBJECTIVES = 3  # objectives whose best and worst individuals are kept


class Samples:
    """Copies of a few individuals, each with the values that the objective gave it.

    Attributes
    ----------
    first : list
        The first that the run evaluated. They are usually random, and so typical.
    extremes : dict
        Those with the lowest and the highest value of each objective so far. They show an edit
        that matters only near the optimum, or only far from it.
    """

    def __init__(self, first: Sequence[Any] = (), extremes: Any = ()) -> None:
        self.first = list(first)
        self.extremes = {key: clone(each) for key, each in extremes if each.fitness.wvalues}
        self._unscored: list[Any] = []

    def expect(self, pending: Sequence[Any]) -> None:
        """Copy the first individuals before they are evaluated, as the objective may alter them."""
        if not self.first and not self.extremes:
            self.first = self._unscored = list(map(clone, pending[:_FIRST]))

    @classmethod
    def of_known(cls, pending: Sequence[Any], problem: Any) -> Self:
        """Return samples for an unfinished first generation, with values from a problem's cache."""
        first = list(map(clone, islice(filter(problem.known, pending), _FIRST)))
        for each in first:
            each.fitness.values = problem.known(each)
        return cls(first)

    def note(self, evaluated: Sequence[Any]) -> None:
        """Update the extremes with newly evaluated individuals."""
        if not self.first:  # These samples were picked from a stored run, and stay as they are.
            return
        rows = [each.fitness.wvalues for each in evaluated]
        for sample, row in zip(self._unscored, rows):
            sample.fitness.wvalues = row
        self._unscored = []
        for objective in range(min(len(rows[0]), _MOST_OBJECTIVES) if rows else 0):
            column = [as_float(row[objective]) for row in rows]
            if not (finite := list(filter(math.isfinite, column))):
                continue
            for sign, value in (1, max(finite)), (-1, min(finite)):
                held = self.extremes.get((objective, sign))
                if held is None or sign * value > sign * _floats(held)[objective]:
                    self.extremes[objective, sign] = clone(evaluated[column.index(value)])

    def find_change(self, tracker: Tracker, toolbox: Any) -> str | None:
        """Return evidence that the objective has changed, or None if it has not or may be noisy.

        Call it with the stored state restored.
        """
        extremes = {repr(describe(each)): each for each in self.extremes.values()}
        samples, problems = [*self.first, *extremes.values()], tracker.inventory.problems

        def evaluated(batch: Sequence[Any]) -> list[Any]:
            for problem in problems:
                problem.checkpoint_forget()
            evaluate(toolbox, copies := list(map(clone, batch)))
            return copies

        def values_singly() -> list[Any]:  # A value may also depend on the rest of its batch.
            return [_floats(evaluated([each])[0]) for each in samples]

        with undone(tracker.inventory.mutable) as touched:
            copies = evaluated(samples)
            effects = [each for each in touched() if not any(each is other for other in problems)]
            found = list(map(_floats, copies))
            differs = differing_rows(list(map(_floats, samples)), found)
            draws = [each for each in effects if isinstance(each, GENERATORS)]
            if len(effects) > len(draws) or describe(copies) != describe(samples):
                # The objective changes its own state or its argument, so only the first samples
                # can be evaluated again as they were then.
                differs = differs[: len(self.first)]
            # An objective that draws random numbers may differ so rarely that repeats miss it.
            if differs.sum() <= (len(differs) // 2 if draws else 0):
                return None
            # After the rewind, values that depend on the run's state differ, as noisy ones do.
            tracker.rewind()
            if not is_repeatable(found, values_singly):
                return None
        fitness = samples[row := differs.argmax()].fitness
        now = tuple(map(operator.truediv, found[row], fitness.weights))
        return f"an individual had the values {fitness.values}, and now gets {now}"


def _floats(individual: Any) -> list[float]:
    return list(map(as_float, individual.fitness.wvalues))
