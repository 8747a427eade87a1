"""The feature selection problem: from a mask to its objectives, such as (search error, size)."""

import math
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, starmap
from typing import Any, Self

import numpy as np
from sklearn.exceptions import FitFailedWarning

from deap_fs._checks import check_choice
from deap_fs._individuals import Mask, as_mask, unpack_key
from deap_fs._randomness import log_uniform, sample
from deap_fs._runtime.pauses import pause
from deap_fs._runtime.relay import Relay
from deap_fs._runtime.threads import check_n_jobs
from deap_fs.data import Dataset, Folds, draw_folds, is_a_count, take_rows
from deap_fs.engines import (
    Engine,
    FastEngine,
    GeneralEngine,
    SoftNeighbours,
    check_columns,
    check_outputs,
    declared_task,
    default_estimator,
    engine_for,
)
from deap_fs.preparation import is_tabular
from deap_fs.problem._cache import Record, digest, make_room, text_of
from deap_fs.problem._checkpoint import CheckpointMixin
from deap_fs.problem._constraints import Constraints
from deap_fs.problem._errors import errors_by_fold, search_error, search_errors
from deap_fs.problem._features import Features
from deap_fs.problem._objectives import ObjectiveList, Objectives
from deap_fs.problem._soft_error import NEIGHBOURS, soft_loss_of, with_loss
from deap_fs.problem._space import SearchSpace
from deap_fs.scoring import CrossValidation, OwnLoss, Scorer, check_scorers, needs_of

# Random subsets to try if the first ones all fail, before the estimator's error is raised.
_LAST_TRIES = 40


