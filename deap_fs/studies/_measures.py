"""What a study measures of each run, on one scale for all runs of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deap_fs._arrays import safe_range
from deap_fs.indicators import ROUNDING, igd_plus, non_dominated, normalised_hypervolume, tied
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.studies._method import Run

TITLES = {
    "test_hypervolume": "Hypervolume on the test rows",
    "train_hypervolume": "Hypervolume on the training rows",
    "test_igd_plus": "IGD+ on the test rows",
    "train_igd_plus": "IGD+ on the training rows",
    "search_error": "Search error of the pick",
    "test_error": "Held-out error of the pick",
    "size": "Features in the pick",
    "lowest_test_error": "Lowest test error on the front, which is optimistic",
    "lowest_test_size": "Features in the subset with the lowest test error",
    "seconds": "Seconds",
}
MAXIMISED = ("test_hypervolume", "train_hypervolume")
# A scaled distance below this is set to 0, since a relative tolerance can't tie anything with 0.
_NO_DISTANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Scale:
    """Maps the objectives of a data set to the range from 0 to 1.

    Attributes
    ----------
    names : tuple of str
        The name of each objective.
    low, high : ndarray
        The values that become 0 and 1.
    error : int
        The position of the objective that is reported as the error.
    size : int or None
        The position of the size or the cost.
    log_size : bool
        Whether the size is scaled by its logarithm.
    """

    names: tuple[str, ...]
    low: np.ndarray
    high: np.ndarray
    error: int
    size: int | None
    log_size: bool

    @classmethod
    def of(cls, problem: FeatureSelectionProblem, runs: Sequence[Run], log_size: bool) -> Self:
        """Return the objectives' natural range, widened to hold the fronts of the runs."""
        objectives, kinds = problem.objectives, problem.objective_kinds
        totals = {"size": len(problem.features.names), "cost": problem.space.feature_costs().sum()}
        natural = [totals.get(kind, 0) for kind in kinds]
        for position, scorer in objectives.scorers.items():
            natural[position] = 0 if scorer.is_loss else 1
        fronts = [non_dominated(points) for run in runs for points in (run.train, run.test)]
        points = np.vstack([np.zeros(len(kinds)), natural, *fronts])
        size = next((kinds.index(kind) for kind in totals if kind in kinds), None)
        low, high, is_log = points.min(axis=0), points.max(axis=0), log_size and "size" in kinds
        return cls(objectives.names, low, high, objectives.leading, size, is_log)

    @property
    def plotted(self) -> tuple[int, int]:
        """The objectives for the x and the y axis: the size or another, and the error."""
        others = [at for at in (self.size, 1, 0) if at is not None and at != self.error]
        return others[0], self.error

    def __call__(self, points: np.ndarray) -> np.ndarray:
        scaled = (points - self.low) / safe_range(self.low, self.high, ROUNDING)
        if self.log_size:
            largest = np.maximum(self.high[self.size], 2)
            scaled[:, self.size] = np.log(points[:, self.size]) / np.log(largest)
        return scaled

    def hypervolume(self, points: np.ndarray) -> float:
        """Return the share of the box from 0 to 1.1 that the scaled points dominate."""
        return normalised_hypervolume(self(points), np.ones((1, len(self.names))))


def measured(runs: dict[str, list[Run | None]], scale: Scale) -> dict[str, dict[str, np.ndarray]]:
    """Return each measure of each method's runs on one data set, with NaN for those that failed."""
    values = {key: {name: np.full(len(runs[name]), np.nan) for name in runs} for key in TITLES}
    finished = [(name, at, run) for name in runs for at, run in enumerate(runs[name]) if run]
    for side in ("train", "test") if finished else ():
        reference = non_dominated(*(scale(getattr(run, side)) for *_, run in finished))
        for name, at, run in finished:
            points = getattr(run, side)
            values[f"{side}_hypervolume"][name][at] = scale.hypervolume(points)
            distance = igd_plus(scale(points), reference)
            values[f"{side}_igd_plus"][name][at] = 0 if distance < _NO_DISTANCE else distance
    for name, at, run in finished:
        searched, tested = run.train[:, scale.error], run.test[:, scale.error]
        pick, luckiest = (np.lexsort((run.sizes, tied(errors)))[0] for errors in (searched, tested))
        pick = pick if run.pick is None else run.pick
        for key, value in (
            ("search_error", searched[pick]),
            ("test_error", tested[pick]),
            ("size", run.sizes[pick]),
            ("lowest_test_error", tested[luckiest]),
            ("lowest_test_size", run.sizes[luckiest]),
            ("seconds", run.seconds),
        ):
            values[key][name][at] = value
    return values
