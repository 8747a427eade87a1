"""Searches: each is a set of operators on the one loop."""

from deap_fs.search._result import Result
from deap_fs.search.base import Search as Search
from deap_fs.search.daea import DAEA
from deap_fs.search.mofs_rfga import MOFSRFGA
from deap_fs.search.nsga2 import NSGA2, register_nsga2
from deap_fs.search.sparse_ea import SparseEA
from deap_fs.search.sparse_nsga2 import SparseNSGA2

__all__ = ["DAEA", "MOFSRFGA", "NSGA2", "Result", "SparseEA", "SparseNSGA2", "register_nsga2"]
