"""Multi-objective feature selection for DEAP, and the pieces that DEAP lacks."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that importing the package costs no Numba or scikit-learn.
_EXPORTS = {
    "individuals": ["Mask"],
    "operators": ["cxOnePoint", "cxUniform", "mutFlipBit", "selBinaryTournament", "selNSGA2"],
    "algorithms": ["RunState", "batch_map", "eaGenerateUpdate", "eaMuPlusLambda", "vectorized"],
    "strategies": ["AMaLGaM", "EMNA", "PBIL", "UMDA", "Vector"],
    "evaluation": ["FeatureSelectionProblem", "f_statistic", "mutual_information", "relieff"],
    "search": ["DAEA", "MOFSRFGA", "NSGA2", "Result", "SparseEA", "SparseNSGA2", "register_nsga2"],
    "search.eda": ["register_eda"],
    "selector": ["ParetoFeatureSelector"],
    "assessment": ["Assessment", "assess", "nogueira_stability"],
}
_SUBMODULES = ("alcs", "indicators", "operators", "plots")
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
