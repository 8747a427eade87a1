"""Forward selection for Gaussian naive Bayes, whose log odds are a sum over the columns."""

import numpy as np
from scipy.special import softmax

from deap_fs.ranking._forward import forward
from deap_fs.ranking._lookahead import sample_rows
from deap_fs.ranking._raw_columns import proxies, standardised
from deap_fs.ranking._sample import Sample, Subsets

# These keep a step to a few milliseconds.
_MAX_ROWS, _MAX_VALUES = 3000, 5_000_000
# Candidates whose Brier score is computed at each step. More would only make a step slower.
_SHORTLIST = 12
# A class in which a standardised column is constant would otherwise get infinite log odds.
_LEAST_VARIANCE = 1e-3


def bayes_order(sample: Sample) -> Subsets:
    """Add, at each step, the group that most lowers the model's Brier score on its own rows."""
    data = sample.data
    if not (data.classification and data.is_single_output):
        return []
    limit = int(np.clip(_MAX_VALUES // len(sample.pool), 1000, _MAX_ROWS))
    rows = sample_rows(data, sample.rows, limit)
    pool = sample.pool[: _MAX_VALUES // len(rows)]
    columns = np.r_[pool, sample.required]
    values = standardised(proxies(data, columns, rows)).astype(np.float32)
    weights = sample.weights(rows).astype(np.float32)
    squares, members = values**2, np.unique(data.target[rows])[:, None] == data.target[rows]
    totals = (members * weights).sum(axis=1) + 1e-30
    shares = (members * weights).T / totals
    means = values @ shares
    variances = np.maximum(squares @ shares - means**2, _LEAST_VARIANCE)
    # A column's log density in a class is a quadratic, with these coefficients.
    constant = -(np.log(variances) + means**2 / variances) / 2
    linear, quadratic = means / variances, -0.5 / variances
    place_of = {column: place for place, column in enumerate(columns.tolist())}

    def step(chosen: list[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = [place_of[column] for column in chosen if column in place_of]
        logits = (np.log(totals) + constant[own].sum(axis=0))[:, None]
        logits = logits + linear[own].T @ values[own] + quadratic[own].T @ squares[own]
        residuals = ((members - softmax(logits, axis=0)) * weights).T
        slopes = constant * residuals.sum(axis=0)
        slopes += linear * (values @ residuals) + quadratic * (squares @ residuals)
        # Half of the candidates go by the slope of the log loss, and half by the F statistic, as a
        # class of low variance gives a steep slope however little the column helps.
        best = places[np.argsort(-slopes.sum(axis=1)[places], kind="stable")[: _SHORTLIST // 2]]
        best = np.union1d(best, places[: _SHORTLIST // 2])
        added = linear[best, :, None] * values[best, None] + constant[best, :, None]
        added += quadratic[best, :, None] * squares[best, None]
        return best, ((softmax(logits + added, axis=1) - members) ** 2).sum(axis=1) @ weights

    return forward(sample, pool, step)
