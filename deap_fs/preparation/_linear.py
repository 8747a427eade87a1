"""Carrying the weights of a linear model back through its steps, to the raw columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from deap_fs.preparation._encoder import TableEncoder


class Effect(NamedTuple):
    """What one raw column adds to each of a model's linear scores."""

    slope: np.ndarray | None
    """Per unit of a column of numbers."""
    levels: dict[str | None, np.ndarray]
    """For each label. None stands for a missing value, which among numbers adds this to the effect
    of their mean."""


def raw_effects(
    steps: Sequence[Any], weights: np.ndarray, intercept: np.ndarray
) -> tuple[list[Effect], np.ndarray]:
    """Return each input column's effect and the intercept, given a row of weights per output."""
    for step in reversed(steps):
        if type(step) is TableEncoder and step is steps[0] and not step.max_bins:
            if step._for_sparse is None:
                return _through_encoder(step, weights, intercept)
            step = step._for_sparse[-1]
        factors, at_zero = _scaling(step)
        weights, intercept = weights * factors[:, None], intercept + at_zero @ weights
    return [Effect(row, {}) for row in weights], intercept


def _scaling(step: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the factor by which a scaler multiplies each column, and what it makes of zero."""
    kind = type(step)
    if getattr(step, "clip", False) or kind not in (
        MaxAbsScaler,
        MinMaxScaler,
        RobustScaler,
        StandardScaler,
    ):
        raise ValueError(
            f"The estimator's step {step!r} does more than shift and scale each column, so there "
            "are no coefficients per unit: use tabular(model) without bins, or a plain scaler."
        )
    if kind is MinMaxScaler:
        return step.scale_, step.min_
    factors = np.ones(step.n_features_in_) / (1 if step.scale_ is None else step.scale_)
    centres = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    return factors, -factors * (0 if centres is None else centres)


def _through_encoder(
    encoder: TableEncoder, weights: np.ndarray, intercept: np.ndarray
) -> tuple[list[Effect], np.ndarray]:
    numbers, effects = encoder.numbers_, []
    shifts, divisors = numbers.scaling()
    for at, own in enumerate(np.split(weights, encoder.widths().cumsum()[:-1])):
        if categories := encoder.categories_.get(at):
            effects.append(Effect(None, dict(zip(categories.places, categories.outputs.T @ own))))
            continue
        slope = own[0] / divisors[at] * (not numbers.empty[at])
        origin = encoder._readings[at].origin if at in encoder._readings else 0
        intercept = intercept - slope * (shifts[at] + origin)
        effects.append(Effect(slope, {None: own[1]} if numbers.flagged[at] else {}))
    return effects, intercept
