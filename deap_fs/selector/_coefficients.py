"""The final model's coefficients, in the units of the raw columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse, special
from sklearn.pipeline import Pipeline

from deap_fs._checks import check_choice
from deap_fs._runtime.relay import recorded
from deap_fs._tables import Part, Printed, name_list
from deap_fs.data import Column, Dataset, read_columns, take_rows
from deap_fs.preparation import Effect, fitted_steps, is_columnwise, raw_effects
from deap_fs.selector._provenance import Provenance

_SECONDS_PER_DAY = 86_400
# A model counts as linear if it is so on this many rows. More would find rarer bends, more slowly.
_CHECKED_ROWS = 200


class Coefficient(NamedTuple):
    """A row of a `CoefficientTable`."""

    feature: str
    """A picked column, or "(intercept)"."""
    term: str
    """What is compared, such as "per unit" or "north vs east"."""
    outcome: str
    """The class, as in "ill vs well", or the output. It is empty for a single numeric target."""
    coefficient: float
    odds_ratio: float | None
    """The exponential of the coefficient, if that is a change in log odds."""


@dataclass(repr=False)
class CoefficientTable(Printed, Sequence[Coefficient]):
    """The terms of a linear model, with the intercept last: a sequence of `Coefficient`.

    Attributes
    ----------
    rows : list of Coefficient
    references : dict
        The reference level of each column of categories.
    notes : tuple of str
        What the coefficients mean, and what they don't.
    provenance : object
        Identifies the data, the settings and the pick, so that a report can refuse another's table.
    """

    rows: list[Coefficient]
    references: dict[str, str]
    notes: tuple[str, ...] = ()
    provenance: Provenance | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: int) -> Coefficient:  # type: ignore[override]
        return self.rows[key]

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the rows as a frame, with ``odds_ratio`` only for a model that has them.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default "pandas"
        """
        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        columns = dict(zip(Coefficient._fields, map(list, zip(*self.rows))))
        if self[0].odds_ratio is None:
            del columns["odds_ratio"]
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]

    def _parts(self) -> list[Part]:
        columns = {
            "feature": [row.feature for row in self],
            "term": [row.term for row in self],
            "outcome": [row.outcome for row in self],
            "coefficient": [f"{row.coefficient:+z.4g}" for row in self],
            "odds ratio": [_ratio(row) for row in self],
        }
        if len(set(columns["outcome"])) == 1:  # The first note names it.
            del columns["outcome"]
        shown = {name: cells for name, cells in columns.items() if any(cells)}
        return [self.notes[0], (list(shown), [*map(list, zip(*shown.values()))]), *self.notes[1:]]


def _ratio(row: Coefficient) -> str:
    if row.odds_ratio is None:
        return ""
    # A ratio per small unit lies close to 1, and needs more digits to differ from it.
    digits = 2 - np.floor(np.log10(np.clip(abs(row.coefficient), 1e-9, 0.1)))
    return f"{row.odds_ratio:.{int(digits)}g}"


def find_coefficients(
    model: Pipeline, data: Dataset, reference: Mapping[str, Any] | None
) -> CoefficientTable:
    """Describe a fitted final model."""
    picker, *steps, last = fitted_steps(model)
    names, picked = picker.get_feature_names_out().tolist(), picker.transform(data.X)
    scalers = list(takewhile(is_columnwise, steps))
    inputs = take_rows(picked, np.linspace(0, data.n_rows - 1, _CHECKED_ROWS, dtype=np.intp))
    for step in scalers:
        inputs = step.transform(inputs)
    rest = [*steps[len(scalers) :], last]
    weights, intercept, outcomes, meaning, has_odds = _linear_scores(rest, inputs, data)
    effects, intercept = raw_effects(scalers, weights, intercept)
    columns = [None] * len(names) if data.table.is_sparse else list(read_columns(picked))
    chosen = dict(reference or {})
    terms, references = [], {}
    for name, effect, column in zip(names, effects, columns):
        if effect.slope is not None:
            terms += [(name, *term) for term in _number_terms(effect, column)]
            continue
        assert column is not None
        base = references[name] = _reference(name, column, chosen.pop(name, None))
        intercept = intercept + effect.levels[base]
        for level in sorted(effect.levels.keys() - {base}, key=lambda x: (x is None, x)):
            term = f"{'(missing)' if level is None else level} vs {base}"
            terms.append((name, term, effect.levels[level] - effect.levels[base]))
    if chosen:
        raise ValueError(
            f"reference names {name_list(list(map(repr, chosen)))}, but the picked columns that "
            f"are encoded as categories are: {name_list(list(map(repr, references))) or 'none'}."
        )
    rows = []
    with np.errstate(over="ignore"):
        for at, outcome in enumerate(outcomes):
            for name, term, values in terms:
                ratio = float(np.exp(values[at])) if has_odds else None
                rows.append(Coefficient(name, term, outcome, float(values[at]), ratio))
            rows.append(Coefficient("(intercept)", "", outcome, float(intercept[at]), None))
    notes = [
        f"Each coefficient of the final {type(last).__name__} is the change in {meaning}, with the "
        "other picked columns held fixed.",
        "The coefficients do not allow for the selection, which tends to inflate them on the rows "
        "that it saw, while any penalty of the model shrinks them. So no intervals are given.",
    ]
    if getattr(last, "class_weight", None):
        notes.append("The classes were weighted, so the intercept does not reflect their shares.")
    return CoefficientTable(rows, references, tuple(notes))


