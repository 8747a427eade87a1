"""Backward elimination under the logistic loss.

Least squares undervalues a skewed column, such as a count that is mostly zero, whose few large
values it cannot fit. The logistic loss barely penalises those, so elimination keeps such columns.
"""

import numpy as np
from scipy.special import expit

from deap_fs.ranking._ridge import Design, model_penalty
from deap_fs.ranking._sample import Sample, Subsets

# With fewer rows for each group, the coefficients of a fit to all of them are mostly noise.
_ROWS_PER_GROUP = 5
# A Newton step for more terms would take seconds.
_MAX_TERMS = 2000
# While more groups than this are left, a round drops more of them, after a single Newton step.
_MANY_GROUPS = 60
# Newton's method stops once a step would lower the deviance of all rows by less than this.
_TOLERANCE, _MAX_STEPS = 0.05, 20


def logistic_elimination_order(sample: Sample) -> Subsets:
    """Drop the groups that move the log odds least, and fit again. It needs two classes."""
    design = sample.shared(Design)
    # Count the rows of the whole table, so that the order runs in the folds if it runs on all rows.
    is_tall = sample.data.n_rows >= _ROWS_PER_GROUP * len(sample.space.free_groups)
    if not (sample.has_two_classes and is_tall and len(design.terms) <= _MAX_TERMS):
        return []
    # Near a probability of one half, the deviance curves a quarter as much as the squared loss.
    penalty, variances = model_penalty(sample) / 4, np.vecdot(design.terms, design.terms)
    weights = np.zeros(len(design.terms) + 1)  # The last is the intercept.
    places, dropped = list(range(len(design.groups))), list[int]()
    while len(places) > 1:
        are_many = len(places) > _MANY_GROUPS
        terms = [*design.terms_of(places), *design.required_terms]
        own = [*terms, -1]
        weights[own] = _fitted(design, terms, weights[own], penalty, 1 if are_many else _MAX_STEPS)
        effects = (weights[:-1] ** 2 * variances)[: design.edges[-1]]
        effects = np.add.reduceat(effects, design.edges[:-1])
        ranked = sorted(places, key=lambda place: -effects[place])
        n_kept = int(len(places) * (0.8 if are_many else 0.9))
        places, dropped = ranked[:n_kept], ranked[n_kept:] + dropped
    return sample.prefixes(design.groups[places + dropped])


def _fitted(
    design: Design, terms: list[int], weights: np.ndarray, penalty: float, n_steps: int
) -> np.ndarray:
    """Improve the coefficients of some terms and the intercept by damped Newton steps."""
    labels, shares = design.target[:, 0] > 0, design.shares
    values = design.terms[terms] / np.sqrt(np.where(shares > 0, shares, 1.0))
    values = np.vstack([values, np.ones(design.n_rows)])
    penalties = np.r_[np.full(len(terms), penalty), 1e-12]

    def loss_at(weights: np.ndarray) -> float:
        odds = weights @ values
        return 2 * shares @ (np.logaddexp(0, odds) - labels * odds) + penalties @ weights**2

    loss = loss_at(weights)
    for _ in range(n_steps):
        chances = expit(weights @ values)
        scaled = values * np.sqrt(shares * chances * (1 - chances))
        slope = values @ (shares * (labels - chances)) - penalties * weights
        step = np.linalg.solve(scaled @ scaled.T + np.diag(penalties), slope)
        while slope @ step * design.n_rows >= _TOLERANCE:
            if (new_loss := loss_at(weights + step)) < loss:
                weights, loss = weights + step, new_loss
                break
            step /= 4
        else:
            break
    return weights
