"""Searches for a problem's Pareto front. Each is a set of operators for the one loop."""

from deap_fs.search._result import Result
from deap_fs.search.base import Search
from deap_fs.search.base import fill_defaults as fill_defaults
from deap_fs.search.binary_pso import BinaryPSO
from deap_fs.search.daea import DAEA
from deap_fs.search.eda import register_eda
from deap_fs.search.forward_selection import ForwardSelection
from deap_fs.search.mofs_rfga import MOFSRFGA
from deap_fs.search.nsga2 import NSGA2, register_nsga2
from deap_fs.search.random_search import RandomSearch
from deap_fs.search.registration import register_proposer as register_proposer
from deap_fs.search.sparse_ea import SparseEA
from deap_fs.search.sparse_nsga2 import SparseNSGA2
from deap_fs.search.top_k import TopK

# Every search imported above, by the name of its file. The selector's `search` takes these names.
SEARCHES: dict[str, type[Search]] = {
    each.__module__.rpartition(".")[2]: each
    for each in list(globals().values())
    if isinstance(each, type) and Search in each.__mro__[1:]
}

__all__ = [
    "DAEA",
    "MOFSRFGA",
    "NSGA2",
    "BinaryPSO",
    "ForwardSelection",
    "RandomSearch",
    "Result",
    "Search",
    "SparseEA",
    "SparseNSGA2",
    "TopK",
    "register_eda",
    "register_nsga2",
]
