"""A data set of a study: its splits, and the problems on either side of each."""

import inspect
import random
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from deap_fs._randomness import sample
from deap_fs.assessment import held_apart
from deap_fs.data import Dataset, Fold, Folds, draw_folds, is_a_count, most_folds
from deap_fs.problem import FeatureSelectionProblem, problem_on
from deap_fs.scoring import needs_of

_PARAMETERS = inspect.signature(FeatureSelectionProblem).parameters
_OPTIONS = ["test_size", "outer_cv", *(p for p in _PARAMETERS if p not in ("X", "y", "n_jobs"))]
# A subset of each of these sizes is scored before the study starts, and whenever it resumes.
_TRIED_SIZES = (1, 3, 10)


def check_options(options: dict[str, Any]) -> None:
    """Refuse unknown options, and values that can't apply to a part of the rows."""
    for name in options:
        if name not in _OPTIONS:
            raise TypeError(
                f"{name!r} is no option of a study's data set. They are {', '.join(_OPTIONS)}."
            )
    if not isinstance(share := options["test_size"], Real) or not 0 < float(share) < 1:
        raise ValueError(f"test_size must be a share of the rows, such as 0.3, got {share!r}.")
    cv = options.get("cv")
    if not is_a_count(cv) and (not hasattr(cv, "split") or isinstance(cv, PredefinedSplit)):
        raise ValueError(
            "cv splits the training rows of each run, so it must be a number of folds or a "
            "splitter. Pass lists of rows as outer_cv."
        )


class Benchmark:
    """A data set, with a split of its rows for each seed once `split` has been called.

    Attributes
    ----------
    whole : FeatureSelectionProblem
        The problem on all rows. No search sees it; it scores fronts on the test rows.
    selector_options : dict
        The options that a `ParetoFeatureSelector` may take over.
    seeds : sequence of int
        The seed of each run.
    splits : Folds
        The training and test rows of each run.
    """

    def __init__(self, X: Any, y: Any, options: dict[str, Any]) -> None:
        options = dict(options)
        self._test_size, self._outer_cv = options.pop("test_size"), options.pop("outer_cv")
        self.whole = FeatureSelectionProblem(X, y, n_jobs=1, **options)
        if not self.whole.objectives.scorers:
            raise ValueError(
                "A study compares errors on training and test rows, but none of objectives "
                "depends on the rows: add 'error' or a scorer."
            )
        self._cv = options.pop("cv", _PARAMETERS["cv"].default)
        for name in "groups", "sample_weight", "feature_names", "task":  # The data hold these now.
            options.pop(name, None)
        # The default model is that of the whole table, as only test rows may have missing values.
        self._options = options | {"estimator": self.whole.estimator}
        # With a number of folds, our selector draws its own, as it does outside a study.
        self.selector_options = options | ({} if is_a_count(self._cv) else {"cv": self._cv})
        scorings = [scorer.scoring for scorer in self.whole.objectives.scorers.values()]
        self._scoring = scorings if len(scorings) > 1 else self.whole.scoring
        self.seeds: Sequence[int] = ()
        self.splits = Folds()
        self._latest: tuple[int, FeatureSelectionProblem] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return what identifies the data set and problem. Splits are compared separately."""
        own = {"folds": self._cv, "groups": self.whole.data.groups, "test_size": self._test_size}
        return self.whole.checkpoint_settings() | own

    def split(self, seeds: Sequence[int]) -> None:
        """Draw a split for each seed."""
        data, scoring = self.whole.data, self._scoring
        self.seeds, self.splits = seeds, Folds()
        if self._outer_cv is not None:
            given = held_apart(
                draw_folds(self._outer_cv, data, seeds[0], needs=needs_of(scoring)), "outer_cv"
            )
            self.splits.extend(given[run % len(given)] for run in range(len(seeds)))
            self.splits.notes, self.splits.are_given = given.notes, given.are_given
        elif _has_independent_rows(data):
            self.splits.extend(_random_split(data, self._test_size, seed) for seed in seeds)
        else:
            # The default folds keep related rows together, and give every fold its rare labels.
            n_folds = min(max(2, round(1 / self._test_size)), most_folds(data))
            for run, seed in enumerate(seeds):
                folds = draw_folds(n_folds, data, seed, needs=needs_of(scoring))
                self.splits.append(folds[run % len(folds)])
            self.splits.notes = (f"Each run tests on one of {len(folds)} folds.", *folds.notes)

    def training_problem(self, run: int) -> FeatureSelectionProblem:
        """Return a problem that holds only a run's training rows, with an empty cache."""
        # The methods of a run follow one another, so its rows are read and folded once for all.
        if (latest := self._latest) is None or latest[0] != run:
            train = self.splits[run][0]
            try:
                data = self.whole.data.part(train)
                folds = draw_folds(self._cv, data, self.seeds[run], needs=needs_of(self._scoring))
            except ValueError as error:
                raise ValueError(f"In the {len(train)} training rows of a run: {error}") from error
            problem = problem_on(data, cv=folds, n_jobs=1, **self._options)
            self._latest = latest = run, problem
        return latest[1].on_folds(latest[1].folds, 1)

    def test_problem(self, run: int) -> FeatureSelectionProblem:
        """Return a problem that fits on a run's training rows and scores on its test rows."""
        problem = self.whole.on_folds(Folds([self.splits[run]]), 1)
        problem.objectives = problem.objectives.with_true_error()
        return problem

    def trial(self) -> list[Any]:
        """Score a few subsets on both sides of the first split, or raise why none can be."""
        values = []
        for problem in self.training_problem(0), self.test_problem(0):
            space, rng = problem.space, random.Random(0)
            masks = [space.mask(sample(space.free_groups, size, rng), rng) for size in _TRIED_SIZES]
            values += problem.evaluate_batch(masks)
        return values


def _has_independent_rows(data: Dataset) -> bool:
    is_related = data.groups is not None or data.structure.copies is not None or data.dates
    return data.is_single_output and not is_related


def _random_split(data: Dataset, test_size: float, seed: int) -> Fold:
    """Test on a share of each class.

    scikit-learn's stratified split refuses a class of one row, and may leave a small class out of
    the test rows. Here every class is trained on, and tested on if it has two rows.
    """
    order = np.random.default_rng(seed).permutation(data.n_rows)
    strata = data.target[order] if data.classification else np.zeros(data.n_rows)
    is_tested = np.zeros(data.n_rows, dtype=bool)
    for stratum in np.unique(strata):
        rows = order[strata == stratum]
        is_tested[rows[: min(max(round(test_size * len(rows)), 1), len(rows) - 1)]] = True
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)
