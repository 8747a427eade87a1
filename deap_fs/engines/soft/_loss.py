"""A smooth loss for a neighbours classifier, on the same folds and inputs as its error."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs._runtime.pauses import pause, repeatable
from deap_fs.data import WORKING_VALUES, Fold, representative_rows, take_rows
from deap_fs.engines._base import Subsets, columns_used, cut_batches, flatten
from deap_fs.engines.soft._kernel import wrong_shares
from deap_fs.preparation import scaler_and_model
from deap_fs.scoring import CrossValidation

# A higher temperature gives a smoother loss, and a lower one follows the error more closely. It was
# tuned for held-out error on wide data, where values from 1 to 2 do almost equally well.
_TEMPERATURE = 1 / 0.7
# This is added to a row's share of the vote before its logarithm, so that no hopeless row outweighs
# the rest. Without the logarithm, small subsets neglect the hard classes if there are many.
_VOTE_FLOOR = 0.05
# The most training and test rows of a fold that are used. The time grows with their product.
_MAX_TRAINED, _MAX_TESTED = 500, 100
# Longer batches would save little, and delay the end of a run that is out of time.
_BATCH = 64
# Standard scores are cut off here, so that float32 still tells an outlier's neighbours apart.
_FARTHEST = 1e3
# A column whose standard deviation is a smaller share of its size differs only by rounding.
_FLAT = 1e-13


class SoftNeighbours:
    """Computes the log loss of a soft vote on the test rows, scaled to run from 0 to 1.

    A training row's vote weighs exp(-d² / (temperature · √Σs⁴)). The Euclidean distance d and the
    columns' standard deviations s are those of the model's own input, after any earlier steps.
    Only a fold's training rows vote on its test rows, so rows that the folds keep together never
    vote on each other.
    """

    def __init__(self, validation: CrossValidation) -> None:
        self._folds = [_SoftFold(validation, fold) for fold in validation.folds]

    def losses(self, subsets: Subsets) -> Iterator[float]:
        """Yield each subset's mean loss over the folds, or NaN if the model can't be fitted."""
        for batch in cut_batches(subsets, _BATCH):
            by_fold = np.column_stack([fold.losses(batch) for fold in self._folds])
            yield from by_fold.mean(axis=1).tolist()


class _SoftFold:
    """The loss on one fold. ``places`` are the positions that it uses among the fold's rows."""

    def __init__(self, validation: CrossValidation, fold: Fold) -> None:
        self.validation, self.fold = validation, fold
        (train, test), target, given = fold, validation.data.target, validation.weights.of_score
        weights = np.ones(len(test)) if given is None else given[test]
        trained = representative_rows(target[train], True, _MAX_TRAINED)
        tested = np.flatnonzero(weights)
        tested = tested[representative_rows(target[test[tested]], True, _MAX_TESTED)]
        self.places = np.concatenate([trained, len(train) + tested])
        self.classes = target[train[trained]], target[test[tested]]
        # The sample thins the large classes, which get their weight back.
        totals = np.bincount(target[test], weights)[self.classes[1]] / weights.sum()
        sampled = np.bincount(self.classes[1], weights[tested])[self.classes[1]]
        self.weights = weights[tested] * totals / sampled
        self.kept: tuple[np.ndarray, np.ndarray] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": None}

    def losses(self, batch: Subsets) -> np.ndarray:
        """Return the loss of each subset, from a table that all share if there is one."""
        pause()
        validation, rows = self.validation, np.concatenate(self.fold)[self.places]
        scaler, model = scaler_and_model(validation.estimator)
        is_standardised = type(scaler) is StandardScaler and scaler.with_std
        if is_standardised or (scaler is None and not isinstance(model, Pipeline)):
            return self._on_table(validation.data.table.values, rows, batch, is_standardised)
        losses, preparation = np.full(len(batch), np.nan), validation.preparation
        has_more_steps = isinstance(validation.prepared_model, Pipeline)
        if preparation and not has_more_steps and (prepared := preparation.of(self.fold)):
            own = [at for at, columns in enumerate(batch) if preparation.covered[columns].all()]
            outputs = [prepared.outputs(batch[place]) for place in own]
            with suppress(ValueError):  # No subset is covered, or the steps leave some text.
                losses[own] = self._on_table(_by_column(prepared.X), self.places, outputs)
        for place in np.flatnonzero(np.isnan(losses)).tolist():
            losses[place] = self._after_fit(batch[place])
        return losses

    def _on_table(
        self, values: Any, rows: np.ndarray, batch: Subsets, is_standardised: bool = False
    ) -> np.ndarray:
        """Return the losses of subsets of ``values[column, row]``, which is kept if it is small."""
        members, edges = flatten(batch)
        if values.shape[0] * len(rows) * len(self.validation.folds) <= WORKING_VALUES:
            scores, spreads = self.kept = self.kept or self._standardised(values[:, rows])
        elif sparse.issparse(values):
            # Columns without a value in these rows add nothing, and may be too many to unpack.
            values = values[:, rows]
            is_filled = np.diff(values.indptr)[members] > 0
            edges = np.concatenate([[0], is_filled.cumsum()])[edges]
            used, members = columns_used(members[is_filled])
            scores, spreads = self._standardised(values[used])
        else:
            used, members = columns_used(members)
            scores, spreads = self._standardised(values[np.ix_(used, rows)])
        spreads = np.sign(spreads) if is_standardised else spreads
        return self._losses(scores, spreads, members, edges)

    def _after_fit(self, columns: np.ndarray) -> float:
        """Return the loss of one subset, for steps that must be fitted on its columns together."""
        pause()
        validation, train = self.validation, self.fold[0]
        try:
            with repeatable():
                X = validation.table_of(columns)
                model = validation.fit(validation.model_for(columns), take_rows(X, train), train)
                X = take_rows(X, np.concatenate(self.fold)[self.places])
                while isinstance(model, Pipeline):
                    *steps, model = (step for _, step in model.steps)
                    for step in steps:
                        X = step.transform(X) if hasattr(step, "transform") else X
        except Exception:  # The same fit fails for the error, which reports it.
            return np.nan
        scores, spreads = self._standardised(_by_column(X))
        return self._losses(scores, spreads, *flatten([np.arange(len(scores))]))[0]

    def _standardised(self, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return standard scores and deviations, by the training rows. NaN counts as 0."""
        values = values.toarray() if sparse.issparse(values) else values
        values = np.array(values, np.float64, order="C")
        values[~np.isfinite(values)] = 0
        # Scaling first keeps the squares of huge and of tiny values finite.
        sizes = np.abs(values).max(axis=1, initial=np.finfo(np.float64).tiny)
        values /= sizes[:, None]
        trained = values[:, : len(self.classes[0])]
        values -= trained.mean(axis=1, keepdims=True)
        deviations = np.sqrt(np.vecdot(trained, trained) / trained.shape[1])
        values /= np.where(deviations > _FLAT, deviations, np.inf)[:, None]
        scores = values.clip(-_FARTHEST, _FARTHEST, out=values).astype(np.float32)
        return scores, (deviations > _FLAT) * deviations * sizes

    def _losses(
        self, scores: np.ndarray, spreads: np.ndarray, members: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        wrong = wrong_shares(scores, spreads, members, edges, *self.classes, _TEMPERATURE)
        losses = np.log1p(-wrong.astype(np.float64) / (1 + _VOTE_FLOOR))
        return (losses / np.log1p(-1 / (1 + _VOTE_FLOOR)) * self.weights).sum(axis=1)


def _by_column(X: Any) -> Any:
    """Return an array, frame or sparse matrix with a row for each of its columns."""
    return X.T.tocsr() if sparse.issparse(X) else np.asarray(X).T
