"""The scikit-learn estimator."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_fs._checks import check_integer
from deap_fs._runtime.relay import Relay
from deap_fs._tables import html_parts
from deap_fs.data import Dataset, as_table, check_labels, is_frame, is_plain_numbers, take_columns
from deap_fs.engines import declared_task
from deap_fs.preparation import cloning, final_model, parts
from deap_fs.problem import FeatureSelectionProblem, problem_on
from deap_fs.selector._alternatives import AlternativeTable, find_alternatives
from deap_fs.selector._checkpoint import FitCheckpoint
from deap_fs.selector._coefficients import CoefficientTable, find_coefficients
from deap_fs.selector._evidence import EvidenceTable, find_evidence
from deap_fs.selector._final_model import fit_final_model
from deap_fs.selector._fit_record import FitRecord
from deap_fs.selector._methods import PASSED_ON, check_parameters, method_for, problem_for
from deap_fs.selector._model import DESCRIPTIONS
from deap_fs.selector._portable import fit_portable_model
from deap_fs.selector._provenance import Provenance, digest_of, settings_of
from deap_fs.selector._runner import Runner
from deap_fs.selector._selection import Selection
from deap_fs.selector._subsets import Rule, Subset
from deap_fs.storage import defaults_of

_FITTED = (
    "subsets_",
    "picked_",
    "support_",
    "features_",
    "selection_frequency_",
    "task_",
    "estimator_",
)


class ParetoFeatureSelector(SelectorMixin, BaseEstimator):
    """Select a few columns that predict well on new rows.

    ``fit`` finds a subset for each size and picks one. The errors that it shows are search errors,
    which are too low; `assess` gives the error to expect on new rows.

    Parameters
    ----------
    estimator : scikit-learn estimator, optional
        It decides among subsets. By default it is chosen from the data: a class-weighted linear
        model, nearest neighbours or shallow boosted trees, each of which takes any table.
    scoring : str or scorer, optional
        By default the estimator's own score; for the default classifier, balanced accuracy.
    cv : int, splitter or list of (train, test) rows, optional
        By default, and for a number, folds are shuffled, stratified, and respect ``groups``.
    random_state : int or generator, optional
        It also seeds an estimator or a splitter that has no seed of its own.
    n_jobs : int, optional
        As in scikit-learn, except that fast engines use every core by default.
    search : str, default "consensus"
        "consensus" is built for held-out error. These run that search alone: "sparse_nsga2",
        "nsga2", "mofs_rfga", "sparse_ea", "daea", "binary_pso", "forward_selection", "top_k" and
        "random_search".
    max_evals : int, optional
        The most subsets to cross-validate. By default, 5,000 for a search alone, and for
        "consensus" what the data and the model call for; given more, it spends them on a search.
    pop_size : int, default 60
    pick : {"auto", "knee", "lowest_error", "one_standard_error"}, int or float, default "auto"
        "auto" takes the smallest subset whose error, corrected for overfitting, is about the
        lowest, without the features that luck can explain. The other names go by search error
        alone. A whole number takes `subset` of that size. A float below 1, such as 0.01, takes the
        smallest subset whose score is within that share of the score of all features.
    min_features, max_features, required, feature_groups, costs, max_cost, fast_path, task
        As in `FeatureSelectionProblem`.
    checkpoint : str or path, optional
        A file from which the same ``fit`` continues after a crash.
    max_time : float, optional
        Seconds after which ``fit`` returns the best subsets so far.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook, and nowhere else.

    Attributes
    ----------
    subsets_ : SubsetTable
        The best subset of each size or cost, and all features, with names and search errors.
    picked_ : Subset
        The row of ``subsets_`` that ``transform`` uses.
    support_ : ndarray of bool
        A boolean per column.
    features_ : Features
        What sizes count. Its ``names`` are those of the named groups and the other columns.
    selection_frequency_ : ndarray
        For each feature, the share of the folds in which it is chosen when the selection is
        repeated on the training rows, at the size of the "auto" pick.
    estimator_ : estimator
        The unfitted model by which the subsets were compared.
    task_ : {"classification", "regression", "survival"}
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 100))
    >>> selector = ParetoFeatureSelector(random_state=0).fit(X, X[:, 4] + X[:, 9] > 0)
    >>> selector.get_feature_names_out().tolist()
    ['x4', 'x9']
    """

    # Groups that reach a pipeline must reach the splits, or rows of one group would leak.
    __metadata_request__fit: ClassVar = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: Any = None,
        cv: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        search: str = "consensus",
        max_evals: int | None = None,
        pop_size: int = 60,
        pick: Rule = "auto",
        min_features: int = 1,
        max_features: int | None = None,
        required: Any = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
        fast_path: bool = True,
        checkpoint: Any = None,
        progress: bool | None = None,
        task: str = "auto",
        max_time: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.search = search
        self.max_evals = max_evals
        self.pop_size = pop_size
        self.pick = pick
        self.min_features = min_features
        self.max_features = max_features
        self.required = required
        self.feature_groups = feature_groups
        self.costs = costs
        self.max_cost = max_cost
        self.fast_path = fast_path
        self.checkpoint = checkpoint
        self.progress = progress
        self.task = task
        self.max_time = max_time

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the subsets, and pick one.

        Parameters
        ----------
        X : array, list of rows, sparse matrix, or pandas, polars or Arrow frame
        y : labels or numbers, a table of them with a column per output, or survival records
        groups : array, optional
            Rows of one group are never on both sides of a split.
        sample_weight : array, optional
            Passed on to the scorer, and to the model if it takes weights.

        Returns
        -------
        self
        """
        for name in _FITTED:  # A failed fit must not leave old picks under new column names.
            if hasattr(self, name):
                delattr(self, name)
        check_parameters(self)
        with Relay().once():
            X = as_table(X)
            if isinstance(X, np.ndarray):
                check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            check_labels(X)
            validate_data(self, X, y, skip_check_array=True)
            task = declared_task(self.task, self.estimator, self.scoring)
            by_row = {"groups": groups, "sample_weight": sample_weight}
            return self._fit(Dataset(X, y, task=task, **by_row))

    def _fit(self, data: Dataset) -> Self:
        """Run the method, unless the checkpoint has its result."""
        settings, defaults = self.get_params(deep=False), defaults_of(type(self))
        del settings["pick"]  # The checkpoint holds every subset, so a later call may pick another.
        with (
            Runner(self.progress, self.max_time) as runner,
            FitCheckpoint(
                self.checkpoint, "selector checkpoint", settings, defaults, data
            ) as stored,
        ):
            state, seed = stored.state, stored.seed
            runner.save = stored.save
            runner.search_file = stored.search_file
            data, default = stored.data(self.cv), state.get("model")
            problem, self._default = problem_for(self, data, seed, default, runner, stored.errors)
            if not runner.was_cut_short:  # More time could choose another model.
                state["model"] = self._default
                stored.start(problem, self.cv, is_finished="subsets" in state)
            if "subsets" in state:
                selection = Selection.from_state(state, problem)
            else:
                runner.found = state.get("found", [])
                with problem.running():
                    selection = method_for(self, problem, seed, runner).run()
                selection.table.notes += self._notes(runner.was_cut_short)
                if not runner.was_cut_short:
                    state.update(selection.as_state(), errors={})
                    stored.save(force=True)
            self._was_cut_short = stored.was_cut_short = runner.was_cut_short
        self.subsets_, picks = selection
        features, self.estimator_ = problem.features, problem.estimator
        self.task_, self._saw_missing = data.task, bool(data.table.missing.any())
        self._holds_codes = data.table.categorical | data.table.recoded
        self.features_, self.selection_frequency_ = features, features.masks(picks).mean(axis=0)
        self._record, self._settings = FitRecord(problem, self.cv, seed), settings_of(self)
        return self.repick(self.pick)

    def _notes(self, was_cut_short: bool) -> tuple[str, ...]:
        notes = []
        if self._default is not None:
            notes.append(
                f"The subsets were judged by {DESCRIPTIONS[self._default]}: see estimator_."
            )
        if was_cut_short:
            notes.append("max_time ended the fit early, so these are the best subsets so far.")
        return tuple(notes)

    def repick(self, pick: Rule) -> Self:
        """Pick again from ``subsets_`` by another rule or size, without a new search."""
        check_is_fitted(self, "subsets_")
        self.picked_, self.subsets_.rule = self.subsets_.pick(pick), pick
        self.pick, self.support_ = pick, self._mask(self.picked_)
        return self

    def subset(self, n: int) -> np.ndarray:
        """Return the recommended mask with at most ``n`` features."""
        check_is_fitted(self)
        return self._mask(self.subsets_.pick(check_integer("n", n)))

    def final_model(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        portable: bool = False,
    ) -> Pipeline:
        """Fit ``estimator_`` on the picked columns, and return a model that needs no others.

        Parameters
        ----------
        X, y, groups, sample_weight
            As in `fit`. X must have the same columns, and may have other rows, such as those that
            were set aside for a test. If the fit had weights, they are needed here too.
        portable : bool, default False
            Whether the model must load without deap_fs. It then holds only scikit-learn's steps,
            functions of NumPy and the standard library, and your own estimator. It takes frames
            if X is a frame with text labels, and otherwise tables as wide as X. It does not refuse
            a column that has changed its form, and is not meant to be fitted again. For the default
            nearest neighbours, ties are shared among the nearest 1,000 rows, plus twice the largest
            number of rows that are equal but for their categories.

        Returns
        -------
        Pipeline
            Its first step finds the picked columns in the whole table, or by name in any frame
            that has them. The steps of ``estimator_`` follow. It holds nothing of the selector.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> selector = ParetoFeatureSelector(max_features=2, random_state=0).fit(X, y)
        >>> model = selector.final_model(X, y)
        >>> model.predict(X.loc[[0, 60, 120], selector.get_feature_names_out()]).tolist()
        [0, 1, 2]
        """
        check_is_fitted(self)
        data = self._record.with_same_columns(X, y, groups, sample_weight)
        fit = fit_portable_model if portable else fit_final_model
        return fit(data, self.estimator_, self._record.scoring, self.picked_.columns)

    def coefficients(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        reference: Mapping[str, Any] | None = None,
    ) -> CoefficientTable:
        """Give the coefficients of a linear or logistic `final_model`, in the columns' own units.

        The model may stand behind `tabular`, scalers or nothing. The coefficients do not allow for
        the selection, and have no intervals.

        Parameters
        ----------
        X, y, groups, sample_weight
            As in `final_model`.
        reference : dict, optional
            The level to compare the others with, by column name. By default it is the commonest.

        Returns
        -------
        CoefficientTable
            A row for each number and each other level, with odds ratios for a logistic model.

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression
        >>> X = np.random.default_rng(0).normal(size=(100, 5))
        >>> y = 3 * X[:, 2] + 10
        >>> selector = ParetoFeatureSelector(LinearRegression(), max_features=1).fit(X, y)
        >>> [(row.feature, round(row.coefficient, 2)) for row in selector.coefficients(X, y)]
        [('x2', 3.0), ('(intercept)', 10.0)]
        """
        check_is_fitted(self)
        if not isinstance(reference, Mapping | None):
            raise TypeError(f"reference must be a dict from column to level, got {reference!r}.")
        data = self._record.with_same_columns(X, y, groups, sample_weight)
        model = fit_final_model(data, self.estimator_, self._record.scoring, self.picked_.columns)
        table = find_coefficients(model, data, reference)
        table.provenance = self._provenance(data)
        return table

    def alternatives(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        *,
        max_candidates: int | None = None,
    ) -> AlternativeTable:
        """Say what each picked feature adds, and which others could take its place.

        The pick is cross-validated without each feature, and with each of a shortlist of others
        in its place. A swap must meet the constraints. The errors are search errors, since the
        pick was chosen on these rows.

        Parameters
        ----------
        X, y, groups, sample_weight
            Those that `fit` was given.
        max_candidates : int, optional
            The most replacements to try for each feature. By default the features share 300 if an
            engine makes the model quick, with at least 10 each, and otherwise 20, with at least 2.

        Returns
        -------
        AlternativeTable
            A row for each picked feature. It prints as a table.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 10))
        >>> X[:, 7] = 2 * X[:, 4]
        >>> y = X[:, 4] + X[:, 9] > 0
        >>> table = ParetoFeatureSelector(random_state=0).fit(X, y).alternatives(X, y)
        >>> sorted([row.feature, *row.replacements] for row in table)
        [['x4', 'x7'], ['x9']]
        """
        check_is_fitted(self)
        if max_candidates is not None:
            check_integer("max_candidates", max_candidates, minimum=0)
        with Relay().once():
            problem = self._fitted_problem(X, y, groups, sample_weight)
            table = find_alternatives(problem, self.picked_.columns, max_candidates, self.progress)
        table.provenance = self._provenance(problem.data)
        return table

    def evidence(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, *, fdr: float = 0.05
    ) -> EvidenceTable:
        """Say which features are related to the target, and which of them the pick needs.

        Each feature gets score tests of its ranks, their squares, its values, its categories and
        where it is missing: alone, given the pick, and in a product with each picked column. They
        allow for the pick having been chosen on these rows, and for groups and copies of rows.
        Rows in time order are refused, unless ``groups`` names independent periods.

        Parameters
        ----------
        X, y, groups, sample_weight
            Those that `fit` was given. A weight says how much a row matters, and is not a count.
        fdr : float, default 0.05
            The share of false features to expect among the relevant ones, and the chance that any
            needed one is false.

        Returns
        -------
        EvidenceTable
            Its ``relevant`` and ``needed`` are lists of names. It prints as a table.

        References
        ----------
        Y. Benjamini and Y. Hochberg (1995), Controlling the false discovery rate.

        D. J. Wilson (2019), The harmonic mean p-value for combining dependent tests.

        R. D. Shah and J. Peters (2020), The hardness of conditional independence testing and the
        generalised covariance measure.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 10))
        >>> X[:, 7] += 2 * X[:, 4]
        >>> y = X[:, 4] + X[:, 9] > 0
        >>> table = ParetoFeatureSelector(random_state=0).fit(X, y).evidence(X, y)
        >>> sorted(table.relevant), sorted(table.needed)
        (['x4', 'x7', 'x9'], ['x4', 'x9'])
        """
        check_is_fitted(self)
        if not isinstance(fdr, Real) or not 0 < float(fdr) < 1:
            raise ValueError(f"fdr must be a number between 0 and 1, such as 0.05, got {fdr!r}.")
        with Relay().once():
            problem = self._fitted_problem(X, y, groups, sample_weight)
            table = find_evidence(problem, self.picked_.columns, float(fdr))
        table.provenance = self._provenance(problem.data)
        return table

    def _fitted_problem(
        self, X: Any, y: Any, groups: Any, sample_weight: Any
    ) -> FeatureSelectionProblem:
        """Check that the arguments are those of the fit, and return its problem on new folds."""
        record, options = self._record, {name: getattr(self, name) for name in PASSED_ON}
        data = record.with_same_rows(X, y, groups, sample_weight)
        folds = record.folds(data)
        return problem_on(data, self.estimator_, cv=folds, scoring=record.scoring, **options)

    def _provenance(self, data: Dataset) -> Provenance:
        return Provenance(digest_of(data), self._settings, self.subsets_.rule, self.picked_.names)

    def transform(self, X: Any) -> Any:
        """Keep the picked columns, with their values and dtypes.

        A pandas frame of plain numbers gives an array unless ``set_output`` says otherwise, as with
        scikit-learn's selectors. Any other frame gives a frame of its own kind, and so does one
        whose picked columns held categories or very long integers in ``fit``.
        """
        check_is_fitted(self)
        X = as_table(X)
        # An array of floats would round long codes.
        has_codes = self._holds_codes[self.support_].any()
        keeps_frame = is_frame(X) and (has_codes or not is_plain_numbers(X))
        # The tags may forbid NaN although the fit accepted it, in a wrapper or an empty column.
        has_missing = self._saw_missing and not get_tags(self).input_tags.allow_nan
        if keeps_frame or has_missing:
            validate_data(self, X, reset=False, skip_check_array=True)
            return take_columns(X, np.flatnonzero(self.support_))
        return super().transform(X)

    def _mask(self, subset: Subset) -> np.ndarray:
        return np.isin(np.arange(self.n_features_in_), subset.columns)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # It is absent if scikit-learn is set to display text.
        return lambda: diagram() + self._results_html()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] += self._results_html()
        return bundle

    def _results_html(self) -> str:
        if not self.__sklearn_is_fitted__():
            return ""
        picked, n_features = self.picked_, len(self.features_.names)
        summary = (
            f"Picked {picked.size:,} of {n_features:,} features: {', '.join(picked.names)}. "
            "The errors below are search errors, which are too low: assess gives held-out errors."
        )
        return html_parts([summary]) + self.subsets_._repr_html_()

    def __sklearn_clone__(self) -> Self:
        with cloning():
            return super().__sklearn_clone__()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.estimator is None
        if hasattr(self.estimator, "__sklearn_tags__") and not isinstance(self.estimator, type):
            tags.input_tags.allow_nan = any(map(_removes_or_takes_nan, parts(self.estimator)))
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def fit_on(selector: ParetoFeatureSelector, data: Dataset) -> tuple[str | None, bool]:
    """Fit a new selector on checked data. Return any default model's name, and if time ran out."""
    check_parameters(selector)
    selector.n_features_in_ = data.n_columns
    with Relay().once():
        selector._fit(data)
    return selector._default, selector._was_cut_short


def pick_on(selector: ParetoFeatureSelector, data: Dataset) -> tuple[Provenance, str | None]:
    """Describe a selector on these data, and name the model that `final_model` would fit.

    The pick and the model are known only if it was fitted on them, with its present settings.
    """
    present = Provenance(digest_of(data), settings_of(selector), selector.pick)
    if not (
        hasattr(selector, "picked_")
        and (selector._settings, selector.subsets_.rule) == (present.settings, present.rule)
        and selector._record.matches(data)
    ):
        return present, None
    model = DESCRIPTIONS.get(
        selector._default or "", type(final_model(selector.estimator_)).__name__
    )
    return present._replace(names=selector.picked_.names), model


def _removes_or_takes_nan(part: Any) -> bool:
    """Say whether a part is an imputer or a model that takes NaN, and not a step that keeps it."""
    if isinstance(part, Pipeline | OneToOneFeatureMixin) or not hasattr(part, "__sklearn_tags__"):
        return False
    return get_tags(part).input_tags.allow_nan
