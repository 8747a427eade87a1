"""The baselines that are subsets of the columns, and the sizes at which subsets are tested."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import lars_path

from deap_fs._runtime.relay import recorded
from deap_fs.assessment._comparison import ALL_FEATURES, K_BEST, LASSO, REQUIRED_ONLY, SELECTOR
from deap_fs.assessment._model import OuterModel
from deap_fs.assessment._testing import Tester
from deap_fs.data import Dataset, representative_rows
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import design_matrix, f_scores

# The report tests these sizes, as far as they lie between the smallest and the largest subset.
_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
# Costs have any unit, so it tests these digits in each of the highest powers of ten.
_DIGITS, _POWERS = (1, 2, 3, 5), 4
# These bound the lasso's time: the most columns (those with the highest F), the fewest rows, the
# most values in its table, and the most steps along its path.
_LASSO_POOL, _LASSO_ROWS, _LASSO_VALUES, _LASSO_STEPS = 2000, 2000, 4_000_000, 400


def tested_sizes(smallest: float, largest: float, measure: str) -> list[float]:
    """Return both ends and the round numbers between them, of "features" or of "cost"."""
    rounds: Sequence[float] = _SIZES
    if measure == "cost":
        top = math.floor(math.log10(largest or 1))
        rounds = [float(f"{digit}e{top - down}") for digit in _DIGITS for down in range(_POWERS)]
    else:
        smallest, largest = int(smallest), int(largest)
    return sorted({smallest, largest, *(size for size in rounds if smallest < size < largest)})


class Ranking:
    """The features in the order of their columns. A named group has the place of its first.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    columns : ndarray
        The best first.
    pick : sequence of int
        The columns that the selector picked on the same rows.
    required : sequence of int
        The columns that come before all others.
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        columns: np.ndarray,
        pick: Sequence[int],
        required: Sequence[int],
    ) -> None:
        self.space, self.features, data = problem.space, problem.features, problem.data
        table = data.table
        self.left_out = table.constant & (table.missing | table.text)
        # A row number would let a baseline read the target, so it gets one only if the pick has it.
        self.left_out[np.setdiff1d(data.counters, pick).astype(int)] = True
        self.left_out[list(required)] = False
        self.columns = columns[~self.left_out[columns] & ~np.isin(columns, required)]
        self.order = self.features.of([*required, *self.columns])

    def first(self, count: int | None) -> list[int]:
        """Return the columns of the best features, or with None of all."""
        return self._columns(self.order[:count])

    def within(self, size: float) -> list[int]:
        """Return the columns of the best features that fit a size, skipping any too costly."""
        if self.space.size_name != "cost":
            return self.first(int(size))
        chosen, spent, costs = [], 0.0, self.space.feature_costs()
        for feature in self.order:
            if (total := spent + costs[feature]) <= size * (1 + 1e-13):
                chosen.append(feature)
                spent = total
        return self._columns(chosen)

    def _columns(self, features: Sequence[int]) -> list[int]:
        return [c for c in self.features.columns_of(features) if not self.left_out[c]]


class Baselines:
    """The subsets that a pick is compared with in one outer fold.

    Attributes
    ----------
    k_best : Ranking
        The features by their F statistic on the training rows.
    """

    def __init__(
        self,
        model: OuterModel,
        tester: Tester,
        trained: Dataset,
        pick: tuple[int, ...],
        required: tuple[int, ...],
    ) -> None:
        self.model, self.tester, self.trained = model, tester, trained
        self.pick, self.required = pick, required
        by_f_statistic = np.argsort(-f_scores(trained), kind="stable")
        self.k_best = Ranking(model.problem, by_f_statistic, pick, required)

    def tested(self) -> dict[str, Any]:
        """Test each baseline, and return the fields of a `FoldResult` that describe them."""
        problem, pick, required = self.model.problem, self.pick, self.required
        size = problem.features.count(pick)
        subsets: dict[str, Sequence[int]] = {REQUIRED_ONLY: required} if required else {}
        subsets |= {ALL_FEATURES: self.k_best.first(None), K_BEST: self.k_best.first(size)}
        outcomes = {name: self.tester.baseline(each) for name, each in subsets.items()}
        if not self.trained.has_records:
            subsets[LASSO], outcomes[LASSO] = [], (math.nan, {})
            with suppress(Exception), recorded():  # A baseline that fails is reported as such.
                order = _by_lasso(self.trained, self.k_best.columns, len(pick), required)
                subsets[LASSO] = Ranking(problem, order, pick, required).first(size)
                outcomes[LASSO] = self.tester.baseline(subsets[LASSO])
        subsets[SELECTOR] = pick
        masks = {name: self.model.mask(each) for name, each in subsets.items()}
        return {
            "required": required,
            "baselines": {name: error for name, (error, _) in outcomes.items()},
            "outputs": {name: responses for name, (_, responses) in outcomes.items()},
            "counts": {name: problem.features.count(each) for name, each in subsets.items()},
            "costs": {name: problem.space.size(mask) for name, mask in masks.items()},
        }


def _by_lasso(
    trained: Dataset, pool: np.ndarray, count: int, required: Sequence[int]
) -> np.ndarray:
    """Return about ``count`` columns of a pool, in the order in which the lasso takes them in.

    The loss is the squared one, on standardised columns. Each class or output has a lasso of its
    own, and they share the penalty. The ``required`` columns are in the model, without a penalty.
    """
    if not len(pool := pool[:_LASSO_POOL]):
        return pool
    limit = max(_LASSO_ROWS, _LASSO_VALUES // len(pool))
    rows = representative_rows(trained.target, False, limit)
    terms, widths = design_matrix(trained, pool, rows)
    targets = trained.target_matrix(rows).T
    weights = np.ones(len(rows)) if trained.sample_weight is None else trained.sample_weight[rows]
    shares = weights / weights.sum()

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - (values @ shares)[:, None]) * shares**0.5

    terms, targets = centred(terms), centred(targets)
    if len(required):
        basis = linalg.orth(centred(design_matrix(trained, np.array(required), rows)[0]).T)
        terms, targets = (each - each @ basis @ basis.T for each in (terms, targets))
    # Steps that drop a column, or add another dummy of a category, bring in no new column.
    n_steps = min(_LASSO_STEPS, 2 + math.ceil(count * min(2, 4 / len(targets))))
    entries = np.zeros(len(terms))
    for target in targets:
        with recorded():  # It warns as it drops collinear columns.
            penalties, _, path = lars_path(terms.T, target, method="lasso", max_iter=n_steps)
        # A term enters at the penalty before the first at which it has a coefficient.
        entries = np.maximum(entries, ((path[:, 1:] != 0) * penalties[:-1]).max(axis=1, initial=0))
    entries = np.maximum.reduceat(entries, widths.cumsum() - widths)
    return pool[np.argsort(-entries, kind="stable")[: np.count_nonzero(entries)]]