def _number_terms(effect: Effect, column: Column | None) -> Iterator[tuple[str, Any]]:
    unit, size = "unit", 1.0
    if column and column.is_time:
        unit, size = ("day", _SECONDS_PER_DAY) if column.is_date else ("second", 1)
    elif column and "percentages" in column.forms:
        unit, size = "percentage point", 0.01
    yield f"per {unit}", np.multiply(size, effect.slope)  # type: ignore[arg-type]
    if effect.levels:
        yield "(missing) vs the mean", effect.levels[None]


def _reference(name: str, column: Column, wanted: Any) -> str:
    """Return the wanted level or else the commonest, and among equals the alphabetically first."""
    codes, labels = column.categories()
    if wanted is None:
        counts = np.bincount(codes[codes >= 0])
        return min(zip(-counts, labels))[1] if labels else None  # type: ignore[return-value]
    (level,) = Column(np.array([wanted], dtype=object), True, True).categories()[1] or [""]
    if level not in labels:
        raise ValueError(
            f"reference has {wanted!r} for column {name!r}, which has no such level: choose among "
            f"{name_list(list(map(repr, sorted(labels))))}."
        )
    return level


def _no_coefficients(steps: list[Any]) -> ValueError:
    name = " and ".join(type(step).__name__ for step in steps)
    return ValueError(
        f"The selector's model, {name}, has no coefficients per column: select with a linear one, "
        "with tabular outermost, as in estimator=tabular(LogisticRegression()) or tabular(Ridge())."
    )


def _plane(
    score: Callable[[np.ndarray], np.ndarray], inputs: Any
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the weights and the intercepts of some scores, if they are linear on these rows."""
    with suppress(AttributeError, TypeError, ValueError), recorded():
        rows = np.asarray(inputs.toarray() if sparse.issparse(inputs) else inputs, np.float64)
        centre, spreads = rows.mean(axis=0), rows.std(axis=0)
        spreads = np.where(np.ptp(rows, axis=0) > 0, spreads, 1 + abs(centre))
        at_centre, *moved = score(np.vstack([centre, centre + np.diag(spreads)]))
        weights, scores = (moved - at_centre) / spreads[:, None], score(rows)
        if np.allclose((rows - centre) @ weights + at_centre, scores, 1e-9, 1e-6 * np.ptp(scores)):
            return weights, at_centre - centre @ weights
    return None


def _linear_scores(
    steps: list[Any], inputs: Any, data: Dataset
) -> tuple[Any, Any, list[str], str, bool]:
    """Return the weights, intercepts and names of the scores, their meaning, and if it is log odds.

    All are found by trying the fitted steps around some rows of their input.
    """
    model = steps[-1]

    def answers(method: str, rows: np.ndarray) -> np.ndarray:
        with recorded():  # The rows lack the column names.
            for step in steps[:-1]:
                rows = step.transform(rows)
            return np.reshape(getattr(model, method)(rows), (len(rows), -1))

    if not data.classification:
        plane, meaning = _plane(partial(answers, "predict"), inputs), "the prediction"
        if plane is None:
            plane = _plane(lambda rows: np.log(answers("predict", rows)), inputs)
            meaning = "the logarithm of the prediction"
        if plane is None:
            raise _no_coefficients(steps)
        outputs = getattr(data.given_y, "columns", [f"y{at}" for at in range(len(plane[1]))])
        outcomes = list(map(str, outputs)) if len(plane[1]) > 1 else [""]
        return *plane, outcomes, "the risk score" if data.survival else meaning, False
    plane = _plane(partial(answers, "decision_function"), inputs)
    if plane is None or not data.is_single_output:
        raise _no_coefficients(steps)
    (weights, intercept), classes = plane, list(map(str, data.classes))
    is_binary = len(classes) == 2
    # Probabilities of 0 or 1 tell nothing, so these rows lie near the boundary.
    rows = np.random.default_rng(0).normal(size=(8, len(weights))) / (1 + abs(weights).sum(axis=1))
    rows -= np.linalg.lstsq(weights.T, intercept, rcond=1e-9)[0]
    scores = rows @ weights + intercept
    odds = special.softmax(np.c_[np.zeros((len(rows), int(is_binary))), scores], axis=1)
    has_odds = hasattr(model, "predict_proba") and np.allclose(answers("predict_proba", rows), odds)
    outcomes = [f"{label} vs {classes[0]}" for label in classes[1:]]
    if is_binary:
        kind = "log odds" if has_odds else "decision score"
        meaning = f"the {kind} of class {classes[1]!r} against {classes[0]!r}"
        return weights, intercept, outcomes, meaning, has_odds
    if not has_odds:
        return weights, intercept, classes, "the decision score of a class", False
    meaning = f"the log odds of a class against {classes[0]!r}"
    return weights[:, 1:] - weights[:, :1], intercept[1:] - intercept[0], outcomes, meaning, True
