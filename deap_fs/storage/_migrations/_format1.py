"""Files of format 1, from deap-fs 0.1.0, which also computed some errors in another way."""

import warnings
from typing import Any

import numpy as np

from deap_fs.storage._descriptions import describe, holds_users_function
from deap_fs.storage._fields import fields
from deap_fs.storage._inventory import Role
from deap_fs.storage._migrations._format2 import EarlierChoices, last_step
from deap_fs.storage._migrations._present import Description
from deap_fs.storage._tracker import Tracker

# The default estimator ended in scikit-learn's neighbours, where it now ends in our own.
_NEIGHBOURS = {"KNeighborsClassifier": "KNNClassifier", "KNeighborsRegressor": "KNNRegressor"}
_NEIGHBOURS_DEFAULTS = {"weights": "uniform", "metric": "minkowski", "p": 2, "algorithm": "auto"}
# Format 1 has no individuals for the check of the objective, so about this many are picked.
_SAMPLES = 6


class Format1(EarlierChoices):
    """Works out what format 1 would have stored for the same call."""

    _had_neighbours = False  # A few errors may differ, as nearly equal distances now tie.

    def convert_run(self, state: dict[str, Any], tracker: Tracker) -> None:
        snapshot, inventory, variables = state["objects"], tracker.inventory, {}
        records, roots, snapshot["start"] = snapshot["mutable"], snapshot["roots"], {}
        for name, value in snapshot.pop("variables").items():
            owner = inventory.objects.get(inventory.find(name))
            if any(owner is problem for problem in inventory.problems):
                records[name] = type(owner).__name__, None, (("checkpoint_record", value),)
            else:
                records[f"{name}="] = "Variable", None, (("value", value),)
        for name, (kind, held, pairs) in list(records.items()):
            owner = inventory.objects.get(found := inventory.find(name))
            if kind in ("_Breeder", "_Stages"):  # Format 1 stored all their attributes.
                declared = getattr(owner, "checkpoint_state", ())
                records[name] = kind, held, tuple(pair for pair in pairs if pair[0] in declared)
            elif inventory.roles.get(found) is Role.VARIABLE:
                variables[found] = fields(owner, records[name])
        if differences := tracker.differences(variables):
            warnings.warn(
                "This checkpoint of deap-fs 0.1 does not tell settings from state, so it restores "
                f"both ({'; '.join(differences[:5])}). To start anew, use another path.",
                stacklevel=6,
            )

        items = dict(roots["halloffame"]).get("items")  # a link to a list
        archive = snapshot["new"][items.key][1] if items and type(items.key) is int else ()
        # The archive is preferred, as selection may have altered other fitnesses.
        samples = archive or roots["population"]
        samples = samples[:: 1 + len(samples) // _SAMPLES] + samples[-1:]
        samples = archive + roots["population"] if self._had_neighbours else samples
        roots["samples"] = (), tuple(enumerate(samples))

    def amend(self, result: Any) -> None:
        super().amend(result)
        result.feature_groups = {}  # Its sizes count columns.

    def _converted(self, stored: Any, given: Any) -> Any:
        if type(stored) is list and type(given) is list and _is_new_default(stored, given):
            return given
        if type(given) is dict and "by column" in given:
            return given if self._is_same_frame(stored, given) else stored
        new = super()._converted(stored, given)
        if type(stored) is not dict or type(given) is not dict:
            return new
        if "fast_path" in stored and "constraints" in given:
            del new["fast_path"]
            if "named groups" in given["constraints"]:  # Format 1 counted their columns.
                new["constraints"]["named groups"] = self.is_outdated = True
        if stored.get("class") in ("_Breeder", "_Stages"):  # They now state their settings.
            new = {key: new.get(key) for key in given}
        if "names" in given and "by column" in given.get("data", ()):  # Their names were lost.
            new["names"] = given["names"]
        if "task" in given and given.get("estimator"):  # A selector's estimator implies its task.
            new["task"] = given["task"]
        return new

    def _is_same_frame(self, stored: Any, given: Description) -> bool:
        """Compare a polars frame or an Arrow table, which format 1 knew as a NumPy array."""
        array = np.asarray(self._described_as(given)[0])
        array = array.astype(object) if array.dtype.kind in "US" else array
        return describe(array) == (stored.get("values") if type(stored) is dict else stored)

    def _problem(self, problem: Any, stored: Description, given: Description) -> Description:
        ours, old = super()._problem(problem, stored, given), last_step(stored)
        is_knn = last_step(given).get("class") in _NEIGHBOURS.values()
        if old.get("class") in _NEIGHBOURS:
            # Tied neighbours shared the vote on the fast path alone. Now the estimator decides.
            self.is_outdated |= stored["fast_path"] != is_knn
            self._had_neighbours = True
        # Format 1 took 1 - score as the error of such a loss.
        scorer = problem.scorer
        self.is_outdated |= scorer.is_loss and (problem.scoring is None or scorer.sign > 0)
        # Weights now reach more models. Without a function of the user's, there is none to edit.
        is_weighted = given["sample_weight"] is not None
        self._may_differ |= self._had_neighbours or is_weighted or not holds_users_function(problem)
        return ours


def _is_new_default(stored: list[Any], given: list[Any]) -> bool:
    """Say whether two steps of a Pipeline are the default neighbours of then and of now."""
    if not len(stored) == len(given) == 2 or not (
        type(stored[1]) is dict and type(given[1]) is dict
    ):
        return False
    old, now = stored[1], given[1]
    expected = {
        "class": _NEIGHBOURS.get(old.get("class", "")),
        "n_neighbors": old.get("n_neighbors"),
    }
    return now == expected and all(old[key] == v for key, v in _NEIGHBOURS_DEFAULTS.items())
