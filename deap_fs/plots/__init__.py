"""Plots of fronts, selections, strategies and logbooks. Drawing needs the ``plot`` extra."""

from deap_fs.plots._dashboard import kpi_dashboard
from deap_fs.plots._history import indicator_history
from deap_fs.plots._many_objectives import front_pairs, parallel_coordinates
from deap_fs.plots._objective_space import dominated_region, fronts
from deap_fs.plots._predictions import (
    calibration,
    confusion_matrix,
    of_predictions,
    precision_recall,
    predicted_vs_true,
    roc_curve,
)
from deap_fs.plots._selection import (
    error_by_size,
    picks_by_column,
    selection_frequency,
    subset_membership,
)
from deap_fs.plots._strategies import strategy_samples
from deap_fs.plots._studies import attainment, convergence, critical_difference, median_fronts

__all__ = [
    "attainment",
    "calibration",
    "confusion_matrix",
    "convergence",
    "critical_difference",
    "dominated_region",
    "error_by_size",
    "front_pairs",
    "fronts",
    "indicator_history",
    "kpi_dashboard",
    "median_fronts",
    "of_predictions",
    "parallel_coordinates",
    "picks_by_column",
    "precision_recall",
    "predicted_vs_true",
    "roc_curve",
    "selection_frequency",
    "strategy_samples",
    "subset_membership",
]
