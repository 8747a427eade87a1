"""Operators that register in any toolbox and work on lists, arrays and masks."""

from deap_fs.operators._crossover import cxOnePoint, cxUniform
from deap_fs.operators._duels import checked_bits as checked_bits
from deap_fs.operators._duels import drop_or_add as drop_or_add
from deap_fs.operators._duels import duel_winners as duel_winners
from deap_fs.operators._duels import mutDuel
from deap_fs.operators._mutation import mutFlipBit
from deap_fs.operators._ranking import nsga2_order as nsga2_order
from deap_fs.operators._ranking import pareto_ranks as pareto_ranks
from deap_fs.operators._ranking import rank_and_crowding as rank_and_crowding
from deap_fs.operators._selection import selBinaryTournament, selDistinctNSGA2, selNSGA2
from deap_fs.operators._variation import one_child_each as one_child_each
from deap_fs.operators._variation import varTournament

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
