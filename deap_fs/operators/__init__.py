"""Operators that register in any toolbox and work on lists, arrays and masks."""

from deap_fs.operators.crossover import cxOnePoint, cxUniform
from deap_fs.operators.duels import mutDuel
from deap_fs.operators.mutation import mutFlipBit
from deap_fs.operators.selection import selBinaryTournament, selDistinctNSGA2, selNSGA2
from deap_fs.operators.variation import varTournament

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
