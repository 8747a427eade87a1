"""Orders for linear models: forward steps, swaps and the lasso path."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.linear_model import lars_path

from deap_fs._runtime.relay import recorded
from deap_fs.ranking._ridge import Design, RidgeFit, model_penalty
from deap_fs.ranking._sample import Sample, Subsets

# A penalty for columns of variance 1, which keeps near-copies of a chosen column from looking new.
_HEAVY_PENALTY = 0.1
# Largest subset that swaps refine. In a larger one, a swap gains too little to be worth its time.
_MOST_SWAPPED = 20
# The gains of groups with several terms are estimates, so the best few of them are fitted.
_N_FITTED = 3


def forward_order(sample: Sample) -> Subsets:
    """Add, at each step, the group that most lowers the loss of a heavily penalised regression."""
    return stepwise(sample, sample.shared(Design), _HEAVY_PENALTY)


def value_order(sample: Sample) -> Subsets:
    """Add, at each step, the group that lowers that loss most for its cost."""
    design = sample.shared(Design)
    costs = np.array(list(map(sample.space.group_cost, design.groups.tolist())))
    return stepwise(sample, design, _HEAVY_PENALTY, costs=costs + 1e-9 * (costs.max() or 1.0))


def best_subset_order(sample: Sample) -> Subsets:
    """Add a group at each step, then swap groups for as long as that lowers the loss.

    The penalty is the model's own, so this finds columns that help only in pairs, as in spectra.
    """
    return stepwise(sample, sample.shared(Design), model_penalty(sample), _MOST_SWAPPED)


def stepwise(
    sample: Sample,
    design: Design,
    penalty: float,
    most_swapped: int = 0,
    costs: np.ndarray | None = None,
) -> Subsets:
    """Grow a ridge fit group by group, with swaps after each step up to ``most_swapped`` groups."""
    space = sample.space
    n_fitted = _N_FITTED if design.edges[-1] > len(design.groups) and costs is None else 1

    def groups_of(places: list[int]) -> list[int]:
        return design.groups[places].tolist()

    def best_of(
        base: RidgeFit, gains: np.ndarray, places_for: Callable[[int], list[int]]
    ) -> RidgeFit | None:
        """Fit the first few moves that keep to the constraints, and return the best."""
        fits, gains = list[RidgeFit](), gains.ravel()
        while len(fits) < n_fitted and gains[move := int(gains.argmax())] > -np.inf:
            gains[move], places = -np.inf, places_for(move)
            if space.has_room(groups_of(base.places + places)):
                fits.append(base.grown(places))
        return min(fits, key=lambda fit: fit.loss, default=None)

    def swapped(places: list[int], move: int) -> list[int]:
        out, new = divmod(move, len(design.groups))
        return [*places[:out], *places[out + 1 :], new]

    fit = empty = RidgeFit(design, penalty)
    subsets: Subsets = []
    while space.n_selected(groups_of(fit.places)) < sample.max_size:
        gains = fit.gains() if costs is None else fit.gains() / costs
        if (grown := best_of(fit, gains, lambda move: [move])) is None:
            break
        fit = grown
        while 1 < len(fit.places) <= most_swapped:
            gains = fit.swap_gains()
            gains[gains < 1e-6 * fit.loss] = -np.inf
            better = best_of(empty, gains, partial(swapped, fit.places))
            if better is None or better.loss >= fit.loss * (1 - 1e-6):
                break
            fit = better
        subsets.append(groups_of(fit.places))
    return subsets


def lasso_order(sample: Sample) -> Subsets:
    """Take the first subset of each size on the lasso path, for the target's main direction."""
    design = sample.shared(Design)
    terms = design.terms[: design.edges[-1]]
    owners = design.groups.repeat(np.diff(design.edges))
    with recorded():  # It warns as it drops collinear columns.
        path = lars_path(
            terms.T, design.target[:, 0], method="lasso", max_iter=2 * sample.max_size
        )[2]
    best: dict[int, list[int]] = {}
    for coefficients in path.T:
        active = np.flatnonzero(coefficients)
        groups = owners[active[np.argsort(-np.abs(coefficients[active]))]]
        if subset := sample.longest_prefix(groups):
            best.setdefault(len(subset), subset)
    return [best[size] for size in sorted(best)]
