"""The feature selection problem: from a mask to (search error, size)."""

import copy
import math
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.exceptions import FitFailedWarning

from deap_fs._individuals import Mask, as_mask, unpack_key
from deap_fs._randomness import log_uniform, sample
from deap_fs._runtime.relay import Relay, raise_if_fatal
from deap_fs._runtime.threads import check_n_jobs
from deap_fs.data import Fold, Table
from deap_fs.engines import GeneralPath, Path, Task, fast_path_for
from deap_fs.problem._cache import digest, make_room
from deap_fs.problem._constraints import Constraints
from deap_fs.problem._space import SearchSpace

WORST = (math.inf, math.inf)
_PROBES = 40


class FeatureSelectionProblem:
    """Minimise the cross-validated error of a subset of columns, and its size.

    ``problem(mask)`` returns ``(search error, size)``. The error is ``1 - score``, or ``-score``
    for a negated loss, where the score is the mean of ``cross_val_score`` on folds drawn once.
    Each mask is computed once. A mask that is empty or breaks a constraint is not evaluated: it
    gets ``(inf, inf)``, which ranks last, and so does one on which the estimator raises.

    Parameters
    ----------
    X : array, list of rows, DataFrame or sparse matrix
    y : array of labels or numbers
    estimator : scikit-learn estimator, optional
        It is cloned. By default a ``StandardScaler`` and 3 nearest neighbours.
    cv : int, splitter or list of (train, test) rows, default 3
        A number gives folds that are stratified for a classifier and respect ``groups``.
    scoring : str or scorer, optional
        By default the estimator's own score.
    groups : array, optional
        Rows of one group are never on both sides of a split.
    n_jobs : int, optional
        As in scikit-learn, except that fast paths use every core by default.
    sample_weight : array, optional
        Weighs the rows in the score, and in the fit if the model takes weights.
    min_features, max_features : int, optional
        Bounds on the number of columns.
    required : list of names or indices, optional
        Columns in every subset.
    feature_groups : list or dict of lists of names or indices, optional
        Columns that are selected together or not at all. Unlisted columns stand alone.
    costs : array, or dict by name or index, optional
        A cost per column. Total cost then replaces size as the second objective.
    max_cost : float, optional
    fast_path : bool, default True
        False fits the estimator itself for every subset.
    feature_names : list of str, optional
        Names for results and constraints; by default a DataFrame's, or x0, x1 and so on.

    Attributes
    ----------
    n_computed : int
        Masks cross-validated so far; repeats are not counted.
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
    __slots__ = (
        "_failures",
        "_quiet",
        "_relay",
        "_works",
        "cache",
        "n_computed",
        "n_jobs",
        "path",
        "space",
        "task",
    )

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
    ) -> None:
        check_n_jobs(n_jobs)
        table = X if isinstance(X, Table) else Table(X, feature_names)
        task = Task(table, y, estimator, cv, scoring, groups, sample_weight)
        rules = Constraints(
            task.table, min_features, max_features, required, feature_groups, costs, max_cost
        )
        self._start(task, SearchSpace(rules, task.table.constant), n_jobs, fast_path)

    def _start(self, task: Task, space: SearchSpace, n_jobs: int | None, fast_path: bool) -> None:
        self.task, self.space, self.n_jobs = task, space, n_jobs
        fast = fast_path_for(task, n_jobs) if fast_path else None
        self.path: Path = fast or GeneralPath(task, n_jobs)
        self.cache: dict[bytes, float] = {}
        self.n_computed = 0
        self._failures: tuple[int, Exception] | None = None
        self._quiet = self._works = False
        self._relay = Relay()

    @property
    def n_features(self) -> int:
        """The number of columns, and so of bits in a mask."""
        return self.task.table.n_columns

    @property
    def feature_names(self) -> list[str]:
        """The name of each column."""
        return self.task.table.names

    @property
    def objective_names(self) -> tuple[str, str]:
        """What the two objectives are called in tables and plots."""
        return "search error", "features" if self.space.rules.costs is None else "cost"

    @property
    def folds(self) -> list[Fold]:
        """The training and test rows of each fold."""
        return self.task.folds

    @property
    def uses_fast_path(self) -> bool:
        """Whether subsets are scored without fitting the estimator itself."""
        return not isinstance(self.path, GeneralPath)

    def __call__(self, mask: Any) -> tuple[float, float]:
        return self.evaluate_batch([mask])[0]

    def evaluate_batch(self, masks: Sequence[Any]) -> list[tuple[float, float]]:
        """Return the objectives of many masks; far quicker than one call for each."""
        masks = [self._checked(mask) for mask in masks]
        make_room(self.cache)
        keys = [mask.key() if self.space.allows(mask) else None for mask in masks]
        names = [key and digest(key) for key in keys]
        new = {name: key for name, key in zip(names, keys) if name and name not in self.cache}
        if new:
            self._compute(new)
        return [self._objectives(mask, name) for mask, name in zip(masks, names)]

    def on_folds(self, folds: list[Fold], n_jobs: int | None) -> Self:
        """Return the same problem on other folds. It shares the data, but not the cache."""
        twin, task = object.__new__(type(self)), copy.copy(self.task)
        task.folds = folds
        twin._start(task, self.space, n_jobs, self.uses_fast_path)
        return twin

    def errors_or_inf(self, masks: Sequence[Mask]) -> np.ndarray:
        """Return `fold_errors`, with infinity for a mask that fails, which is counted as usual."""
        errors = np.full((len(masks), len(self.folds)), np.inf)
        for row, scores in zip(errors, self._fold_scores(masks)):
            if self._mean_error(scores) < math.inf:
                row[:] = self.task.errors(np.asarray(scores))
        return errors

    def known(self, mask: Mask) -> tuple[float, float] | None:
        """Return a mask's objectives if they have been computed, and otherwise None."""
        name = digest(mask.key())
        return self._objectives(mask, name) if name in self.cache else None

    def fold_errors(self, masks: Sequence[Any]) -> np.ndarray:
        """Return the error of each mask on each fold, a row per mask."""
        rows = self._fold_scores(masks)
        for row in rows:
            if isinstance(row, Exception):
                raise row
        return self.task.errors(np.array(rows, dtype=np.float64))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Span a run, whose failures give one warning at the end, and other warnings one each."""
        if self._quiet:
            yield
            return
        self._quiet, self._failures, self._relay = True, None, Relay()
        try:
            yield
        finally:
            self._quiet = False
            self.path.close()
        self._warn()

    def raise_first_failure(self) -> None:
        """Raise what the estimator first raised, if it ever did."""
        if self._failures:
            raise self._failures[1]

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        # A pool sends the problem with every chunk of work, so the cache stays at home.
        return None, {name: getattr(self, name) for name in self.__slots__} | {"cache": {}}

    def __repr__(self) -> str:
        return (
            f"<FeatureSelectionProblem: {self.task.table.n_rows} rows, {self.n_features} columns, "
            f"{len(self.folds)} folds, {'fast' if self.uses_fast_path else 'general'} path>"
        )

    def _checked(self, individual: Any) -> Mask:
        mask = as_mask(individual)
        if len(mask) != self.space.n_features:
            raise ValueError(
                f"The mask has {len(mask)} bits, but X has {self.n_features} columns: "
                "give one bit per column."
            )
        return mask

    def _fold_scores(self, masks: Sequence[Any]) -> list[Any]:
        subsets = [np.array(self._checked(mask).indices, dtype=np.int64) for mask in masks]
        if not all(map(len, subsets)):
            raise ValueError("An empty mask has no error: select at least one column.")
        with self._relay.once():
            return list(self.path.fold_scores(subsets))

    def _objectives(self, mask: Mask, name: bytes | None) -> tuple[float, float]:
        error = self.cache[name] if name else math.inf
        return WORST if error == math.inf else (error, self.space.size(mask))

    def _compute(self, keys: dict[bytes, Any]) -> None:
        had_failed = self._failures is not None
        subsets = [unpack_key(key, self.space.n_features) for key in keys.values()]
        with self._relay.once():
            for name, scores in zip(keys, self.path.fold_scores(subsets), strict=True):
                self.cache[name] = self._mean_error(scores)
                self.n_computed += 1
            is_broken = not self._works and not self._any_subset_works()
        if is_broken:
            for name in keys:  # so that asking again raises again
                del self.cache[name]
            self.raise_first_failure()
        if not had_failed and not self._quiet:
            self._warn()

    def _mean_error(self, scores: Any) -> float:
        if not isinstance(scores, Exception):
            error = float(self.task.errors(sum(scores) / len(scores)))
            if math.isfinite(error):
                self._works = True
                # Rounding noise must not make one of two equal errors look better.
                return float(f"{error:.13g}") if self.task.is_loss else round(error, 12) + 0.0
            scores = ValueError(
                f"The scorer gave {list(map(float, scores))} on the folds. Scores must be finite: "
                "use larger test folds, or another scoring."
            )
        raise_if_fatal(scores)
        count, first = self._failures or (0, scores)
        self._failures = count + 1, first
        return math.inf

    def _any_subset_works(self) -> bool:
        """Try subsets of every size, so that a broken estimator is found before the long work."""
        rng, genes = random.Random(0), self.space.genes
        for _ in range(_PROBES if genes else 0):
            mask = self.space.mask(sample(genes, log_uniform(1, len(genes), rng), rng), rng)
            (scores,) = self.path.fold_scores([np.array(mask.indices)])
            if not isinstance(scores, Exception) and np.isfinite(scores).all():
                self._works = True
                break
        return self._works

    def _warn(self) -> None:
        if self._failures:
            count, first = self._failures
            warnings.warn(
                f"The estimator failed on {count} of the subsets tried, which rank last. "
                f"The first error was {type(first).__name__}: {first}",
                FitFailedWarning,
                stacklevel=4,
            )
