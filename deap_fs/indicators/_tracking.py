"""Indicators as a DEAP ``Statistics``, so that a logbook records them each generation."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from deap import tools
from numpy.typing import ArrayLike

from deap_fs.indicators._distances import DistanceOverflowError, gd, gd_plus, igd, igd_plus
from deap_fs.indicators._inputs import Points, by_label, read_sets, read_values
from deap_fs.indicators._volume import hypervolume


def statistics(
    reference: Points = None,
    ref_point: ArrayLike | None = None,
    *,
    archive: tools.HallOfFame | None = None,
    ideal: ArrayLike | None = None,
    nadir: ArrayLike | None = None,
) -> tools.Statistics:
    """Return a DEAP ``Statistics`` that logs indicators of the population or of an archive.

    Individuals with NaN or infinity, the usual marks of a failed evaluation, are left out.
    While there are no others, the distances are logged as NaN and the hypervolume as 0.

    Parameters
    ----------
    reference : archive, individuals, Result or array, optional
        Log ``gd``, ``gd_plus``, ``igd`` and ``igd_plus`` against a copy of this set.
    ref_point : array-like, optional
        Log ``hypervolume`` up to this point.
    archive : ParetoFront or HallOfFame, optional
        Measure this in place of the population. Pass the same object as the loop's ``halloffame``.
    ideal, nadir : array-like, optional
        If given, the objectives are first scaled between these two points, as in :func:`normalise`.

    Returns
    -------
    deap.tools.Statistics
        An object for the ``stats`` argument of any loop, DEAP's or ours.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from deap import base
    >>> class Fitness(base.Fitness):
    ...     weights = (-1.0, -1.0)
    >>> population = [SimpleNamespace(fitness=Fitness((3, 4)))]
    >>> statistics(reference=[[0, 0]], ref_point=(5, 5)).compile(population)
    {'gd': 5.0, 'gd_plus': 5.0, 'igd': 5.0, 'igd_plus': 5.0, 'hypervolume': 2.0}
    """
    if reference is None and ref_point is None:
        raise ValueError("Give reference for the distances, ref_point for hypervolume, or both.")
    stats = tools.Statistics()
    named = reference, ref_point, ideal, nadir
    scale = {"ideal": by_label("ideal", ideal, named), "nadir": by_label("nadir", nadir, named)}
    ref_point = by_label("ref_point", ref_point, named)
    if reference is not None:
        (minimised,), signs = read_sets({"reference": reference}, None)
        for distance in (gd, gd_plus, igd, igd_plus):
            indicator = partial(distance, reference=minimised * signs, **scale)
            stats.register(distance.__name__, _measure, indicator, archive, math.nan)
    if ref_point is not None:
        indicator = partial(hypervolume, ref_point=ref_point, **scale)
        stats.register("hypervolume", _measure, indicator, archive, 0.0)
    return stats


def _measure(
    indicator: Callable[..., float],
    archive: tools.HallOfFame | None,
    if_all_failed: float,
    population: Sequence[Any],
) -> float:
    if archive is None:
        values, maximise = read_values("population", population)
    elif len(archive):
        values, maximise = read_values("archive", archive)
    elif np.isfinite(read_values("population", population)[0]).all(axis=1).any():
        raise ValueError("archive is empty: pass the same object as the loop's halloffame.")
    else:
        return if_all_failed
    values = values[np.isfinite(values).all(axis=1)]
    try:
        return indicator(values, maximise=maximise) if len(values) else if_all_failed
    except DistanceOverflowError:  # A huge penalty must not end the run either.
        return math.inf
