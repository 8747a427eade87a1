"""Multi-objective feature selection for DEAP, and the pieces that DEAP lacks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# No submodule is listed: `import *` must neither need an extra nor hide DEAP's `algorithms`.
__all__ = [
    "DAEA",
    "EMNA",
    "MOFSRFGA",
    "NSGA2",
    "PBIL",
    "UMDA",
    "AMaLGaM",
    "Assessment",
    "BinaryPSO",
    "FeatureSelectionProblem",
    "ForwardSelection",
    "KNNClassifier",
    "KNNRegressor",
    "Mask",
    "ParetoFeatureSelector",
    "RandomSearch",
    "Result",
    "RunState",
    "SparseEA",
    "SparseNSGA2",
    "Study",
    "TopK",
    "Vector",
    "all_features",
    "assess",
    "batch_map",
    "cxOnePoint",
    "cxUniform",
    "eaGenerateUpdate",
    "eaMuPlusLambda",
    "f_statistic",
    "minimize",
    "mutFlipBit",
    "mutual_information",
    "nogueira_stability",
    "register_eda",
    "register_nsga2",
    "relieff",
    "selBinaryTournament",
    "selNSGA2",
    "study",
    "tabular",
    "vectorized",
]

_SUBMODULES = ("alcs", "indicators", "operators", "plots")
# Lowest layer first, so that a name loads nothing from the layers above its own.
_HOMES = (
    *("_individuals", "operators", "algorithms", "strategies", "optimize", "preparation"),
    *("engines", "problem", "ranking", "search", "selector", "assessment", "studies"),
)

if TYPE_CHECKING:
    from deap_fs import alcs as alcs
    from deap_fs import indicators as indicators
    from deap_fs import operators as operators
    from deap_fs import plots as plots
    from deap_fs._individuals import Mask
    from deap_fs.algorithms import RunState, batch_map, eaGenerateUpdate, eaMuPlusLambda, vectorized
    from deap_fs.assessment import Assessment, assess, nogueira_stability
    from deap_fs.engines import KNNClassifier, KNNRegressor
    from deap_fs.operators import cxOnePoint, cxUniform, mutFlipBit, selBinaryTournament, selNSGA2
    from deap_fs.optimize import minimize
    from deap_fs.preparation import tabular
    from deap_fs.problem import FeatureSelectionProblem
    from deap_fs.ranking import f_statistic, mutual_information, relieff
    from deap_fs.search import (
        DAEA,
        MOFSRFGA,
        NSGA2,
        BinaryPSO,
        ForwardSelection,
        RandomSearch,
        Result,
        SparseEA,
        SparseNSGA2,
        TopK,
        register_eda,
        register_nsga2,
    )
    from deap_fs.selector import ParetoFeatureSelector
    from deap_fs.strategies import EMNA, PBIL, UMDA, AMaLGaM, Vector
    from deap_fs.studies import Study, all_features, study
else:

    def __getattr__(name: str) -> Any:
        """Load a name on first use, so that the import costs no Numba or scikit-learn."""
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = (vars(import_module(f"{__name__}.{home}")) for home in _HOMES)
        globals()[name] = next(home[name] for home in homes if name in home)
        return globals()[name]


def __dir__() -> list[str]:
    # help() fetches every listed name, and alcs raises without its extra.
    return [*__all__, *(name for name in _SUBMODULES if name != "alcs"), "__version__"]
