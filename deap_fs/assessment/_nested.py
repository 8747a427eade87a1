"""Nested cross-validation of a selector, beside baselines on the same folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from deap_fs._individuals import Mask
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.relay import Relay, recorded
from deap_fs._runtime.workers import parallel_map
from deap_fs.assessment._report import ALL_FEATURES, CHANCE, K_BEST, Assessment
from deap_fs.data import Dataset, Fold, Folds, draw_folds, is_a_count, most_folds, take_rows
from deap_fs.engines import declared_task
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import f_scores
from deap_fs.selector import FitCheckpoint, ParetoFeatureSelector, model_and_scoring
from deap_fs.storage import FilePath

_SIZES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def assess(
    selector: ParetoFeatureSelector,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
) -> Assessment:
    """Measure the error that a selector's pick has on new rows.

    In each outer fold a clone of the selector is fitted on the training rows alone, scores and
    scaling included. The estimator is then fitted on its pick and scored on the fold's test rows.

    Parameters
    ----------
    selector : ParetoFeatureSelector
        It need not be fitted, and is not changed. Its ``random_state`` also seeds the outer folds.
    X, y
        As in `ParetoFeatureSelector.fit`.
    cv : int, splitter or list of (train, test) rows, default 5
        The outer folds. If they always test on later rows, as a ``TimeSeriesSplit`` does, the inner
        folds do too, unless the selector has a splitter of its own. If that is a
        ``TimeSeriesSplit``, a number gives outer folds in time order too.
    groups : array, optional
        Rows of one group are never on both sides of a split, outer or inner.
    sample_weight : array, optional
    n_jobs : int, optional
        By default the selector's. Outer folds run in parallel if they fill the workers.
    checkpoint : str or path, optional
        A file from which the same call continues after a crash.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook, and nowhere else.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise, labels = rng.normal(size=(40, 200)), np.arange(40) % 2
    >>> assess(ParetoFeatureSelector(max_features=5, random_state=0), noise, labels).verdict
    'The selection is no better than chance: nothing shows that it predicts new rows.'
    """
    _check_selector(selector)
    if is_a_count(cv) and isinstance(selector.cv, TimeSeriesSplit):
        cv = TimeSeriesSplit(5 if cv is None else cv, gap=selector.cv.gap)
    task = declared_task(selector.task, selector.estimator, selector.scoring)
    data = Dataset(X, y, groups=groups, sample_weight=sample_weight, task=task)
    n_jobs = selector.n_jobs if n_jobs is None else n_jobs
    with (
        Relay().once(),
        FitCheckpoint(checkpoint, "assessment checkpoint", selector, data) as stored,
    ):
        estimator, scoring = model_and_scoring(selector, data, stored.seed)
        outer = draw_folds(min(5, most_folds(data)) if cv is None else cv, data, stored.seed)
        problem = FeatureSelectionProblem(
            data, None, estimator, cv=outer, scoring=scoring, n_jobs=1, fast_path=False
        )
        stored.start(problem, cv, is_finished=len(stored.state["parts"]) >= len(outer))
        template = clone(selector).set_params(
            estimator=estimator,
            scoring=scoring,
            cv=_inner_cv(selector.cv, cv, outer),
            task=data.task,
            progress=False,
        )
        folds = [
            _OuterFold(fold, stored.seed + number, stored.side_file(f"fold{number}"))
            for number, fold in enumerate(outer)
        ]
        with progress_bar(len(folds), "fold", progress) as bar:

            def assess_folds(remaining: Sequence[_OuterFold]) -> Iterator[dict[str, Any]]:
                bar.update(len(folds) - len(remaining))
                for part in parallel_map(_assess_fold, (template, problem), remaining, n_jobs):
                    yield part
                    bar.update()

            return _assessment(problem, stored.parts(assess_folds, folds))


@dataclass
class _OuterFold:
    rows: Fold
    seed: int
    checkpoint: Path | None


def _check_selector(selector: Any) -> None:
    if not isinstance(selector, ParetoFeatureSelector):
        raise TypeError(
            f"selector must be a ParetoFeatureSelector, got {type(selector).__name__}. To assess "
            "a pipeline, pass its other steps as the selector's estimator."
        )
    cv = selector.cv
    if not is_a_count(cv) and (not hasattr(cv, "split") or isinstance(cv, PredefinedSplit)):
        raise ValueError(
            "The selector's cv lists rows of the whole table, but it is fitted on parts of it: "
            "give the selector a splitter or a number of folds, and pass the list to assess as cv."
        )


def _inner_cv(inner: Any, outer: Any, folds: list[Fold]) -> Any:
    in_time_order = all(train.max() < test.min() for train, test in folds)
    if not is_a_count(inner) or is_a_count(outer) or not in_time_order:
        return inner
    gap = min(int(test.min() - train.max()) - 1 for train, test in folds)
    return TimeSeriesSplit(inner or 3, gap=getattr(outer, "gap", gap))


def _assess_fold(
    shared: tuple[ParetoFeatureSelector, FeatureSelectionProblem],
    fold: _OuterFold,
    n_jobs: int | None,
) -> dict[str, Any]:
    (template, problem), train = shared, fold.rows[0]
    data = problem.data
    selector = clone(template)
    selector.set_params(random_state=fold.seed, n_jobs=n_jobs, checkpoint=fold.checkpoint)
    by_row = {"groups": data.groups, "sample_weight": data.sample_weight}
    by_row = {name: values[train] for name, values in by_row.items() if values is not None}
    selector.fit(take_rows(data.table.X, train), take_rows(data.given_y, train), **by_row)

    table, pick = selector.subsets_, selector.picked_
    smallest, largest = table[0].size, table[-1].size
    sizes = sorted({smallest, largest, *(size for size in _SIZES if smallest < size < largest)})
    subsets = [table.pick(size) for size in sizes]
    scores = f_scores(data, train)
    unusable = data.table.constant & (data.table.missing | data.table.text)
    by_f = [
        column for column in np.argsort(-scores, kind="stable").tolist() if not unusable[column]
    ]
    tester = _Tester(problem, fold.rows, problem.estimator, problem.scoring)
    if not np.isfinite(error := tester.error(pick.columns)):
        raise ValueError(
            f"The scorer is undefined on an outer fold of {len(fold.rows[1])} test row(s): use a "
            "cv with larger test folds, or another scoring."
        )
    return {
        "pick": pick.columns,
        "error": error,
        "search_error": pick.search_error,
        CHANCE: [
            _Tester(problem, fold.rows, each, problem.scorer.scoring).error_or_nan([0])
            for each in _constants(data)
        ],
        ALL_FEATURES: tester.error_or_nan(by_f),
        K_BEST: tester.error_or_nan(by_f[: pick.size]),
        "sizes": sizes,
        "errors": [tester.error_or_nan(subset.columns) for subset in subsets],
        "search_errors": [subset.search_error for subset in subsets],
        "k_best_errors": [tester.error_or_nan(by_f[:size]) for size in sizes],
    }


class _Tester:
    """Fits the estimator itself, not a fast path, so that the error is the one its user gets."""

    def __init__(
        self, problem: FeatureSelectionProblem, fold: Fold, estimator: Any, scoring: Any
    ) -> None:
        options: dict[str, Any] = {
            "cv": Folds([fold]),
            "scoring": scoring,
            "n_jobs": 1,
            "fast_path": False,
        }
        self.problem = (
            problem.on_folds(Folds([fold]), 1)
            if estimator is problem.estimator
            else FeatureSelectionProblem(problem.data, None, estimator, **options)
        )

    def error(self, columns: Any) -> float:
        mask = Mask.from_indices(columns, self.problem.n_features)
        return float(self.problem.fold_errors([mask])[0, 0])

    def error_or_nan(self, columns: Any) -> float:
        try:
            with recorded():  # what a baseline warns of is not the user's concern
                return self.error(columns)
        except Exception:
            return np.nan


def _constants(data: Dataset) -> list[Any]:
    """Return the predictors that ignore X. Which of them is best depends on the scorer."""
    if not data.classification:
        return [DummyRegressor(strategy="mean"), DummyRegressor(strategy="median")]
    # The same classes in every fold: the rarest of a fold's training rows gives away its test rows.
    by_count = data.classes[np.argsort(np.bincount(data.target), kind="stable")]
    fixed = [DummyClassifier(strategy="constant", constant=by_count[[end]]) for end in (0, -1)]
    return [DummyClassifier(strategy="prior"), *fixed]


def _assessment(problem: FeatureSelectionProblem, parts: list[dict[str, Any]]) -> Assessment:
    def by_fold(key: str) -> np.ndarray:
        return np.array([part[key] for part in parts])

    # Folds may differ in their smallest and largest subsets.
    smallest = max(part["sizes"][0] for part in parts)
    largest = max(part["sizes"][-1] for part in parts)
    sizes = np.array(sorted({smallest, largest, *(n for n in _SIZES if smallest < n < largest)}))

    def by_size(key: str) -> np.ndarray:
        places = (np.searchsorted(part["sizes"], sizes, "right") - 1 for part in parts)
        return np.array([np.array(part[key])[at] for part, at in zip(parts, places)])

    constants = by_fold(CHANCE)
    chance = constants[:, np.nan_to_num(constants.mean(axis=0), nan=np.inf).argmin()]
    n_train, n_test = np.mean([[len(train), len(test)] for train, test in problem.folds], axis=0)
    return Assessment(
        fold_errors=by_fold("error"),
        fold_search_errors=by_fold("search_error"),
        baselines={CHANCE: chance, ALL_FEATURES: by_fold(ALL_FEATURES), K_BEST: by_fold(K_BEST)},
        masks=np.array([np.isin(np.arange(problem.n_features), part["pick"]) for part in parts]),
        sizes=sizes,
        errors_by_size=by_size("errors"),
        search_errors_by_size=by_size("search_errors"),
        k_best_errors_by_size=by_size("k_best_errors"),
        feature_names=problem.feature_names,
        metric=problem.scorer.error_name,
        n_train=float(n_train),
        n_test=float(n_test),
    )
