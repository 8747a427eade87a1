"""Choosing the engine for a cross-validation."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from deap_fs.data import ORDINARY_MAGNITUDE, Dataset
from deap_fs.engines._base import FastEngine, Subsets, fit_on_toy_table
from deap_fs.engines._bayes import BayesEngine
from deap_fs.engines._scaling import ScaledColumns, is_affine
from deap_fs.engines.linear import LinearEngine, NewtonEngine
from deap_fs.engines.neighbours import NeighboursEngine
from deap_fs.preparation import scaler_and_model
from deap_fs.scoring import CrossValidation

FAST_ENGINES: list[type[FastEngine]] = [NeighboursEngine, LinearEngine, NewtonEngine, BayesEngine]
# With more coefficients, Newton's method is only a few times quicker than the estimator.
_QUICK_COEFFICIENTS = 400


def is_quick_to_fit(model: type, data: Dataset, size: int) -> bool:
    """Say whether a fast engine makes a class of models many times quicker, at this subset size."""
    if model is LogisticRegression and (len(data.classes) - 1) * size > _QUICK_COEFFICIENTS:
        return False
    return data.is_single_output and any(model in kind.models for kind in FAST_ENGINES)


def fast_engine_for(
    validation: CrossValidation, n_jobs: int | None, subsets: Subsets | None = None
) -> FastEngine | None:
    """Return a fast engine that gives the estimator's own scores, if there is one.

    An engine that stands in for an iterative solver is first checked against the estimator on a few
    ``subsets``. By default it chooses them from the table alone. Other folds of the same data are
    not checked again.
    """
    data, table = validation.data, validation.data.table
    scaler, model = scaler_and_model(validation.estimator)
    kind = next((kind for kind in FAST_ENGINES if type(model) in kind.models), None)
    if not (
        kind is not None
        and data.is_single_output
        and all(scorer.response_method in kind.response_methods for scorer in validation.scorers)
        and not validation.weights.reach_scaler
        and not (table.text | (table.missing & ~table.constant)).any()
        and (
            data.classification
            or 1 / ORDINARY_MAGNITUDE < np.abs(data.target).max() < ORDINARY_MAGNITUDE
        )
        and (validation.passed_checks or _has_valid_parameters(validation))
        and is_affine(scaler, table)
        and kind.supports(validation, scaler, model)
    ):
        return None
    # scikit-learn computes in float32 only for a subset that has no wider column.
    widths = set(table.float_bits.tolist())
    dtypes = [np.float32] * (32 in widths) + [np.float64] * (widths != {32})
    first, *others = (
        kind(validation, ScaledColumns(table, scaler, validation.folds, dtype), n_jobs)
        for dtype in dtypes
    )
    first.fallback = others[0] if others else first.general
    form = table.is_sparse, *sorted(widths)
    if form not in validation.passed_checks and not first.passes_check(subsets):
        return None
    validation.passed_checks.add(form)
    return first


def _has_valid_parameters(validation: CrossValidation) -> bool:
    """Fit a toy table, so that scikit-learn judges the parameters, and raises later if it must."""
    try:
        fit_on_toy_table(validation, np.float64)
    except Exception:
        return False
    return True