class FeatureSelectionProblem(CheckpointMixin):
    """Minimise the cross-validated error of a subset of columns, and its size.

    ``problem(mask)`` returns ``(search error, size)``. The error is ``1 - score``, or ``-score``
    for a negated loss, where the score is the mean of ``cross_val_score`` on folds drawn once.
    Each mask is computed once. A mask that is empty or breaks a constraint is not evaluated: it
    gets ``(inf, inf)``, which ranks last, and so does one on which the estimator raises. With
    ``objectives``, the tuple has a value for each of those.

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
        A cost per column or named group. By default, total cost then replaces size as an objective.
    max_cost : float, optional
    fast_path : bool, default True
        False fits the model itself for every subset.
    feature_names : list of str, optional
        Names for results and constraints; by default a DataFrame's, or x0, x1 and so on.
    task : {"auto", "classification", "regression"}, default "auto"
        With "auto", the estimator decides, or else the scorer, or else the dtype of y. For bare
        whole numbers the data decide, and results print the choice.
    objectives : list, optional
        Two or more, in any order, all of which are minimised. Each is "error", "size", "cost", a
        scorer, or a ``(name, function)`` pair, whose function takes a boolean array with an entry
        per column and returns a number. A scorer counts as its error, and all scorers judge the
        same fits. A pair can also give any other entry a name. The entry "soft_error" is a smooth
        form of "error", which still falls when that is zero: the log loss of a soft vote for
        nearest neighbours, and for other classifiers that of their probabilities, or else of the
        softmax of their margins. For regression it is the error.

    Attributes
    ----------
    space : SearchSpace
        ``space.repair(mask)`` makes a mask feasible.
    objectives : Objectives
        Their ``names`` and ``kinds``, and their ``fields`` in a search's logbook.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> error, size = problem([1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 1])
    >>> round(error, 2), size
    (0.04, 4.0)
    >>> objectives = ["f1_macro", "size", ("last column", lambda mask: mask.nonzero()[0].max())]
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True), objectives=objectives)
    >>> problem.objective_names
    ('search error (1 - f1_macro)', 'features', 'last column')
    >>> problem([1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0])[1:]
    (3.0, 9.0)
    """

    # With a __dict__, Toolbox.register would copy the counters, and the copies would go stale.
    __slots__ = (
        "_engine",
        "_is_running",
        "_relay",
        "_soft",
        "_validation",
        "n_jobs",
        "objectives",
        "record",
        "space",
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
        task: str = "auto",
        objectives: Sequence[Any] | None = None,
    ) -> None:
        listed = ObjectiveList(objectives, scoring, has_costs=costs is not None)
        self._note_choices(cv, estimator, task)
        with Relay().once():  # It also guards the warning filters against other threads' fits.
            task = declared_task(task, estimator, *listed.scorings or [None])
            by_row = {"groups": groups, "sample_weight": sample_weight}
            data = Dataset(X, y, task=task, feature_names=feature_names, **by_row)
            rules = Constraints(
                data.table, min_features, max_features, required, feature_groups, costs, max_cost
            )
            self._set_up(data, estimator, cv, listed, rules, n_jobs, fast_path)

    def _set_up(
        self,
        data: Dataset,
        estimator: Any,
        cv: Any,
        listed: ObjectiveList,
        rules: Constraints,
        n_jobs: int | None,
        fast_path: bool,
    ) -> None:
        check_n_jobs(n_jobs)
        scoring, *others = listed.scorings or [None]
        space = SearchSpace(rules, data.unselectable, len(listed.entries))
        estimator = default_estimator(data) if estimator is None else estimator
        soft_loss = soft_loss_of(estimator, data) if listed.is_soft else None
        if is_a_count(cv):  # A splitter gives its own warning.
            data.warn_of_lone_classes()
        folds = draw_folds(cv, data, None, needs=needs_of(listed.scorings if others else scoring))
        others += [soft_loss] * isinstance(soft_loss, OwnLoss)
        validation = CrossValidation(data, estimator, scoring, folds, others)
        self.objectives = Objectives(listed, validation.scorers, space, soft_loss)
        check_outputs(validation)
        check_scorers(validation)
        self._start(validation, space, n_jobs, fast_path)
        # The models of fast engines take any ordinary numbers, and `tabular` any column.
        if not (isinstance(self._engine, FastEngine) or is_tabular(estimator)):
            self._check_columns(~data.table.extreme)

    def _start(
        self, validation: CrossValidation, space: SearchSpace, n_jobs: int | None, fast_path: bool
    ) -> None:
        self._validation, self.space, self.n_jobs = validation, space, n_jobs
        self._engine: Engine = engine_for(validation, n_jobs, fast_path)
        self._soft = SoftNeighbours(validation) if self.objectives.soft_loss == NEIGHBOURS else None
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
    def validation(self) -> CrossValidation:
        """All that defines the error of a subset, for code that fits the estimator itself."""
        return self._validation

    @property
    def scorer(self) -> Scorer:
        """The scorer of "error", or else the first, with its ``name`` and its ``error_name``."""
        return self._validation.scorer

    @property
    def scoring(self) -> Any:
        """That scorer as it was given: usually the ``scoring`` argument."""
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
    def objective_names(self) -> tuple[str, ...]:
        """What the objectives are called in tables and plots."""
        return self.objectives.names

    @property
    def objective_kinds(self) -> tuple[str, ...]:
        """For each objective: "error" for any scorer, "soft_error", "size", "cost", "function"."""
        return self.objectives.kinds

    @property
    def fitness_class(self) -> type:
        """The DEAP ``Fitness`` that minimises the objectives, for individuals of your own."""
        return self.space.fitness_class

    @property
    def uses_fast_path(self) -> bool:
        """Whether a fast engine scores the subsets, without fitting the estimator itself."""
        return not isinstance(self._engine, GeneralEngine)

    @property
    def n_computed(self) -> int:
        """The number of masks cross-validated so far; repeats are not counted."""
        return self.record.n_computed

    @property
    def cache(self) -> dict[bytes, Any]:
        """What was computed for each mask that is remembered, by a digest of the mask."""
        return self.record.errors

    def __call__(self, mask: Any) -> tuple[float, ...]:
        return self.evaluate_batch([mask])[0]

    def evaluate_batch(self, masks: Sequence[Any]) -> list[tuple[float, ...]]:
        """Return the objectives of many masks, far more quickly than one call for each.

        Parameters
        ----------
        masks : sequence of bit strings

        Returns
        -------
        list of tuple
            The objectives of each mask, by default (search error, size).
        """
        masks, cache = self._checked(masks), self.cache
        self.record.charge(masks)
        make_room(cache)
        keys = [ok and mask.key() for mask, ok in zip(masks, self.space.allowed(masks))]
        names = [key and digest(key) for key in keys]
        if new := {name: key for name, key in zip(names, keys) if name and name not in cache}:
            self._compute(new)
        return self.objectives.values(masks, [cache[name] if name else math.inf for name in names])

    def fold_errors(self, masks: Sequence[Any], *, on_failure: str = "raise") -> np.ndarray:
        """Return the error of each mask on each fold. The cache and constraints play no part.

        The error is that of ``scorer``.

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
        self.record.charge(masks := self._checked(masks))
        errors = np.full((len(masks), len(self.folds)), np.inf)
        for row, scores in zip(errors, self._fold_scores(self._subsets(masks))):
            if isinstance(scores, Exception):
                if on_failure == "raise":
                    raise scores
                self._counted(scores)
            elif (
                on_failure == "raise"
                or self._counted(search_error(self.scorer, scores[: len(row)])) < math.inf
            ):
                row[:] = errors_by_fold(self.scorer, scores[: len(row)])
        return errors

    def recompute(self, masks: Sequence[Mask]) -> list[tuple[float, ...]]:
        """Return the objectives of masks as computed now, without any effect on the record."""
        self.record.charge(masks := self._checked(masks))
        with self._relay.once():
            outcomes = list(self._outcomes(self._subsets(masks)))
        computed = [math.inf if isinstance(each, Exception) else each for each in outcomes]
        return self.objectives.values(masks, computed)

    def fitted(self, mask: Mask, rows: np.ndarray) -> tuple[Any, Any]:
        """Return the estimator fitted on a subset and some rows, and that subset of all of X."""
        validation, (columns,) = self._validation, self._subsets([mask])
        X = validation.table_of(columns)
        return validation.fit(validation.model_for(columns), take_rows(X, rows), rows), X

    def known(self, mask: Any) -> tuple[float, ...] | None:
        """Return a mask's objectives if they are in the cache, and otherwise None."""
        mask = as_mask(mask)
        computed = self.cache.get(digest(mask.key()))
        return None if computed is None else self.objectives.values([mask], [computed])[0]

    def ordinary_errors(self, masks: Sequence[Mask]) -> list[float]:
        """Return the search error behind the "soft_error" of masks that have been evaluated."""
        entries = [self.cache.get(digest(mask.key())) for mask in masks]
        forgotten = [mask for mask, entry in zip(masks, entries) if entry is None]
        with self._relay.once():
            again = iter(list(self._outcomes(self._subsets(forgotten))))
        entries = [entry or next(again) for entry in entries]
        return [entry[0] if isinstance(entry, tuple) else math.inf for entry in entries]

    def on_folds(self, folds: Folds, n_jobs: int | None) -> Self:
        """Return the same problem on other folds. It shares the data, but not the record."""
        twin = object.__new__(type(self))
        twin.objectives = self.objectives
        twin._start(self._validation.on_folds(folds), self.space, n_jobs, self.uses_fast_path)
        return twin

    def with_objectives(self, objectives: Sequence[Any]) -> Self:
        """Return a problem with the same data, model, folds and constraints, and other objectives.

        Parameters
        ----------
        objectives : list
            As in the constructor. "error" is the error of this problem's ``scorer``.

        Returns
        -------
        FeatureSelectionProblem
            Its cache is its own.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
        >>> problem.with_objectives(["f1_macro", "size"]).objective_names
        ('search error (1 - f1_macro)', 'features')
        """
        rules, twin = self.space.rules, object.__new__(type(self))
        listed = ObjectiveList(objectives, self.scoring, rules.costs is not None, is_copy=True)
        twin._note_choices(self.folds, self.estimator, self.task)
        with Relay().once():
            twin._set_up(
                self.data,
                self.estimator,
                self.folds,
                listed,
                rules,
                self.n_jobs,
                self.uses_fast_path,
            )
        return twin

    @contextmanager
    def running(self) -> Iterator[bool]:
        """Treat a block as one run: failed fits give one warning at its end, and none repeats.

        It yields whether the run is the outermost one, and not a step of a selector's fit.
        """
        if self._is_running:
            yield False
            return
        # A column with extreme values fails only its own subsets, which a search would hide.
        self._check_columns(self.data.table.extreme)
        self._is_running, self._relay = True, Relay()
        self.record.forget_failures()
        try:
            yield True
        finally:
            self._is_running = False
            self.close()
        self._warn()

    def close(self) -> None:
        """Let workers drop their copies of the data. A later evaluation sends it again."""
        self._engine.close()

    def raise_first_failure(self) -> None:
        """Raise what the estimator or an objective first raised, if any ever did."""
        if self.record.first_failure is not None:
            raise self.record.first_failure

    def __repr__(self) -> str:
        shape = f"{self.data.n_rows} rows, {self.n_features} columns, {len(self.folds)} folds"
        engine = "fast" if self.uses_fast_path else "general"
        return f"<FeatureSelectionProblem: {self.task}, {shape}, {engine} engine>"

    def _check_columns(self, suspect: np.ndarray) -> None:
        if suspect.any():
            columns = np.sort(self.space.columns(self.space.free_groups)).astype(np.intp)
            check_columns(self._validation, columns, columns[suspect[columns]])

    def _checked(self, individuals: Sequence[Any]) -> list[Mask]:
        masks = [each if type(each) is Mask else as_mask(each) for each in individuals]
        if wrong := set(map(len, masks)) - {self.space.n_features}:
            raise ValueError(
                f"The mask has {min(wrong)} bits, but X has {self.n_features} columns: "
                "give one bit per column."
            )
        return masks

    def _subsets(self, masks: Sequence[Any]) -> list[np.ndarray]:
        subsets = [np.array(mask.indices, dtype=np.int64) for mask in self._checked(masks)]
        if not all(map(len, subsets)):
            raise ValueError("An empty mask has no error: select at least one column.")
        return subsets

    def _fold_scores(self, subsets: Sequence[np.ndarray]) -> list[Any]:
        with self._relay.once():
            return list(self._engine.fold_scores(subsets))

    def _compute(self, keys: dict[bytes, Any]) -> None:
        """Cache the errors of new masks. Each is stored as it comes, so Ctrl-C loses none."""
        record, had_failed = self.record, self.record.n_failures > 0
        # Try one mask first, so that a broken objective does not cost a whole generation's fits.
        n_ahead = 0 if record.has_worked or self.objectives.is_default else 1
        for names in filter(None, (list(islice(keys, n_ahead)), list(islice(keys, n_ahead, None)))):
            subsets = [unpack_key(keys[name], self.space.n_features) for name in names]
            with self._relay.once():
                for name, outcome in zip(names, self._outcomes(subsets), strict=True):
                    record.errors[name] = self._counted(outcome)
                    record.n_computed += 1
            if not record.has_worked and not self._any_subset_works():
                for name in names:  # Asking again must raise again.
                    del record.errors[name]
                self.raise_first_failure()
        if not had_failed and not self._is_running:
            self._warn()

    def _outcomes(self, subsets: Sequence[np.ndarray]) -> Iterator[Any]:
        """Yield each subset's entry for the cache, or the exception that it raised."""
        if self.objectives.is_default:
            return map(partial(search_error, self.scorer), self._engine.fold_scores(subsets))
        if not self.objectives.n_scorers:
            return map(partial(self._with_functions, ()), subsets)
        n, scorers = len(self.folds), self._validation.scorers
        parts = [(scorer, slice(i * n, (i + 1) * n)) for i, scorer in enumerate(scorers)]
        errors = map(partial(search_errors, parts), self._engine.fold_scores(subsets))
        if self._soft is not None:
            errors = map(with_loss, errors, self._soft.losses(subsets))
        if not self.objectives.functions:
            return errors
        return starmap(self._with_functions, zip(errors, subsets, strict=True))

    def _with_functions(self, errors: Any, columns: np.ndarray) -> tuple[float, ...] | Exception:
        """Add each function's value to the scorers' errors, or return the first failure."""
        if isinstance(errors, Exception):
            return errors
        if self.objectives.functions and (self.uses_fast_path or not errors):
            pause()  # The general engine pauses between subsets itself.
        values = self.objectives.function_values(columns)
        return values if isinstance(values, Exception) else (*errors, *values)

    def _counted(self, outcome: Any) -> Any:
        """Note in the record whether a subset worked, and return infinity for a failure."""
        if isinstance(outcome, Exception):
            self.record.add_failure(outcome)
            return math.inf
        self.record.has_worked = True
        return outcome

    def _any_subset_works(self) -> bool:
        """Try subsets of every size, so that a broken estimator is found before the long work."""
        rng, groups, objectives = random.Random(0), self.space.free_groups, self.objectives
        for _ in range(_LAST_TRIES if groups else 0):
            mask = self.space.mask(sample(groups, log_uniform(1, len(groups), rng), rng), rng)
            with self._relay.once():  # The functions come first, as they need no fit.
                fails = isinstance(objectives.function_values(*self._subsets([mask])), Exception)
            if not fails and self.recompute([mask]) != [objectives.worst]:
                self.record.has_worked = True
                break
        return self.record.has_worked

    def _warn(self) -> None:
        if (first := self.record.first_failure) is not None:
            culprit = "estimator" if self.objectives.is_default else "estimator or an objective"
            warnings.warn(
                f"The {culprit} failed on {self.record.n_failures} of the subsets tried, which "
                f"rank last. The first error was {type(first).__name__}: {text_of(first)}",
                FitFailedWarning,
                stacklevel=4,
            )


def problem_on(
    data: Dataset,
    estimator: Any = None,
    *,
    cv: Any,
    scoring: Any = None,
    objectives: Sequence[Any] | None = None,
    n_jobs: int | None = None,
    fast_path: bool = True,
    **constraints: Any,
) -> FeatureSelectionProblem:
    """Return the problem for data that are already checked. The options are the constructor's."""
    listed = ObjectiveList(objectives, scoring, has_costs=constraints.get("costs") is not None)
    problem = object.__new__(FeatureSelectionProblem)
    problem._note_choices(cv, estimator, data.task)
    with Relay().once():
        rules = Constraints(data.table, **constraints)
        problem._set_up(data, estimator, cv, listed, rules, n_jobs, fast_path)
    return problem
