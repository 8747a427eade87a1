"""Feature selection by an estimation-of-distribution strategy, as a toolbox."""

import math
from functools import partial
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np

from deap_fs._individuals import Mask
from deap_fs.algorithms import batch_map
from deap_fs.strategies import UMDA, Strategy


def register_eda(toolbox: Any, problem: Any, strategy: Strategy, *, threshold: float = 0.5) -> None:
    """Register ``generate``, ``evaluate``, ``update`` and ``map`` for ``eaGenerateUpdate``.

    The individuals are masks, whatever the strategy. Each is repaired before it is evaluated, so
    none is empty or breaks the problem's constraints.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    problem : FeatureSelectionProblem
    strategy : UMDA, PBIL, EMNA or AMaLGaM
        It has one dimension for each feature, and its seed is the run's. UMDA and PBIL learn from
        the repaired masks. The other two learn from the real vectors, kept as ``mask.point``.
    threshold : float
        A real vector selects the features whose coordinates are above this.

    Examples
    --------
    >>> from deap import base, tools
    >>> from sklearn.datasets import load_wine
    >>> import deap_fs
    >>> problem = deap_fs.FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> toolbox, front = base.Toolbox(), tools.ParetoFront()
    >>> register_eda(toolbox, problem, deap_fs.UMDA(13, mu=10, lambda_=40, start=0.2, seed=0))
    >>> population, logbook = deap_fs.eaGenerateUpdate(toolbox, 10, front, verbose=False)
    >>> min(mask.sum() for mask in front)
    1
    """
    if not isinstance(strategy, Strategy):
        raise TypeError(
            f"strategy must be an instance of UMDA, PBIL, EMNA or AMaLGaM, got {strategy!r}."
        )
    if strategy.dim != problem.n_features:
        raise ValueError(
            f"strategy has {strategy.dim} dimensions, but the problem has {problem.n_features} "
            "features: size the strategy by problem.n_features."
        )
    if not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number, got {threshold!r}.")
    if isinstance(strategy, UMDA):
        toolbox.register("generate", _feasible_masks, strategy, Mask, problem.space)
        toolbox.register("update", strategy.update)
    else:
        decode = partial(_mask_above, threshold)
        toolbox.register("generate", _feasible_masks, strategy, decode, problem.space)
        toolbox.register("update", strategy.update, key=attrgetter("point"))
    toolbox.register("evaluate", problem)
    toolbox.register("map", batch_map)


def _mask_above(threshold: float, point: np.ndarray) -> Mask:
    mask: Any = Mask(point > threshold)
    mask.point = point
    return mask


def _feasible_masks(strategy: Strategy, ind_init: Any, space: Any) -> list[Mask]:
    masks = strategy.generate(ind_init)
    for mask in masks:
        space.repair(mask, strategy.rng)
    return masks
