"""The feature selection problem: from a mask to (search error, size)."""

import math
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.exceptions import FitFailedWarning

from deap_fs._checks import check_choice
from deap_fs._individuals import Mask, as_mask, unpack_key
from deap_fs._randomness import log_uniform, sample
from deap_fs._runtime.relay import Relay, raise_if_fatal
from deap_fs._runtime.threads import check_n_jobs
from deap_fs.data import Dataset, Folds, draw_folds, is_a_count, take_rows
from deap_fs.engines import (
    CrossValidation,
    Engine,
    FastEngine,
    GeneralEngine,
    Scorer,
    check_columns,
    check_outputs,
    declared_task,
    default_estimator,
    engine_for,
    is_tabular,
)
from deap_fs.problem._cache import Record, digest, make_room
from deap_fs.problem._checkpoint import CheckpointMixin
from deap_fs.problem._constraints import Constraints
from deap_fs.problem._features import Features
from deap_fs.problem._space import SearchSpace

WORST = (math.inf, math.inf)
# If the first subsets all fail, so many random ones are tried before the estimator is given up.
_LAST_TRIES = 40


class FeatureSelectionProblem(CheckpointMixin):
    """Minimise the cross-validated error of a subset of columns, and its size.

    ``problem(mask)`` returns ``(search error, size)``. The error is ``1 - score``, or ``-score``
    for a negated loss, where the score is the mean of ``cross_val_score`` on folds drawn once.
    Each mask is computed once. A mask that is empty or breaks a constraint is not evaluated: it
    gets ``(inf, inf)``, which ranks last, and so does one on which the estimator raises.

    Parameters
    ----------
    X : array, list of rows, sparse matrix, or pandas, polars or Arrow frame
    y : labels or numbers, a table of them with a column per output, or survival records
    estimator : scikit-learn estimator, optional
        It is cloned. By default `KNNClassifier` or `KNNRegressor`, behind a ``StandardScaler``
        or, if X has text or missing values, behind `tabular`.
    cv : int, splitter or list of (train, test) rows, default 3
        A number gives folds that are stratified for a classifier and respect ``groups``.
    scoring : str or scorer, optional
        By default the estimator's own score.
    groups : array, optional
        Rows of one group are never on both sides of a split.
    n_jobs : int, optional
        As in scikit-learn, except that fast engines use every core by default.
    sample_weight : array, optional
        Weighs the rows in the score, and in the fit if the model takes weights. Under metadata
        routing, the requests of the estimator and the scorer decide.
    min_features, max_features : int, optional
        Bounds on the number of features.
    required : list of names or indices, optional
        Columns or named groups that are in every subset.
    feature_groups : list or dict of lists of names or indices, optional
        Columns that are selected together or not at all. Unlisted columns stand alone. In a
        dict, each group counts and shows as one feature, under its key; in a list, as its columns.
    costs : array, or dict by name or index, optional
        A cost per column or named group. Total cost then replaces size as the second objective.
    max_cost : float, optional
    fast_path : bool, default True
        False fits the model itself for every subset.
    feature_names : list of str, optional
        Names for results and constraints; by default a DataFrame's, or x0, x1 and so on.
    task : {"auto", "classification", "regression"}, default "auto"
        With "auto", the estimator decides, or else the scorer, or else the dtype of y. For bare
        whole numbers the data decide, and results print the choice.

    Attributes
    ----------
    space : SearchSpace
        ``space.repair(mask)`` makes a mask feasible.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> error, size = problem([1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1])
    >>> round(error, 2), size
    (0.04, 4.0)
    """

    # With a __dict__, Toolbox.register would copy the counters, and the copies would go stale.
    __slots__ = ("_engine", "_is_running", "_relay", "_validation", "n_jobs", "record", "space")

    def __init__(
        self,
        X: Any,
        y: Any,
        estimator: Any = None,
        *,
        cv: Any = 3,
        scoring: Any = None,
        groups: Any = None,
        n_jobs: int | None = None,
        sample_weight: Any = None,
        min_features: int = 1,
        max_features: int | None = None,
        required: Any = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
        fast_path: bool = True,
        feature_names: Sequence[str] | None = None,
        task: str = "auto",
    ) -> None:
        check_n_jobs(n_jobs)
        self._note_choices(cv, estimator, task)
        with Relay().once():  # It also guards the warning filters against other threads' fits.
            if isinstance(X, Dataset):  # The selector and `assess` have checked their data.
                data = X
            else:
                task = declared_task(task, estimator, scoring)
                by_row = {"groups": groups, "sample_weight": sample_weight}
                data = Dataset(X, y, task=task, feature_names=feature_names, **by_row)
            rules = Constraints(
                data.table, min_features, max_features, required, feature_groups, costs, max_cost
            )
            space = SearchSpace(rules, data.unselectable)
            estimator = default_estimator(data) if estimator is None else estimator
            if is_a_count(cv):  # A splitter gives its own warning.
                data.warn_of_lone_classes()
            folds = draw_folds(cv, data, None, scoring)
            validation = CrossValidation(data, estimator, scoring, folds, _selectable(space))
            check_outputs(validation)
            self._start(validation, space, n_jobs, fast_path)
            # The models of fast engines take any ordinary numbers, and `tabular` any column.
            if not (isinstance(self._engine, FastEngine) or is_tabular(estimator)):
                self._check_columns(~data.table.extreme)

    def _start(
        self, validation: CrossValidation, space: SearchSpace, n_jobs: int | None, fast_path: bool
    ) -> None:
        self._validation, self.space, self.n_jobs = validation, space, n_jobs
        self._engine: Engine = engine_for(validation, n_jobs, fast_path)
        self.record, self._relay, self._is_running = Record(), Relay(), False

    @property
    def data(self) -> Dataset:
        """X, y, groups and weights, as they were checked."""
        return self._validation.data

    @property
    def estimator(self) -> Any:
        """The unfitted model that judges the subsets."""
        return self._validation.estimator

    @property
    def scorer(self) -> Scorer:
        """The scorer, with its ``name`` and the ``error_name`` of the first objective."""
        return self._validation.scorer

    @property
    def scoring(self) -> Any:
        """The ``scoring`` argument."""
        return self._validation.scoring

    @property
    def score_weights(self) -> np.ndarray | None:
        """The sample weights that the scorer gets, if any."""
        return self._validation.weights.of_score

    @property
    def folds(self) -> Folds:
        """The training and test rows of each fold."""
        return self._validation.folds

    @property
    def task(self) -> str:
        """One of "classification", "regression" and "survival"."""
        return self.data.task

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided from the data, such as the task and the kind of folds, in sentences."""
        return self.data.notes + self.folds.notes

    @property
    def n_features(self) -> int:
        """The number of columns, and so of bits in a mask."""
        return self.space.n_features

    @property
    def feature_names(self) -> list[str]:
        """The name of each column."""
        return self.data.table.names

    @property
    def features(self) -> Features:
        """What sizes count. Its ``names`` are those of the named groups and the other columns."""
        return self.space.features

    @property
    def objective_names(self) -> tuple[str, str]:
        """What the two objectives are called in tables and plots."""
        return "search error", self.space.size_name

    @property
    def uses_fast_path(self) -> bool:
        """Whether a fast engine scores the subsets, without fitting the estimator itself."""
        return not isinstance(self._engine, GeneralEngine)

    @property
    def n_computed(self) -> int:
        """The number of masks cross-validated so far; repeats are not counted."""
        return self.record.n_computed

    @property
    def cache(self) -> dict[bytes, float]:
        """The search error of each mask that is remembered, by a digest of the mask."""
        return self.record.errors

    def __call__(self, mask: Any) -> tuple[float, float]:
        return self.evaluate_batch([mask])[0]

    def evaluate_batch(self, masks: Sequence[Any]) -> list[tuple[float, float]]:
        """Return the objectives of many masks, far more quickly than one call for each.

        Parameters
        ----------
        masks : sequence of bit strings

        Returns
        -------
        list of (search error, size)
        """
        masks, cache = [self._checked(mask) for mask in masks], self.cache
        make_room(cache)
        keys = [mask.key() if self.space.allows(mask) else None for mask in masks]
        names = [key and digest(key) for key in keys]
        if new := {name: key for name, key in zip(names, keys) if name and name not in cache}:
            self._compute(new)
        return [
            self._objectives(mask, cache[n] if n else math.inf) for mask, n in zip(masks, names)
        ]

    def fold_errors(self, masks: Sequence[Any], *, on_failure: str = "raise") -> np.ndarray:
        """Return the error of each mask on each fold. The cache and constraints play no part.

        Parameters
        ----------
        masks : sequence of bit strings
        on_failure : {"raise", "rank_last"}, default "raise"
            With "rank_last", a mask that fails has infinite errors and is counted, as in a search.

        Returns
        -------
        ndarray of shape (masks, folds)
        """
        check_choice("on_failure", on_failure, ("raise", "rank_last"))
        errors = np.full((len(masks), len(self.folds)), np.inf)
        for row, scores in zip(errors, self._fold_scores(self._subsets(masks))):
            if on_failure == "raise" and isinstance(scores, Exception):
                raise scores
            if on_failure == "raise" or self._counted_error(scores) < math.inf:
                row[:] = self.scorer.errors(np.asarray(scores))
        return errors

    def recompute(self, masks: Sequence[Mask]) -> list[tuple[float, float]]:
        """Return the objectives of masks as computed now, without any effect on the record."""
        errors = map(self._mean_error, self._fold_scores(self._subsets(masks)))
        return list(map(self._objectives, masks, errors))

    def fitted(self, mask: Mask, rows: np.ndarray) -> tuple[Any, Any]:
        """Return the estimator fitted on a subset and some rows, and that subset of all of X."""
        validation, (columns,) = self._validation, self._subsets([mask])
        X = validation.table_of(columns)
        return validation.fit(validation.model_for(columns), take_rows(X, rows), rows), X

    def known(self, mask: Any) -> tuple[float, float] | None:
        """Return a mask's objectives if they are in the cache, and otherwise None."""
        mask = as_mask(mask)
        error = self.cache.get(digest(mask.key()))
        return None if error is None else self._objectives(mask, error)

    def on_folds(self, folds: Folds, n_jobs: int | None) -> Self:
        """Return the same problem on other folds. It shares the data, but not the record."""
        twin = object.__new__(type(self))
        twin._start(self._validation.on_folds(folds), self.space, n_jobs, self.uses_fast_path)
        return twin

    @contextmanager
    def running(self) -> Iterator[None]:
        """Span a run, whose failures give one warning at the end, and other warnings one each."""
        if self._is_running:
            yield
            return
        # An extreme column leaves other subsets alone, but a search would quietly pass it over.
        self._check_columns(self.data.table.extreme)
        self._is_running, self._relay = True, Relay()
        self.record.forget_failures()
        try:
            yield
        finally:
            self._is_running = False
            self.close()
        self._warn()

    def close(self) -> None:
        """Let workers drop their copies of the data. A later evaluation sends it again."""
        self._engine.close()

    def raise_first_failure(self) -> None:
        """Raise what the estimator first raised, if it ever did."""
        if self.record.first_failure is not None:
            raise self.record.first_failure

    def __repr__(self) -> str:
        shape = f"{self.data.n_rows} rows, {self.n_features} columns, {len(self.folds)} folds"
        engine = "fast" if self.uses_fast_path else "general"
        return f"<FeatureSelectionProblem: {self.task}, {shape}, {engine} engine>"

    def _check_columns(self, suspect: np.ndarray) -> None:
        if suspect.any():
            columns = _selectable(self.space)
            check_columns(self._validation, columns, columns[suspect[columns]])

    def _checked(self, individual: Any) -> Mask:
        mask = as_mask(individual)
        if len(mask) != self.space.n_features:
            raise ValueError(
                f"The mask has {len(mask)} bits, but X has {self.n_features} columns: "
                "give one bit per column."
            )
        return mask

    def _subsets(self, masks: Sequence[Any]) -> list[np.ndarray]:
        subsets = [np.array(self._checked(mask).indices, dtype=np.int64) for mask in masks]
        if not all(map(len, subsets)):
            raise ValueError("An empty mask has no error: select at least one column.")
        return subsets

    def _fold_scores(self, subsets: Sequence[np.ndarray]) -> list[Any]:
        with self._relay.once():
            return list(self._engine.fold_scores(subsets))

    def _objectives(self, mask: Mask, error: float) -> tuple[float, float]:
        return WORST if error == math.inf else (error, self.space.size(mask))

    def _compute(self, keys: dict[bytes, Any]) -> None:
        """Cache the errors of new masks. Each is stored as it comes, so Ctrl-C loses none."""
        record, had_failed = self.record, self.record.n_failures > 0
        subsets = [unpack_key(key, self.space.n_features) for key in keys.values()]
        with self._relay.once():
            for name, scores in zip(keys, self._engine.fold_scores(subsets), strict=True):
                record.errors[name] = self._counted_error(scores)
                record.n_computed += 1
        if not record.has_worked and not self._any_subset_works():
            for name in keys:  # Asking again must raise again.
                del record.errors[name]
            self.raise_first_failure()
        if not had_failed and not self._is_running:
            self._warn()

    def _mean_error(self, scores: Any) -> float:
        """Return the search error for fold scores, or infinity for an exception or NaN."""
        if isinstance(scores, Exception):
            return math.inf
        scorer = self._validation.scorer
        error = float(scorer.errors(sum(scores) / len(scores)))
        if not math.isfinite(error):
            return math.inf
        # Rounding noise must not make one of two equal errors look better.
        return float(f"{error:.13g}") if scorer.is_loss else round(error, 12) + 0.0

    def _counted_error(self, scores: Any) -> float:
        """Return the search error, and note in the record whether the subset worked."""
        if (error := self._mean_error(scores)) < math.inf:
            self.record.has_worked = True
        elif isinstance(scores, Exception):
            raise_if_fatal(scores)
            self.record.add_failure(scores)
        else:
            advice = "Scores must be finite: use larger test folds, or another scoring."
            self.record.add_failure(ValueError(f"The scorer gave {scores} on the folds. {advice}"))
        return error

    def _any_subset_works(self) -> bool:
        """Try subsets of every size, so that a broken estimator is found before the long work."""
        rng, genes = random.Random(0), self.space.genes
        for _ in range(_LAST_TRIES if genes else 0):
            mask = self.space.mask(sample(genes, log_uniform(1, len(genes), rng), rng), rng)
            if self.recompute([mask]) != [WORST]:
                self.record.has_worked = True
                break
        return self.record.has_worked

    def _warn(self) -> None:
        if (first := self.record.first_failure) is not None:
            warnings.warn(
                f"The estimator failed on {self.record.n_failures} of the subsets tried, which "
                f"rank last. The first error was {type(first).__name__}: {first}",
                FitFailedWarning,
                stacklevel=4,
            )


def _selectable(space: SearchSpace) -> np.ndarray:
    return np.sort(space.columns(space.genes)).astype(np.intp)
