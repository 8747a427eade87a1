"""The check that an iterative solver, with the user's settings, gets near the engine's optimum."""

from collections.abc import Callable

import numpy as np

from deap_fs._runtime.relay import recorded
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.data import Table, take_rows
from deap_fs.engines._base import FastEngine, Subsets
from deap_fs.preparation import seeded
from deap_fs.scoring import CrossValidation

# The sizes of the subsets that are tried by default.
_SIZES = 3, 10, 20
# The number of them on which the estimator is fitted. Each fit adds to every problem's set-up.
_N_FITS = 2
# Directions in which to try a residual gradient. They are fixed, so that all runs decide alike.
SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], 1021)


def solver_gets_near(
    engine: FastEngine,
    decisions: Callable[[Subsets], np.ndarray],
    subsets: Subsets | None,
    tolerance: float,
) -> bool:
    """Say whether the engine takes at least half of the subsets, and agrees with the estimator.

    ``decisions`` gives values by subset, output and test row. They are compared on the first fold,
    for the largest subsets taken. Their mean gap must be within the tolerance.
    """
    validation = engine.validation
    subsets = _typical_subsets(validation.data.table) if subsets is None else subsets
    subsets = [columns for columns, is_in in zip(subsets, engine.cover(subsets)) if is_in]
    n_tested, gaps = len(validation.folds[0][1]), []
    with recorded(), single_threaded():
        found = [(columns, decisions([columns])[0, :, :n_tested]) for columns in subsets]
        taken = [pair for pair in found if not np.isnan(pair[1]).any()]
        if not taken or 2 * len(taken) < len(subsets):
            return False
        for columns, ours in sorted(taken, key=lambda pair: len(pair[0]))[-_N_FITS:]:
            try:
                gaps.append(_gap(ours, _own_decisions(validation, columns)))
            except Exception:  # The general engine meets the error again, and reports it.
                return False
    return bool(np.mean(gaps) <= tolerance)


def _typical_subsets(table: Table) -> Subsets:
    """Return a few subsets of growing size, drawn from the table alone."""
    columns = np.flatnonzero(~(table.constant | table.extreme))
    rng = np.random.default_rng(0)
    sizes = [min(size, len(columns)) for size in _SIZES if len(columns)]
    return [np.sort(rng.choice(columns, size, replace=False)) for size in dict.fromkeys(sizes)]


def _own_decisions(validation: CrossValidation, columns: np.ndarray) -> np.ndarray:
    """Fit the estimator on the first fold, and return its values by output and test row."""
    (train, test), X = validation.folds[0], validation.table_of(columns)
    model = validation.fit(seeded(validation.model_for(columns)), take_rows(X, train), train)
    respond = getattr(model, "decision_function", model.predict)
    return np.asarray(respond(take_rows(X, test))).reshape(len(test), -1).T


def _gap(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Return the root mean square difference, as a share of the values' standard deviation."""
    ours = ours[np.isfinite(ours[:, 0])]  # The other classes were not trained.
    if len(ours) > len(theirs):
        ours = ours[1:] - ours[:1]
    scale = np.var(ours - ours[:, :1], axis=1).mean() or np.mean(ours**2)
    return float(np.sqrt(np.mean((ours - theirs) ** 2) / scale))
