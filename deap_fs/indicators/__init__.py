"""Quality indicators for fronts of any number of objectives.

Wherever a function takes a set of points, it takes a ``ParetoFront``, a ``HallOfFame``, a list of
individuals, a search's ``Result`` or an array with a row of objective values per point. Every
member is scored, dominated or not; :func:`non_dominated` thins a set first. Directions come from
the fitness weights, or from ``maximise=`` where there are only arrays. Reference sets and points
are in the objectives' own units.
"""

from deap_fs.indicators._comparison import Comparison, compare
from deap_fs.indicators._distances import gd, gd_plus, igd, igd_plus, nearest_distances, spacing
from deap_fs.indicators._dominance import additive_epsilon, coverage, non_dominated
from deap_fs.indicators._inputs import Maximise as Maximise
from deap_fs.indicators._inputs import Points as Points
from deap_fs.indicators._inputs import is_result as is_result
from deap_fs.indicators._inputs import read_point as read_point
from deap_fs.indicators._inputs import read_sets as read_sets
from deap_fs.indicators._scaling import ROUNDING as ROUNDING
from deap_fs.indicators._scaling import ideal_and_nadir, normalise, reference_point
from deap_fs.indicators._tracking import statistics
from deap_fs.indicators._volume import hypervolume, normalised_hypervolume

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
