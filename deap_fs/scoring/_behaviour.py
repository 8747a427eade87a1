"""What kind of model an estimator is, learnt by fitting it to small made-up tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np
from scipy import stats
from sklearn import config_context
from sklearn.base import clone

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.thread_limits import single_threaded, thread_limited
from deap_fs.data import Dataset, take_rows
from deap_fs.preparation import Caps, cores, refuses_negatives, seeded, without_column_settings
from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES

Shape = Literal["linear", "trees", "neighbours", "bayes", "other"]
Response = Callable[[np.ndarray], np.ndarray]

# Few rows are quick. A model that learns nothing from them, as with large leaves, gets more.
_FEW_ROWS, _MOST_ROWS = 120, 3000
# The share of pairs of points that a linear model may rank against its main direction. Bagged and
# calibrated ones reach about 0.01, and curved models start near 0.1.
_DISCORD = 0.03
# The variance of the weak direction by which a penalty shows. A smaller one would show lighter
# penalties more exactly, but iterative solvers would stop before they reach it.
_WEAK = 1e-3
# Stands for an infinite penalty, as that of a model with a single component.
_HEAVIEST = 1e6


class Behaviour:
    """The behaviour of an estimator. Of the data it uses only the kind and the range of y."""

    def __init__(self, estimator: Any, data: Dataset) -> None:
        self.estimator, self._data = estimator, data

    @property
    def shape(self) -> Shape:
        """The form of the model's response to its columns, or "other" if it can't be tried."""
        return self._trial[0]

    @cached_property
    def penalty(self) -> float:
        """The ``alpha`` of the ridge regression that the model acts like on two near copies.

        The target follows both their sum and their small difference, which a penalty damps more.
        So a tuned model shows the least penalty that it can choose, and PLS shows none. That suits
        the order that looks for such differences, as the others have heavy penalties of their own.
        """
        _, model, n_rows = self._trial
        rng, (strong, weak) = np.random.default_rng(0), (2 - _WEAK, _WEAK)
        directions = rng.normal(size=(n_rows, 2))
        directions = np.linalg.qr(directions - directions.mean(axis=0))[0] * n_rows**0.5
        X = directions * np.sqrt([strong / 2, weak / 2]) @ [[1, 1], [1, -1]]
        # With noisy labels, the logistic loss curves about as it does at a probability of one half.
        signal = directions @ [1, 2] + self._data.classification * rng.normal(0, 3, n_rows)
        with _quietly():
            response, target = self._fitted(model, X, signal)
            values = response(X)  # If they are all equal, the ratio is NaN and no penalty shows.
            kept = ((values - values[0]) @ directions) / (target @ directions)
            # A ridge keeps the share v / (v + alpha / rows) of a direction with the variance v.
            ratio = kept[1] / kept[0]
            alpha = n_rows * strong * weak * (1 - ratio) / max(ratio * strong - weak, 1e-300)
            # Rounding gives equal models the very same orders.
            return float(f"{np.clip(np.nan_to_num(alpha), 0, _HEAVIEST):.3g}")
        return 0.0

    @cached_property
    def _trial(self) -> tuple[Shape, Any, int]:
        """Return the shape, with the outermost part and the number of rows that showed it."""
        trials = self._trials()
        if (first := next(trials, None)) is None:
            return "other", None, _FEW_ROWS
        if first[0] not in ("neighbours", "other"):
            return first
        # A rotation hides the cuts of trees, and calibration the parabolas of naive Bayes.
        return next((inner for inner in trials if inner[0] in ("trees", "bayes")), first)

    def _trials(self) -> Iterator[tuple[Shape, Any, int]]:
        for model in cores(self.estimator):
            for n_rows in _FEW_ROWS, int(np.clip(self._data.n_rows, _FEW_ROWS + 1, _MOST_ROWS)):
                shape = None
                with _quietly():
                    shape = self._shape(model, n_rows)
                if shape:
                    yield shape, model, n_rows
                    break

    def _shape(self, model: Any, n_rows: int) -> Shape | None:
        """Return the shape of a model on two columns, or None if it needs more rows."""
        rng = np.random.default_rng(0)
        X = rng.uniform(-2, 2, (n_rows, 2))
        a, b = X.T
        # Any model finds the slope, and one that can bend finds the curve and the interaction.
        signal = a + 0.5 * b + 0.8 * b**2 + 0.5 * a * b + rng.normal(0, 0.7, n_rows)
        response, target = self._fitted(model, X, signal)
        angles = np.linspace(0, 2 * np.pi, 40, endpoint=False) + 0.1
        ring = np.c_[np.cos(angles), np.sin(angles)]
        points = np.vstack([radius * ring for radius in (0.4, 0.9, 1.4, 1.9, 2.6, 3.5)])
        queries = [points, points + 1e-7, points.clip(-2, 2), X[:40]]
        edges = np.cumsum([len(each) for each in queries[:-1]])
        values, nudged, clipped, seen = np.split(response(np.vstack(queries)), edges)
        if not np.ptp(values) > 0:
            if np.ptp(seen) > 0:
                return "other"
            # Only a lasso's penalty keeps a model flat however many rows it gets.
            return None if n_rows == _FEW_ROWS else "linear"
        rounding = 1e-11 * np.ptp(values)
        # Smooth models that compute in float32 also ignore the nudge, but all their values differ.
        is_stepped = np.mean(abs(nudged - values) <= rounding) > 0.95
        if is_stepped and np.all(abs(clipped - values) <= rounding):
            return "trees"  # Only cuts across single columns ignore how far outside a value lies.
        if self._data.classification and _is_sum_of_parabolas(points, values):
            return "bayes"
        if _discord(points, values) < _DISCORD:
            return "linear"
        # Neighbours that are weighted by distance have no steps, but repeat the rows that they saw.
        repeats = np.array_equal(stats.rankdata(seen), stats.rankdata(target[:40]))
        has_ties = len(np.unique(values)) < len(values)
        return "neighbours" if (has_ties and is_stepped) or repeats else "other"

    def _fitted(self, model: Any, X: np.ndarray, signal: np.ndarray) -> tuple[Response, np.ndarray]:
        """Fit a copy to a y that rises with a signal. Return its response, and y as numbers."""
        data, n_rows = self._data, len(X)
        ranks = signal.argsort().argsort()
        if not data.is_single_output:
            numbers = data.target.reshape(data.n_rows, -1)[:, 0]
            rows = numbers.argsort(kind="stable")[ranks * data.n_rows // n_rows]
            y, target = take_rows(data.given_y, rows), numbers[rows]
        elif data.classification:
            # Two classes give a single score. A setting, such as priors, may call for them all.
            target = ranks * (2 if n_rows == _FEW_ROWS else len(data.classes)) // n_rows
            y = data.classes[target]
        else:
            ends = data.target.min(), data.target.max()
            y = target = np.interp(signal, (signal.min(), signal.max()), ends)
        model, shift = without_column_settings(seeded(clone(model))), 9 * refuses_negatives(model)
        model = thread_limited(Caps(model).apply(model, X + shift, y))
        loud = [
            name
            for name, value in model.get_params().items()
            if name.split("__")[-1] == "verbose" and value and value > 0
        ]
        model.set_params(**dict.fromkeys(loud, False)).fit(X + shift, y)
        return lambda points: _scores(model, points + shift), target - target.mean()


def _scores(model: Any, X: np.ndarray) -> np.ndarray:
    """Return one number for each row, from the model's most finely graded output."""
    method = next(name for name in (DECISIONS, PROBABILITIES, PREDICT) if hasattr(model, name))
    values = getattr(model, method)(X)
    values = np.reshape(values[0] if isinstance(values, list) else values, (len(X), -1))
    if method == PROBABILITIES:
        logs = np.log(values.astype(np.float64) + 1e-300)
        return logs[:, 1] - logs[:, 0]
    if values.dtype.kind not in "fiu":
        values = values == values[0, 0]
    return values[:, 0].astype(np.float64)


def _discord(points: np.ndarray, values: np.ndarray) -> float:
    """Return the share of pairs of unequal values that a plane through their ranks misorders."""
    along = points @ (points.T @ stats.rankdata(values))
    is_higher = values[:, None] > values
    return float((is_higher & (along[:, None] < along)).sum() / is_higher.sum())


def _is_sum_of_parabolas(points: np.ndarray, values: np.ndarray) -> bool:
    terms = np.c_[np.ones(len(points)), points, points**2]
    weights = np.linalg.lstsq(terms, values)[0]
    rounding = 1e-6 * np.ptp(values)
    return bool(abs(terms @ weights - values).max() < rounding < abs(weights[3:]).max())


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the errors and warnings of a fit that nobody asked for, and undo its random draws."""
    state = np.random.get_state()
    try:
        with (
            suppress(Exception),
            recorded(),
            single_threaded(),
            joblib.parallel_config("sequential"),
            config_context(enable_metadata_routing=False),
        ):
            yield
    finally:
        np.random.set_state(state)
