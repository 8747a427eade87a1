"""Noticing that an objective has changed, by evaluating a few stored individuals again."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from deap_fs._individuals import clone
from deap_fs.algorithms._batch import evaluate
from deap_fs.storage import GLOBAL_STREAMS, Tracker, describe, differing_rows, same_values

# More samples would show rarer changes, but each costs an evaluation at every resume.
_FIRST = 4
_MOST_OBJECTIVES = 3
# How often values that differ from the stored ones must repeat, before noise is ruled out. Only a
# changed objective is evaluated this often.
_REPEATS = 8


class Samples:
    """Copies of a few individuals, each with the values that the objective gave it.

    Attributes
    ----------
    first : list
        The first that the run evaluated, in order. They are usually random, and so typical. An
        objective with a state of its own gives them the same values if it starts from that state.
    extremes : dict
        Those with the lowest and the highest value of each objective so far. They show an edit
        that matters only near the optimum, or only far from it.
    """

    def __init__(self, first: Sequence[Any] = (), extremes: Any = ()) -> None:
        self.first, self.extremes = list(first), dict(extremes)
        self._unscored: list[Any] = []

    def expect(self, pending: Sequence[Any]) -> None:
        """Copy the first individuals before they are evaluated, as the objective may alter them."""
        if not self.first and not self.extremes:
            self.first = self._unscored = list(map(clone, pending[:_FIRST]))

    def note(self, evaluated: Sequence[Any]) -> None:
        """Keep those of some newly evaluated individuals that are the most extreme so far."""
        rows = [each.fitness.wvalues for each in evaluated]
        for sample, row in zip(self._unscored, rows):
            sample.fitness.wvalues = row
        self._unscored = []
        for objective in range(min(len(rows[0]), _MOST_OBJECTIVES) if rows else 0):
            column = [row[objective] for row in rows]
            if not (finite := list(filter(math.isfinite, column))):
                continue
            for sign, value in (1, max(finite)), (-1, min(finite)):
                held = self.extremes.get((objective, sign))
                if held is None or sign * value > sign * held.fitness.wvalues[objective]:
                    self.extremes[objective, sign] = clone(evaluated[column.index(value)])

    def find_change(
        self, toolbox: Any, tracker: Tracker, snapshot: dict[str, Any], in_most: bool = False
    ) -> str | None:
        """Return evidence that the objective has changed, or None if it has not or is noisy.

        Call it within ``tracker.trial()``, after restoring the snapshot. With ``in_most``, only a
        change in most of the samples counts.
        """
        has_state = tracker.touches_objective(snapshot["changed"])
        extremes = {repr(describe(each)): each for each in self.extremes.values()}
        samples = self.first if has_state else [*self.first, *extremes.values()]
        stored = [each.fitness.wvalues for each in samples]

        if not samples:
            return None
        altered: list[bool] = []

        def values(batch: Sequence[Any]) -> list[Any]:
            for problem in tracker.inventory.problems:
                problem.checkpoint_forget()
            copies = list(map(clone, batch))
            evaluate(toolbox, copies)
            altered.extend(describe(a) != describe(b) for a, b in zip(batch, copies))
            return [each.fitness.wvalues for each in copies]

        with tracker.trial() as touched:
            if has_state:
                tracker.rewind(snapshot)
            found = values(samples)
            side_effects = touched()
        differs = differing_rows(stored, found)
        if any(altered) or tracker.touches_objective(side_effects):
            differs[len(self.first) :] = False  # only the first can be evaluated as they were then
        # An objective that draws random numbers may differ so rarely that repeats don't show it.
        in_most |= not side_effects.keys().isdisjoint(GLOBAL_STREAMS)
        if differs.sum() <= (len(samples) // 2 if in_most else 0):
            return None
        # A value may also depend on the rest of its batch, so one repeat takes them singly.
        if not _equal(found, [values([each])[0] for each in samples]):
            return None
        if not all(_equal(found, values(samples)) for _ in range(_REPEATS)):
            return None
        fitness = samples[row := differs.argmax()].fitness
        now = tuple(map(operator.truediv, found[row], fitness.weights))
        return f"an individual had the values {fitness.values}, and now gets {now}"


def _equal(first: list[Any], second: list[Any]) -> bool:
    return same_values(first, second) and same_values(second, first)
