"""Files of format 1, from deap-fs 0.1.0, which also computed some errors in another way."""

import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np

from deap_fs._runtime.relay import recorded
from deap_fs.storage._descriptions import describe, holds_users_function
from deap_fs.storage._fields import fields
from deap_fs.storage._files import Stored
from deap_fs.storage._inventory import Role
from deap_fs.storage._migrations._format2 import EarlierChoices, last_step
from deap_fs.storage._migrations._present import Description, FindChange
from deap_fs.storage._tracker import Tracker

# The default estimator ended in scikit-learn's neighbours, where it now ends in our own.
_NEIGHBOURS = {"KNeighborsClassifier": "KNNClassifier", "KNeighborsRegressor": "KNNRegressor"}
_NEIGHBOURS_DEFAULTS = {"weights": "uniform", "metric": "minkowski", "p": 2, "algorithm": "auto"}
# Format 1 has no individuals for the check of the objective, so about this many are picked.
_SAMPLES = 6


class Format1(EarlierChoices):
    """Works out what format 1 would have stored for the same call."""

    def __init__(self, file: Stored, settings: dict[str, Any], has_edits: bool) -> None:
        super().__init__(file, settings, has_edits)
        self._differs = False  # The library is known to compute the stored errors in another way.
        self._may_differ = False  # Any difference from the stored errors is put down to it.
        self._some_differ = False  # A few may differ, as distances that differ by rounding now tie.
        self._former: dict[str, Any] = {}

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
        samples = archive + roots["population"] if self._some_differ else samples
        roots["samples"] = (), tuple(enumerate(samples))

    def check_objective(self, find_change: FindChange, toolbox: Any) -> tuple[str | None, bool]:
        toolbox = self._former_toolbox(toolbox)
        change = find_change(toolbox, self._some_differ)
        if change and not self._may_differ:
            return change, False
        return None, bool(self._differs or change or (self._some_differ and find_change(toolbox)))

    def amend(self, result: Any) -> None:
        super().amend(result)
        result.feature_groups = {}  # Its sizes count columns.

    def _former_toolbox(self, toolbox: Any) -> Any:
        """Return the toolbox with which to check the stored errors for an edit of the user's.

        If the objective is a problem that runs the user's code, and that the library now computes
        in another way, this rebuilds the way of format 1.
        """
        problem = getattr(toolbox.evaluate, "func", None)
        if not self._former or problem is not self._former["problem"]:
            self._may_differ |= self._differs
            return toolbox
        self._may_differ |= not _runs_users_code(problem)
        if self._may_differ or not self._differs:
            return toolbox
        from sklearn import base, neighbors

        data, estimator = problem.data, base.clone(problem.estimator)
        if model := self._former["model"]:
            estimator.steps[-1] = "model", getattr(neighbors, model["class"])(model["n_neighbors"])
        options = {"cv": self._former["folds"], "scoring": problem.scoring, "n_jobs": 1}
        twin = type(problem)(data.table.X, data.given_y, estimator, fast_path=False, **options)

        def evaluate(mask: Any) -> tuple[float, float]:
            return twin.fold_errors([mask]).mean() + _is_new_loss(twin), problem.space.size(mask)

        return SimpleNamespace(map=map, evaluate=evaluate)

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
                new["constraints"]["named groups"] = self._differs = self._may_differ = True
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
        was_neighbours = old.get("class") in _NEIGHBOURS
        is_knn = last_step(given).get("class") in _NEIGHBOURS.values()
        # Tied neighbours shared the vote on the fast path alone. Now the estimator decides.
        ties = was_neighbours and stored["fast_path"] != is_knn
        self._some_differ |= was_neighbours
        self._differs |= self.has_other_choices(problem) or ties or _is_new_loss(problem)
        # Weights now reach more models. `_former_toolbox` rebuilds none of these three.
        is_weighted = given["sample_weight"] is not None
        self._may_differ |= is_weighted or (ties and not is_knn) or "estimator" in ours
        folds = self._former_folds(problem) if "folds" in ours else problem.folds
        self._former = {"problem": problem, "folds": folds, "model": ties and is_knn and old}
        return ours

    def _had_other_task(self, stored: Description, given: Description) -> bool:
        old = _NEIGHBOURS.get(last_step(stored).get("class", ""))
        return old is not None and old != last_step(given)["class"]

    def _drew(self, problem: Any, n_folds: int, stored: Description) -> bool:
        return describe(self._former_folds(problem)) == stored["folds"]

    def _former_folds(self, problem: Any) -> list[Any]:
        had_other_task = "estimator" in self._changes[id(problem)]
        n_folds, data = problem.checkpoint_choices["n_folds"], problem.data
        return _folds(n_folds, data, data.classification != had_other_task)


def _is_new_loss(problem: Any) -> bool:
    """Say whether the error is -score, where format 1 took 1 - score."""
    return problem.scorer.is_loss and (problem.scoring is None or problem.scorer.sign > 0)


def _runs_users_code(problem: Any) -> bool:
    parts = [problem.scoring, problem.estimator, *problem.estimator.get_params().values()]
    modules = [type(each).__module__ for each in parts if callable(each) or hasattr(each, "fit")]
    is_known = all(each.startswith(("sklearn.", "deap_fs.", "builtins")) for each in modules)
    return not is_known or holds_users_function(parts[:2])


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


def _folds(n_folds: int, data: Any, classification: bool) -> list[Any]:
    """Return the folds that format 1 drew for a number."""
    from scipy.stats import spearmanr
    from sklearn import model_selection

    stratified = "Stratified" if classification else ""
    kind = getattr(model_selection, f"{stratified}{'' if data.groups is None else 'Group'}KFold")
    is_sorted = not classification and abs(spearmanr(data.y, range(len(data.y)))[0]) > 0.5
    seed = 0 if is_sorted else None
    splitter = kind(n_folds, shuffle=seed is not None, random_state=seed)
    try:
        with recorded():  # these folds are only compared, so their warnings would mislead
            return list(splitter.split(data.y, data.y, data.groups))
    except ValueError:  # format 1 can't have drawn them
        return []
