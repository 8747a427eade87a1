"""The error of all out-of-fold outputs together, and how it depends on the rows sampled."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from deap_fs.assessment._statistics import scaled_spread
from deap_fs.data import Dataset
from deap_fs.scoring import CrossValidation, FoldScorer, Responses, predicting

# More blocks give a steadier variance, and take longer. A vectorised scorer gets more of them, up
# to a total number of rows. Rows in time order get the fewest, so that each block is long.
_FEWEST_BLOCKS, _BLOCKS, _VECTORISED_BLOCKS, _VECTORISED_ROWS = 12, 20, 60, 200_000
# The effect of one more error or hit is averaged over this many rows or groups.
_CHANGED_UNITS = 5


class Jackknife:
    """Scores the outputs for a validation's test rows, leaving out one block of rows at a time.

    A block holds whole groups, and every test of its rows. All predictors get the same blocks.
    """

    def __init__(self, validation: CrossValidation) -> None:
        self.validation, self.rows = validation, validation.tested.rows
        data, everything = validation.data, np.arange(len(self.rows))
        most = _VECTORISED_BLOCKS if FoldScorer(validation).vectorised else _BLOCKS
        is_in_time = validation.folds.are_blocks or validation.folds.forward is not None
        count = 0 if is_in_time else min(most, _VECTORISED_ROWS // len(self.rows))
        blocks = _blocks(data, self.rows, max(_FEWEST_BLOCKS, count), is_in_time)
        kept = [everything[blocks != block] for block in range(blocks.max() + 1)]
        self._members = [everything[blocks == block] for block in range(len(kept))]
        self._pooled = self._scoring([everything])
        self._left_out = self._scoring(kept) if len(kept) > 1 else None
        self._of_folds = np.split(everything, validation.tested.edges[1:-1])
        self._last_fold = self._scoring(self._of_folds[-1:])

    def reproduces(self, responses: Responses, last_error: float) -> bool:
        """Say whether the outputs alone give the error that the last fold's model had."""
        error = self._last_fold(responses)[0] if responses else np.nan
        return bool(np.isclose(error, last_error, 1e-5, 1e-14))

    def pooled(self, responses: Responses) -> float:
        """Return the error of all outputs together."""
        return float(self._pooled(responses)[0])

    def left_out(self, responses: Responses) -> np.ndarray:
        """Return the pooled error without each block, or NaN where it is undefined."""
        return np.empty(0) if self._left_out is None else self._left_out(responses)

    @cached_property
    def doubled(self) -> Callable[[Responses], np.ndarray]:
        """A function from outputs to the pooled error with each block counted twice."""
        return self._scoring([np.r_[: len(self.rows), each] for each in self._members])

    def step(self, responses: Responses, *, is_hit: bool = False) -> float:
        """Return by how much one more error in the rarest class would move the pooled error.

        A few of its rows or groups are given the outputs of the commonest class. With ``is_hit``
        they are given perfect outputs instead, and the fall of the error is returned.
        """
        data = self.validation.data
        target, units = data.target[self.rows], data.units[self.rows]
        labels, counts = np.unique_counts(target)
        is_rare, is_common = target == labels[counts.argsort(kind="stable")[[0, -1]], None]
        chosen = np.random.default_rng(0).permutation(np.unique(units[is_rare]))[:_CHANGED_UNITS]
        places = np.flatnonzero(is_rare & np.isin(units, chosen))
        perfect = predicting(data.classes, target[places]).responses
        common = np.resize(np.flatnonzero(is_common), len(places))
        changed = {}
        for method, values in responses.items():
            new = perfect.get(method, values[places]) if is_hit else values[common]
            changed[method] = values.astype(np.result_type(values, new))
            changed[method][places] = new
        rise = self.pooled(changed) - self.pooled(responses)
        return float(np.fmax(-rise if is_hit else rise, 0)) / len(chosen)

    def shuffled(self, responses: Responses, count: int) -> np.ndarray:
        """Return errors by fold, with a row for each shuffle of the outputs within their folds."""
        rng, by_fold = np.random.default_rng(0), self._scoring(self._of_folds)
        orders = (np.concatenate(list(map(rng.permutation, self._of_folds))) for _ in range(count))
        return np.array([by_fold({k: v[order] for k, v in responses.items()}) for order in orders])

    def _scoring(self, sets: Sequence[np.ndarray]) -> Callable[[Responses], np.ndarray]:
        """Return a function from outputs to the error of each set of them, or NaN if undefined."""
        scores = FoldScorer(self.validation.on_tests([self.rows[own] for own in sets]))
        errors, places = self.validation.scorer.errors, np.concatenate(sets)
        return lambda responses: errors(scores.of_responses(responses, places))


def standard_error(left_out: np.ndarray) -> float:
    """Return the standard error of a statistic, from its values without each block."""
    return scaled_spread(left_out) * (len(left_out) - 1) / math.sqrt(len(left_out))


def _blocks(data: Dataset, rows: np.ndarray, count: int, is_in_time: bool) -> np.ndarray:
    """Return the block of each test."""
    names, units = np.unique_inverse(data.units[rows])
    count = min(count, len(names))
    if is_in_time:
        places = data.dates.values[names].argsort().argsort()[units] if data.dates else units
        return places * count // len(names)
    return np.random.default_rng(0).permutation(len(names))[units] % count
