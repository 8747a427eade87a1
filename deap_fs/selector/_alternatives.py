"""What each picked feature adds, and which others could take its place."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from deap_fs._individuals import Mask
from deap_fs._runtime.progress import progress_bar
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs._tables import Part, Printed, name_list
from deap_fs.data import take_columns, take_rows
from deap_fs.engines import is_quick_to_fit
from deap_fs.preparation import final_model
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.scoring import FoldScorer, or_nan
from deap_fs.selector._provenance import Provenance
from deap_fs.selector._shortlist import Shortlist
from deap_fs.selector._subsets import subset_row

# Most standard errors by which a replacement may raise the pick's search error.
_CLEAR_LOSS = 2
# Any column could replace a feature that adds little, so a replacement must also win back this
# share of what is lost without the feature.
_WON_BACK = 0.5
# Relative tolerance for rounding, so that an exact copy of a column always counts as a replacement.
_ROUNDING = 1e-9
# Candidates in all, and the fewest for each picked feature. More would find more replacements, at
# one cross-validation each.
_FAST_CANDIDATES, _SLOW_CANDIDATES = (300, 10), (20, 2)


class Alternative(NamedTuple):
    """A row of an `AlternativeTable`. All its errors are search errors."""

    feature: str
    """A picked column or named group. The columns of an unnamed group are joined by " + "."""
    search_error_without: float
    """The error of the other picked features or, if there are none, of a constant prediction."""
    increase: float
    """How far that error lies above the pick's."""
    replacements: dict[str, float]
    """The error with each replacement in the feature's place, lowest first."""
    required: bool
    """Whether the feature is required, so that nothing may replace it."""


@dataclass(repr=False)
class AlternativeTable(Printed, Sequence[Alternative]):
    """A row for each picked feature, the one that adds most first: a sequence of `Alternative`.

    It prints as a table, and ``pandas.DataFrame(list(table))`` makes a frame of it. A feature's
    name gives its row, as in ``table["tau"].replacements``.

    Attributes
    ----------
    rows : list of Alternative
    search_error : float
        That of the whole pick, on the same folds as the rows.
    standard_error : float
        The standard error of that error.
    metric : str
        What the errors are, such as "1 - roc_auc".
    notes : tuple of str
        How the candidates were shortlisted, and whether the rows were sampled.
    provenance : object
        Identifies the data, the settings and the pick, so that a report can refuse another's table.
    """

    rows: list[Alternative]
    search_error: float
    standard_error: float
    metric: str
    notes: tuple[str, ...] = ()
    provenance: Provenance | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Alternative]:
        return iter(self.rows)

    def __getitem__(self, key: int | str) -> Alternative:  # type: ignore[override]
        return {row.feature: row for row in self}[key] if isinstance(key, str) else self.rows[key]

    def _parts(self) -> list[Part]:
        cells = []
        for row in self:
            listed = [f"{name} ({error:.3g})" for name, error in row.replacements.items()]
            without = [f"{row.search_error_without:.3g}", f"{row.increase:+z.2g}"]
            cells.append(
                [
                    row.feature,
                    *(without if math.isfinite(row.increase) else ["unknown", ""]),
                    name_list(listed, 4) or ("none: it is required" if row.required else "none"),
                ]
            )
        return [
            f"The pick's search error is {self.search_error:.3g} ({self.metric}), with a standard "
            f"error of {self.standard_error:.2g}. All errors here are search errors, so new rows "
            "will err more.",
            (["feature", "search error without", "increase", "replacements (search error)"], cells),
            "A replacement keeps the error within two standard errors of the pick's, and wins back "
            "at least half of the increase. Each holds for one swap at a time.",
            *self.notes,
        ]


