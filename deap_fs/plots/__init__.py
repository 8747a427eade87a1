"""Pictures. Each function takes ``ax=None`` and returns the axes."""

from importlib import import_module
from typing import Any

_HOME = {
    "fronts": "objective_space",
    "dominated_region": "objective_space",
    "indicator_history": "history",
    "strategy_samples": "strategies",
    "kpi_dashboard": "dashboard",
    "error_by_size": "selection",
    "subset_membership": "selection",
    "selection_frequency": "selection",
}


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
