"""Comparing subsets on some folds, where a clear loser need not be fitted on every fold."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

from deap_fs._runtime.relay import recorded
from deap_fs.data import Fold
from deap_fs.preparation import parts
from deap_fs.problem import Columns, FeatureSelectionProblem, FoldErrors
from deap_fs.selector._runner import Runner
from deap_fs.selector._subsets import Subset, subset_row

# Many folds, as in leave-one-out, are handled in this many parts, since each part needs an engine.
MAX_PARTS = 10
# A subset is dropped if a rival beats it on each of the first parts. Fewer would drop good ones.
_PARTS_TO_LOSE = 2
# A model that multiplies its columns could fill the memory with the products of all of them.
_MOST_PRODUCTS = 2000


class Comparison:
    """Cross-validates subsets on some folds, for as long as the runner's stage has time.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    folds : sequence of (train, test) rows
    runner : Runner
    """

    def __init__(
        self, problem: FeatureSelectionProblem, folds: Sequence[Fold], runner: Runner
    ) -> None:
        self.problem, self.folds, self.runner = problem, folds, runner
        n_parts = min(len(folds), MAX_PARTS)
        self._parts = range(n_parts)
        self._errors = FoldErrors(problem, [folds[first::n_parts] for first in self._parts])
        self._rows: dict[Columns, Subset] = {}

    def cross_validate(self, subsets: Sequence[Columns]) -> None:
        """Compute the errors of subsets on every fold."""
        self.test((part, each) for each, part in product(subsets, self._parts))

    def all_features(self) -> Subset | None:
        """Cross-validate all features, and return their row unless the model can't take so many."""
        space = self.problem.space
        columns = tuple(sorted(space.columns(space.free_groups)))
        degrees = [p.degree for p in parts(self.problem.estimator) if type(p) is PolynomialFeatures]
        if any(math.comb(len(columns), np.max(degree)) > _MOST_PRODUCTS for degree in degrees):
            return None
        self._errors.excuse(columns)
        with recorded():  # The user did not ask for this fit, and can't act on its warnings.
            self.cross_validate([columns])
        return next(iter(self.rows([columns])), None)

    def race(self, heats: Sequence[Sequence[Columns]]) -> None:
        """Cross-validate the subsets that no other in their heat beats on the first folds."""
        first = self._parts[:_PARTS_TO_LOSE]
        self.test((part, each) for heat in heats for each, part in product(heat, first))
        survivors = []
        for heat in filter(None, heats):
            errors = np.array([[self.error(part, each) for part in first] for each in heat])
            has_lost = [(own > errors).all(axis=1).any() for own in errors]
            survivors += [each for each, lost in zip(heat, has_lost) if not lost]
        self.cross_validate(survivors)

    def test(self, jobs: Iterable[tuple[int, Columns]]) -> None:
        """Compute the errors of (part, columns) pairs. With few folds, a part is a fold."""
        self._errors.compute(jobs, self.runner.finish_fits)

    def error(self, part: int, columns: Columns) -> float:
        """Return a computed error on one part. It is infinite if the estimator failed."""
        errors = self._errors.of(part, columns)
        return sum(errors) / len(errors)

    def rows(self, subsets: Sequence[Columns]) -> list[Subset]:
        """Return a row for each subset whose errors are known, and finite, on every fold."""
        for each in set(subsets) - self._rows.keys():  # The race asks for the same rows often.
            if all(self._errors.has(part, each) for part in self._parts):
                errors = np.array([e for part in self._parts for e in self._errors.of(part, each)])
                if np.isfinite(errors).all():
                    self._rows[each] = subset_row(self.problem, each, errors, self.folds)
        return [self._rows[each] for each in subsets if each in self._rows]
