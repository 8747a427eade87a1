"""Quality indicators for fronts of any number of objectives.

A set of points may be a ``ParetoFront``, a ``HallOfFame``, a list of individuals, a search's
``Result``, or an array with a row of objective values for each point. Every member counts, even if
it is dominated; :func:`non_dominated` removes those first. The fitness weights say which objectives
are maximised, and ``maximise=`` does so where there are only arrays. Reference sets and reference
points are given in the objectives' own units.
"""

from deap_fs.indicators._comparison import Comparison, compare
from deap_fs.indicators._distances import gd, gd_plus, igd, igd_plus, nearest_distances, spacing
from deap_fs.indicators._dominance import additive_epsilon, coverage, non_dominated
from deap_fs.indicators._scaling import ideal_and_nadir, normalise, reference_point
from deap_fs.indicators._tracking import statistics
from deap_fs.indicators._volume import hypervolume, normalised_hypervolume

# isort: split
# For the other folders of this package. Only the names in __all__ are public.
from deap_fs.indicators._inputs import Maximise, Points, is_result, read_point, read_sets
from deap_fs.indicators._scaling import ROUNDING
from deap_fs.indicators._significance import (
    critical_difference,
    friedman,
    holm,
    nemenyi,
    rank_sum,
    row_ranks,
    signed_rank,
    tied,
)

__all__ = [
    "Comparison",
    "additive_epsilon",
    "compare",
    "coverage",
    "gd",
    "gd_plus",
    "hypervolume",
    "ideal_and_nadir",
    "igd",
    "igd_plus",
    "nearest_distances",
    "non_dominated",
    "normalise",
    "normalised_hypervolume",
    "reference_point",
    "spacing",
    "statistics",
]