def find_alternatives(
    problem: FeatureSelectionProblem,
    picked: Sequence[int],
    max_candidates: int | None,
    progress: bool | None,
) -> AlternativeTable:
    """Cross-validate the pick without each of its features, and with others in its place."""
    space, groups = problem.space, problem.space.group_of
    by_group = {
        group: np.flatnonzero(groups == group).tolist() for group in groups[list(picked)].tolist()
    }
    if max_candidates is None:
        model = type(final_model(problem.estimator))
        is_quick = problem.uses_fast_path and is_quick_to_fit(model, problem.data, len(picked))
        in_all, fewest = _FAST_CANDIDATES if is_quick else _SLOW_CANDIDATES
        max_candidates = max(fewest, in_all // len(by_group))
    with problem.running(), progress_bar(len(by_group), "feature", progress) as bar:
        swaps, rows = _Swaps(problem, picked, max_candidates), []
        for columns in by_group.values():
            rows.append(swaps.row(columns))
            bar.update()
    rows.sort(key=lambda row: -np.nan_to_num(row.increase, nan=math.inf))
    notes = []
    if n_others := len(set(space.free_groups) - set(by_group)):
        notes.append(
            f"Of the other features ({n_others:,}), a shortlist was tried for each row: those that "
            "correlate beyond chance with its feature, or with what the rest of the pick leaves "
            "unexplained."
        )
    if swaps.n_cut:
        notes[0] += (
            f" For {swaps.n_cut} of the rows it was cut to the first {max_candidates}: "
            "max_candidates raises that."
        )
    n_rows = len(np.unique(np.concatenate([np.r_[fold] for fold in problem.folds])))
    if n_rows < problem.data.n_rows:
        notes.append(f"The folds hold {n_rows:,} of the {problem.data.n_rows:,} rows.")
    pick, metric = swaps.pick, problem.scorer.error_name
    return AlternativeTable(rows, pick.search_error, pick.standard_error, metric, tuple(notes))


class _Swaps:
    """Compares the pick with the subsets that differ from it in one feature."""

    def __init__(
        self, problem: FeatureSelectionProblem, picked: Sequence[int], max_candidates: int
    ) -> None:
        self.problem, self.max_candidates, self.n_cut = problem, max_candidates, 0
        errors = problem.fold_errors([self._mask(picked)])[0]
        self.pick = subset_row(problem, picked, errors, problem.folds)
        self.others = np.setdiff1d(problem.space.columns(problem.space.free_groups), picked)
        with single_threaded():
            self.shortlist = Shortlist(problem.data, picked)

    def row(self, columns: list[int]) -> Alternative:
        problem, own = self.problem, self.pick.search_error
        rest = [column for column in self.pick.columns if column not in columns]
        is_required = columns[0] in problem.space.columns([])
        candidates = {} if is_required else self._candidates(columns, rest)
        masks = [*candidates.values(), *[self._mask(rest)] * bool(rest)]
        by_fold = problem.fold_errors(masks, on_failure="rank_last")
        errors = [float(f"{each.mean():.12g}") for each in by_fold]
        without = errors.pop() if rest else _constant_error(problem, self._mask(columns))
        without = without if math.isfinite(without) else math.nan
        not_won_back = (1 - _WON_BACK) * np.maximum(without - own, 0)
        tolerance = np.fmin(_CLEAR_LOSS * self.pick.standard_error, not_won_back)
        highest = own + tolerance + _ROUNDING * abs(own)
        ranked = sorted(zip(candidates, errors), key=lambda pair: pair[1])
        replacements = {name: error for name, error in ranked if error <= highest}
        return Alternative(self._name(columns), without, without - own, replacements, is_required)

    def _candidates(self, columns: list[int], rest: list[int]) -> dict[str, Mask]:
        """Return the first shortlisted swaps that meet the constraints, by the new feature."""
        space, candidates = self.problem.space, dict[str, Mask]()
        with single_threaded():
            ranked = self.shortlist.for_columns(columns, self.others)
        for group in dict.fromkeys(space.group_of[ranked].tolist()):
            members = np.flatnonzero(space.group_of == group).tolist()
            if space.allows(mask := self._mask(rest + members)):
                if len(candidates) == self.max_candidates:
                    self.n_cut += 1
                    break
                candidates[self._name(members)] = mask
        return candidates

    def _mask(self, columns: Sequence[int]) -> Mask:
        return Mask.from_indices(columns, self.problem.n_features)

    def _name(self, columns: list[int]) -> str:
        return " + ".join(self.problem.features.names_of(columns))


def _constant_error(problem: FeatureSelectionProblem, mask: Mask) -> float:
    """Return the error of predicting the class shares or the mean, or NaN if it has none."""
    data, scorer, weights = problem.data, problem.scorer, problem.score_weights
    if scorer.scoring is None:  # Only the estimator itself knows its score.
        return math.nan
    X, scores = take_columns(data.X, list(mask.indices)), FoldScorer(problem.validation)

    def score(fold: int) -> float:
        train, test = problem.folds[fold]
        model = DummyClassifier() if data.classification else DummyRegressor()
        model.fit(train, data.y[train], None if weights is None else weights[train])
        return scores.call(fold, model, take_rows(X, test))

    folds = range(len(problem.folds))
    return scorer.errors(or_nan(lambda: float(np.mean([*map(score, folds)]))))
