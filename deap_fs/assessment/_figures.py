"""The figures of an assessment, without their wording."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from deap_fs._checks import check_probability
from deap_fs.assessment._comparison import (
    BETTER,
    CHANCE,
    NO_BETTER,
    ROW_ORDER,
    WORSE,
    Comparison,
    PairedTest,
)
from deap_fs.assessment._origin import Origin
from deap_fs.assessment._predictions import OutOfFold
from deap_fs.assessment._sensitivity import Outputs, Sensitivity, sensitivity_at
from deap_fs.assessment._statistics import merged, nogueira_stability
from deap_fs.data import Fold
from deap_fs.scoring import DECISIONS, PREDICT, PROBABILITIES
from deap_fs.selector import fold_spread


@dataclass(repr=False, eq=False, kw_only=True)
class Figures:
    """The figures of an `Assessment`: scores on rows that no part of the selection has seen.

    An error is NaN where the estimator or the scorer failed on a baseline.

    Attributes
    ----------
    fold_errors : ndarray
        The held-out error of the selector's own pick in each outer fold.
    error_interval : (low, high)
        `interval` in terms of the error.
    fold_search_errors : ndarray
        What the selector itself reported for those picks. It is NaN unless that is a
        `ParetoFeatureSelector` with the same scorer.
    baselines : dict of ndarray
        Held-out errors by fold for "chance" (the best guess that ignores X), "all features",
        "SelectKBest" and "lasso" (each with as many features as the pick), and each rival. Rows in
        time order also get "row order": the best prediction from a row's position alone. With
        ``required``, there is "required only", and the other subsets keep those features.
    baseline_sizes : dict of ndarray
        The number of features by fold, for those of the ``baselines`` that have any.
    rivals : tuple of str
        Which of the ``baselines`` were given as rivals.
    rival_counters : dict of str
        For each rival that picked row numbers or ids, those columns in words. Its score may be too
        high.
    costs : dict of ndarray
        What the subsets of "selector" and of those baselines cost in each fold. It is empty
        without costs.
    masks : ndarray of bool
        The pick of each fold, with a boolean per feature. A named group is one feature.
    required : ndarray of bool
        For each feature, whether the selector had to pick it.
    supports : ndarray of bool
        The same picks with a boolean per column, as ``get_support`` gives them.
    equivalents : tuple of tuple of int
        Sets of picked features, as places in ``masks``, in which every two have a rank correlation
        of at least 0.8.
    sizes : ndarray
        The sizes at which ``subset(n)`` was tested. With costs, they are the budgets at which
        ``subsets_.within(cost)`` was. It is empty unless the selector is a `ParetoFeatureSelector`.
    errors_by_size, search_errors_by_size, k_best_errors_by_size : ndarray
        A row per fold and a column per size.
    out_of_fold : OutOfFold
        Every kind of output of each fold's model for its test rows, which the plots draw.
    response_method : str
        The method of the model that `predictions` come from.
    positive_class : label or None
        If there are two classes, the one that probabilities and decision values speak for.
    feature_names : list of str
        A name for each place in ``masks`` and ``selection_frequency``.
    column_names : list of str
        A name for each column of X.
    y : ndarray
        The true target.
    task : {"classification", "regression", "survival"}
    classes : ndarray
        The sorted labels. It is empty unless y is one column of classes.
    n_groups : int or None
    units : ndarray
        A number for each row, which the rows of a group and the copies of a row share.
    is_weighted : bool
    selector_name, model_name : str
        Such as "RFE" and "LogisticRegression".
    metric : str
        What the errors are, such as "1 - balanced_accuracy".
    is_loss : bool
        Whether the score is a negated loss, so that the error is -score and not 1 - score.
    seed : int
        Of the outer folds. The selection in fold i had ``seed + i``.
    origin : Origin
        The ``settings`` and ``versions`` of the run, and the ``pick`` of a selector that was passed
        fitted on the same data, with the settings that it has now.
    folds : list of (train, test) rows
    paired_test : PairedTest
        What `comparisons` needs to know of the rows.
    notes : tuple of str
        What was found in the data and done about it, such as copies that were kept together.
    perfect_columns : tuple of str
        The columns that alone predict y perfectly, picked or not.
    doubts : tuple of str
        Causes other than real signal that could explain a low error. With any, the selection is
        not called better than chance.
    may_share_a_drift : bool
        Whether the picked columns are time series, none of which changes with y from one row to
        the next. To beat chance, the pick must then beat "row order" too.
    shuffled : Assessment or None
        If the order of the rows is ambiguous, the assessment on shuffled rows. All else is then
        for blocks of consecutive rows.
    """

    fold_errors: np.ndarray
    error_interval: tuple[float, float]
    fold_search_errors: np.ndarray
    baselines: dict[str, np.ndarray]
    baseline_sizes: dict[str, np.ndarray]
    rivals: tuple[str, ...]
    rival_counters: dict[str, str]
    costs: dict[str, np.ndarray]
    masks: np.ndarray
    required: np.ndarray
    supports: np.ndarray
    equivalents: tuple[tuple[int, ...], ...]
    sizes: np.ndarray
    errors_by_size: np.ndarray
    search_errors_by_size: np.ndarray
    k_best_errors_by_size: np.ndarray
    out_of_fold: OutOfFold
    response_method: str
    positive_class: Any
    feature_names: list[str]
    column_names: list[str]
    y: np.ndarray
    task: str
    classes: np.ndarray
    n_groups: int | None
    units: np.ndarray
    is_weighted: bool
    selector_name: str
    model_name: str
    metric: str
    is_loss: bool
    seed: int
    origin: Origin
    folds: list[Fold]
    paired_test: PairedTest
    notes: tuple[str, ...]
    perfect_columns: tuple[str, ...]
    may_share_a_drift: bool
    doubts: tuple[str, ...] = ()
    shuffled: Self | None = None

    @property
    def score(self) -> float:
        """The scorer's own value, averaged over the folds. Higher is better, as in scikit-learn."""
        return float(self.fold_scores.mean())

    @property
    def scores_by_folds(self) -> dict[str, float]:
        """The score for "blocks" and for "shuffled" rows if the order is ambiguous, else empty."""
        return {"blocks": self.score, "shuffled": self.shuffled.score} if self.shuffled else {}

    @property
    def fold_scores(self) -> np.ndarray:
        """The scorer's own value in each fold."""
        return self._scores(self.fold_errors)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval for the score on new rows of a selection and a fit on all rows.

        It stays within the metric's range, and a perfect score on few rows still gets a width. It
        is NaN for one split, if the scorer needs more than the model's outputs.
        """
        return self._scores(self.error_interval[1]), self._scores(self.error_interval[0])

    def in_metric(self, errors: Any) -> Any:
        """Turn errors into values of the scorer's metric, in which a loss stays positive."""
        return errors if self.is_loss else 1.0 - errors

    @property
    def size_range(self) -> tuple[int, int]:
        """The fewest and the most features that a fold picked."""
        sizes = self.masks.sum(axis=1)
        return int(sizes.min()), int(sizes.max())

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns in X."""
        return len(self.y), len(self.column_names)

    @property
    def class_counts(self) -> dict[Any, int]:
        """The number of rows in each of the ``classes``."""
        counts = np.unique_counts(self.y).counts.tolist() if len(self.classes) else []
        return dict(zip(self.classes.tolist(), counts))

    @property
    def n_train(self) -> float:
        """The mean number of training rows in a fold."""
        return float(np.mean([len(train) for train, _ in self.folds]))

    @property
    def n_test(self) -> float:
        """The mean number of test rows in a fold."""
        return float(np.mean([len(test) for _, test in self.folds]))

    @property
    def n_tests(self) -> np.ndarray:
        """For each row, how many folds tested it."""
        return np.bincount(self.out_of_fold.rows, minlength=len(self.y))

    @property
    def predictions(self) -> np.ndarray:
        """The out-of-fold output for each row of X, of the kind that the scorer reads.

        With two classes, a probability or a decision value is that of ``positive_class``. A row
        that several folds tested has the mean of their outputs, or the label that most of them
        gave. A row that none tested has NaN, or None if the labels are text; see `n_tests`.
        """
        method = self.response_method
        if method not in self.out_of_fold.responses:
            raise AttributeError("There are no predictions, as the model of some fold gave none.")
        are_labels = method == PREDICT and self.task == "classification"
        values = self.out_of_fold.by_row(method, len(self.y), are_labels)
        if method == PREDICT or self.positive_class is None:
            return values
        place = self.classes.tolist().index(self.positive_class)
        return values[:, place] if method == PROBABILITIES else values * (1 if place else -1)

    def sensitivity(self, specificity: float, positive_class: Any = None) -> Sensitivity:
        """Return the sensitivity at a specificity, from the pooled out-of-fold outputs.

        The interval allows for the threshold being estimated, and for weights, groups, copies,
        repeated tests and blocks of rows in order. It takes the folds' models as given.

        Parameters
        ----------
        specificity : float
            Such as 0.9. The threshold is the lowest that has at least this specificity.
        positive_class : label, optional
            The class to find, against the rest. By default the report's ``positive_class``.

        Returns
        -------
        Sensitivity
            The ``value`` and its 95% ``interval``.

        Examples
        --------
        >>> from sklearn.feature_selection import SelectKBest
        >>> from deap_fs import assess
        >>> y = np.arange(100) % 2
        >>> X = np.random.default_rng(0).normal(size=(100, 4)) + 9 * y[:, None]
        >>> value, (low, high) = assess(SelectKBest(k=2), X, y).sensitivity(0.9)
        >>> value, round(low, 2), high
        (1.0, 0.93, 1.0)
        """
        if check_probability("specificity", specificity) in (0, 1):
            raise ValueError(f"specificity must lie between 0 and 1, got {specificity!r}.")
        outputs, labels = self.out_of_fold, self.classes.tolist()
        # A decision value for each pair of classes does not rank the rows of any one class.
        methods = [
            method
            for method in (PROBABILITIES, DECISIONS)
            if method in outputs.responses and outputs.responses[method][0].size in (1, len(labels))
        ]
        if not (labels and methods):
            raise ValueError(
                "sensitivity needs one column of classes, and a model with predict_proba or "
                "a decision_function for each class."
            )
        label = self.positive_class if positive_class is None else positive_class
        if label not in labels:
            raise ValueError(f"positive_class must be one of {labels}, got {label!r}.")
        values = outputs.responses[
            self.response_method if self.response_method in methods else methods[0]
        ]
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        values, rows = values[:, labels.index(label)], outputs.rows
        weights = np.ones(len(rows)) if outputs.weights is None else outputs.weights
        clusters = self.units[rows]
        if self.paired_test.is_in_time_order:
            clusters = np.repeat(range(len(self.folds)), [len(test) for _, test in self.folds])
        is_case = self.y[rows] == label
        sides = is_case & (weights > 0), ~is_case & (weights > 0)
        if not all(side.any() for side in sides):
            return Sensitivity(math.nan, (math.nan, math.nan))
        cases, controls = (Outputs(values[each], weights[each], clusters[each]) for each in sides)
        return sensitivity_at(specificity, cases, controls, len(np.unique(rows[sides[1]])))

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """The paired comparison with each of the ``baselines``."""
        return {name: self._compared(name) for name in self.baselines}

    def _compared(self, name: str) -> Comparison:
        errors, size = self.baselines[name], float(np.median(self.baseline_sizes.get(name, 0)))
        tested = self.paired_test.of(self.fold_errors, errors, name)
        return Comparison(self._scores(float(errors.mean())), size, *tested)

    def _scores(self, errors: Any) -> Any:
        return (0.0 if self.is_loss else 1.0) - errors

    @property
    def error(self) -> float:
        """The held-out error of the selector's own pick, averaged over the folds."""
        return float(self.fold_errors.mean())

    @property
    def spread(self) -> float:
        """The standard deviation of that error over the folds."""
        return fold_spread(self.fold_errors, math.nan)

    @property
    def search_error(self) -> float:
        """The error that the selector itself reported, averaged over the folds."""
        return float(self.fold_search_errors.mean())

    @property
    def selection_frequency(self) -> np.ndarray:
        """For each feature, the share of folds whose pick has it."""
        return self.masks.mean(axis=0)

    @property
    def stability(self) -> float:
        """Nogueira's index of the picks: 1 if they are identical, about 0 if they are random.

        It leaves out the ``required`` features.
        """
        return nogueira_stability(self.masks[:, ~self.required])

    @property
    def merged_stability(self) -> float:
        """The same index, with each set of ``equivalents`` counted as one feature."""
        is_free = ~merged(self.required[None], self.equivalents)[0]
        return nogueira_stability(merged(self.masks, self.equivalents)[:, is_free])

    def beats(self, baseline: str) -> bool:
        """Say whether the pick is clearly better than a baseline.

        Parameters
        ----------
        baseline : str
            A key of ``baselines``, such as "chance", "all features" or a rival's name.

        Returns
        -------
        bool
            Whether the 95% interval of the gain lies above 0, also on any ``shuffled`` rows. To
            beat chance, the order of the rows must not explain the gain, and there must be no
            ``doubts``.
        """
        if baseline not in self.baselines:
            raise KeyError(f"baseline must be one of {list(self.baselines)}, got {baseline!r}.")
        if baseline == CHANCE and self.doubts:
            return False
        return self._outcome(baseline) == BETTER and baseline not in self._order_dependent()

    def _outcome(self, baseline: str) -> str:
        outcome = self._compared(baseline).outcome
        is_explained = baseline == CHANCE and outcome == BETTER and self._row_order_suffices()
        return NO_BETTER if is_explained else outcome

    def _order_dependent(self) -> dict[str, tuple[str, str]]:
        """Return the outcomes in blocks and on shuffled rows, where only one of them is clear."""
        if (other := self.shuffled) is None:
            return {}
        names = [name for name in self.baselines if name in other.baselines]
        pairs = {name: (self._outcome(name), other._outcome(name)) for name in names}
        return {
            name: (a, b) for name, (a, b) in pairs.items() if a != b and {a, b} & {BETTER, WORSE}
        }

    def _row_order_suffices(self) -> bool:
        """Say whether a drift that the columns share with the target could explain the gain."""
        if not self.may_share_a_drift:
            return False
        is_useless = self.baselines[ROW_ORDER].mean() >= self.baselines[CHANCE].mean()
        return not (is_useless or self._compared(ROW_ORDER).outcome == BETTER)
