"""The contract of all engines, and what the fast ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Protocol

import numpy as np
from sklearn.base import clone

from deap_fs._runtime.relay import recorded
from deap_fs.engines._general import GeneralEngine
from deap_fs.engines._pace import Pace
from deap_fs.engines._scaling import ScaledColumns
from deap_fs.preparation import scaler_and_model, seeded
from deap_fs.scoring import CrossValidation, FoldScorer, likeliest

Subsets = Sequence[np.ndarray]

# A batch holds at most 32 MB of responses. Past 256 subsets, a larger one saves no more time.
_BATCH_VALUES = 4_000_000
_MAX_BATCH = 256


class Engine(Protocol):
    """A way to cross-validate subsets, each an ascending array of column positions."""

    def fold_scores(self, subsets: Subsets) -> Iterable[list[float] | Exception]:
        """Give, for each subset in turn, the score on each fold or the error that it raised.

        With several scorers, the list holds all the folds for the first, then for the next.
        """

    def close(self) -> None:
        """Let workers drop their copies of the data."""


class FastEngine(ABC):
    """Computes a model's responses for a batch of subsets, without fitting the model itself.

    It gives the estimator's own answer or steps aside. A fold whose responses hold NaN is fitted
    by the general engine, and so is a subset with a column that is unsafe to compute with.

    Attributes
    ----------
    models : tuple of type
        The classes that the engine stands in for. Their subclasses get the general engine.
    response_methods : tuple of str
        The methods of those models whose output `responses` can give. The others must follow from
        the last, by `derived`.
    rank_tie : float
        If a score depends on the order of two responses within this share, the fold is fitted.
    methods : list of str
        The response method that each scorer reads.
    response_method : str
        The method that all scorers read, or else the last of ``response_methods``.
    columns : ScaledColumns
        The values of X, and what the scaler does to them in each fold.
    max_size : int
        The size of the largest subset that the engine takes.
    pace : Pace
        Set it if a batch can take over a second, so that the batch is cut and a run can stop.
    fallback : Engine
        Takes larger subsets, and those that ``columns`` does not cover.
    """

    models: ClassVar[tuple[type, ...]]
    response_methods: ClassVar[tuple[str, ...]] = ("predict",)
    rank_tie: ClassVar[float] = 1e-10

    @staticmethod
    @abstractmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        """Say whether the engine implements these valid parameters, on this data."""

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        self.validation, self.columns, self.n_jobs = validation, columns, n_jobs
        self.model = scaler_and_model(validation.estimator)[1]
        self.methods = [str(scorer.response_method) for scorer in validation.scorers]
        is_mixed = len(set(self.methods)) > 1
        self.response_method = self.response_methods[-1] if is_mixed else self.methods[0]
        self.scorers = [FoldScorer(each, self.rank_tie) for each in validation.by_scorer()]
        self.general = GeneralEngine(validation, 1)
        self.fallback: Engine = self.general
        n_outputs = 1 if self.response_method == "predict" else len(validation.data.classes)
        self.batch_size = batch_size_for(len(validation.tested.rows) * n_outputs)
        self.max_size = validation.data.table.n_columns
        self.pace = Pace()

    @cached_property
    def dtype(self) -> np.dtype:
        """The dtype of the model's probabilities. For float32 input it differs between releases."""
        if self.columns.dtype == np.float64 or "predict_proba" not in self.methods:
            return np.dtype(np.float64)
        model, X = fit_on_toy_table(self.validation, self.columns.dtype)
        with recorded():
            return model.predict_proba(X).dtype

    def share_fits(self) -> None:
        """Let workers fit the subsets that the engine leaves, if it may leave many."""
        self.fallback = self.general = GeneralEngine(self.validation, self.n_jobs)

    @abstractmethod
    def responses(self, batch: Subsets) -> np.ndarray:
        """Return the output of `response_method` by subset and test row, or NaN if in doubt."""

    def derived(self, responses: np.ndarray, method: str) -> np.ndarray:
        """Turn `responses` into another method's output: by default, probabilities into labels."""
        return likeliest(responses, self.model)

    def passes_check(self, subsets: Subsets | None) -> bool:
        """Say whether the estimator's solver gets close enough to the engine on a few subsets."""
        return True

    def cover(self, subsets: Subsets) -> list[bool]:
        """Say, for each subset, whether this engine takes it, and not the fallback."""
        covered = self.columns.cover(subsets)
        return [is_in and len(each) <= self.max_size for each, is_in in zip(subsets, covered)]

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        """Cut subsets into the batches that `responses` takes."""
        return cut_batches(subsets, self.batch_size)

    def batch_scores(self, batch: Subsets) -> np.ndarray:
        """Return a row of fold scores for each subset, with NaN where the estimator must decide."""
        return self.scores_of(self.responses(batch))

    def scores_of(self, responses: np.ndarray, **others: np.ndarray) -> np.ndarray:
        """Apply the scorers, and give NaN for a fold whose responses hold it.

        ``others`` are the outputs of further methods that are at hand, and need not be derived.
        """
        given = others | {self.response_method: responses}
        by_method = {
            method: self._without_nan(
                given[method] if method in given else self.derived(responses, method)
            )
            for method in set(self.methods)
        }
        scores = []
        for method, scorer in zip(self.methods, self.scorers):
            own, in_doubt = by_method[method]
            scores.append(
                scorer(own) if in_doubt is None else np.where(in_doubt, np.nan, scorer(own))
            )
        return np.concatenate(scores, axis=1)

    def _without_nan(self, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return responses that a scorer can take and, if any held NaN, the folds that did."""
        if responses.dtype.kind != "f" or not (in_doubt := np.isnan(responses)).any():
            return responses, None
        rows_in_doubt = in_doubt.reshape(*responses.shape[:2], -1).any(axis=2)
        return np.where(in_doubt, 0.0, responses), self.validation.tested.sum_by_fold(rows_in_doubt)

    def fold_scores(self, subsets: Subsets) -> Iterator[Any]:
        covered = self.cover(subsets)
        own = self._own_scores([each for each, is_in in zip(subsets, covered) if is_in])
        if all(covered):
            return own
        rest = [each for each, is_in in zip(subsets, covered) if not is_in]
        others = iter(self.fallback.fold_scores(rest))
        return (next(own if is_in else others) for is_in in covered)

    def _own_scores(self, subsets: Subsets) -> Iterator[Any]:
        for batch in self.pace.cut(self.batches(subsets)):
            scores = self.batch_scores(batch)
            n_sure = np.isfinite(scores).sum(axis=1).tolist()
            fitted = iter(self.general.fold_scores([c for c, n in zip(batch, n_sure) if not n]))
            for columns, row, n in zip(batch, scores.tolist(), n_sure):
                if n == len(row):
                    yield row
                else:
                    yield self.general.completed(columns, row) if n else next(fitted)

    def close(self) -> None:
        self.general.close()
        self.fallback.close()


def fit_on_toy_table(validation: CrossValidation, dtype: Any) -> tuple[Any, np.ndarray]:
    """Return the estimator fitted on one made-up column, and that column."""
    data, model = validation.data, seeded(clone(validation.estimator))
    y = np.tile(data.classes, 3) if data.classification else np.arange(3.0)
    X = np.arange(len(y), dtype=dtype)[:, None]
    with recorded():
        return model.fit(X, y), X


def batch_size_for(values_each: int) -> int:
    """Return how many subsets to take at once, if each needs ``values_each`` numbers."""
    return max(1, min(_MAX_BATCH, _BATCH_VALUES // values_each))


def cut_batches(
    subsets: Subsets, size: int, max_columns: Callable[[Subsets], float] | None = None
) -> Iterator[Subsets]:
    """Yield runs of at most ``size`` subsets that use at most ``max_columns(run)`` columns in all.

    A subset that exceeds the limit by itself comes alone.
    """
    start, in_use = 0, set[int]()
    for position, columns in enumerate(subsets):
        is_full = position - start == size
        if max_columns is not None:
            in_use.update(columns.tolist())
            is_full = is_full or len(in_use) > max_columns(subsets[start : position + 1])
        if is_full and position > start:
            yield subsets[start:position]
            start, in_use = position, set(columns.tolist() if max_columns else ())
    if start < len(subsets):
        yield subsets[start:]


def columns_used(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct columns in ascending order, and each member's position among them."""
    places = np.bincount(members)
    used = places.nonzero()[0]
    places[used] = np.arange(len(used))
    return used, places[members]


def flatten(batch: Subsets, dtype: type = np.int64) -> tuple[np.ndarray, np.ndarray]:
    """Return all subsets end to end, and where each starts and the last stops."""
    return np.concatenate(batch, dtype=dtype), np.array([0, *accumulate(map(len, batch))])
