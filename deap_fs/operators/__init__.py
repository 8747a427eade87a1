"""Operators for any DEAP toolbox. They work on lists, arrays and masks."""

from deap_fs.operators._crossover import cxOnePoint, cxUniform
from deap_fs.operators._duels import mutDuel
from deap_fs.operators._mutation import mutFlipBit
from deap_fs.operators._selection import selBinaryTournament, selDistinctNSGA2, selNSGA2
from deap_fs.operators._variation import varTournament

# isort: split
# For the other folders of this package. Only the names in __all__ are public.
from deap_fs.operators._duels import checked_bits, drop_or_add, duel_winners
from deap_fs.operators._ranking import front_numbers, nsga2_order, pareto_ranks, standings
from deap_fs.operators._variation import one_child_each

__all__ = [
    "cxOnePoint",
    "cxUniform",
    "mutDuel",
    "mutFlipBit",
    "selBinaryTournament",
    "selDistinctNSGA2",
    "selNSGA2",
    "varTournament",
]
