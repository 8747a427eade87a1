"""Reading the checkpoints of earlier versions, above all those of format 1, from deap-fs 0.1.0.

This is the only module that knows how the library used to differ. It reads a problem's public
attributes, to work out what format 1 would have stored for the same call. Saved results need no
migration.
"""

from collections.abc import Callable
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from deap_fs._runtime.relay import recorded
from deap_fs.storage._descriptions import (
    Describer,
    describe,
    digest,
    has_settings,
    holds_users_function,
    is_data,
)
from deap_fs.storage._inventory import Inventory

# The default estimator ended in scikit-learn's neighbours, where it now ends in our own.
_NEIGHBOURS = {"KNeighborsClassifier": "KNNClassifier", "KNeighborsRegressor": "KNNRegressor"}
_OURS = set(_NEIGHBOURS.values())
_NEIGHBOURS_DEFAULTS = {"weights": "uniform", "metric": "minkowski", "p": 2, "algorithm": "auto"}
# What searches derive from the task and the selectable columns.
_DERIVED = ("genes", "scores", "weights", "cumulative", "tried")
# Format 1 has no individuals for the check of the objective, so about this many are picked.
_SAMPLES = 6


def assumed_defaults(present: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return the defaults of estimators for a file that does not record them.

    They are taken to be the present ones, except that a zero or a list may have been None. Beside
    any other default, as for a forest's ``max_features``, None is a choice of the user's.
    """
    return {
        kind: {k: v if v and type(v) is not list else None for k, v in each.items()}
        for kind, each in present.items()
    }


def stored_front(search: dict[str, Any]) -> list[tuple[int, ...]]:
    """Return the columns of each subset on the front in the content of a search's checkpoint.

    The selector's method used to begin with a search that it no longer runs, so it can't resume it.
    """
    snapshot = search["state"]["objects"]
    items = snapshot["new"][dict(snapshot["roots"]["halloffame"])["items"].key][1]
    masks = (dict(snapshot["new"][link.key][2]) for link in items)
    return [
        mask["_indices"] or tuple(i for i in range(mask["_length"]) if mask["_bits"] >> i & 1)
        for mask in masks
    ]


class FormerDescriber(Describer):
    """Describes as deap-fs did up to 0.2.0, with a hash of the code of the user's functions.

    That hash can't be passed over where it went into a digest, as of a frozen estimator.
    """

    def _own_parts(self, function: FunctionType) -> dict[str, Any]:
        return {"code": self(function.__code__)} | super()._own_parts(function)

    def _compound(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return digest(self([value.co_code, value.co_consts, value.co_names]))
        return super()._compound(value)


class Migration:
    """Reads one file of format 1, for a call with these settings.

    Attributes
    ----------
    differs : bool
        Whether the library now computes the stored errors in another way.
    may_differ : bool
        Whether a difference from the stored errors must be put down to the library.
    some_differ : bool
        Whether a few errors may differ, because distances that differ by rounding now tie.
    """

    def __init__(self, settings: dict[str, Any], describer: Describer) -> None:
        describer(settings)
        self._described = [pair for pair in describer.seen.values() if type(pair[1]) is dict]
        self.differs = self.may_differ = self.some_differ = self._derived_differ = False
        self._former: dict[str, Any] = {}

    def settings(self, stored: Any, given: Any) -> Any:
        """Rewrite the stored settings, so that they differ from ours only by the user's changes."""
        self._upgraded(stored, given)  # the first pass finds out whether derived values may differ
        return self._upgraded(stored, given)

    def run_state(self, state: dict[str, Any], inventory: Inventory) -> None:
        """Bring the state of a loop or a search to the present layout, in place."""
        snapshot = state["objects"]
        records, roots, snapshot["start"] = snapshot["mutable"], snapshot["roots"], {}
        for name, value in snapshot.pop("variables").items():
            owner = inventory.objects.get(inventory.find(name))
            if any(owner is problem for problem in inventory.problems):
                records[name] = type(owner).__name__, None, (("checkpoint_record", value),)
            else:
                records[f"{name}="] = "Variable", None, (("value", value),)
        for name, (kind, held, pairs) in list(records.items()):
            if kind in ("_Breeder", "_Stages"):  # format 1 stored all their attributes
                owner = inventory.objects.get(inventory.find(name))
                declared = getattr(owner, "checkpoint_state", ())
                records[name] = kind, held, tuple(pair for pair in pairs if pair[0] in declared)

        items = dict(roots["halloffame"]).get("items")  # a link to a list
        archive = snapshot["new"][items.key][1] if items and type(items.key) is int else ()
        # The archive is preferred, as selection may have altered other fitnesses.
        samples = archive or roots["population"]
        samples = samples[:: 1 + len(samples) // _SAMPLES] + samples[-1:]
        samples = archive + roots["population"] if self.some_differ else samples
        roots["samples"] = (), tuple(enumerate(samples))

    def judge(self, find_change: Callable[..., str | None], toolbox: Any) -> tuple[Any, bool]:
        """Return evidence of the user's edit to the objective, and whether the run is outdated.

        ``find_change(toolbox, in_most)`` evaluates the stored individuals again.
        """
        toolbox = self._former_toolbox(toolbox)
        change = find_change(toolbox, self.some_differ)
        if change and not self.may_differ:
            return change, False
        is_outdated = self.differs or change or (self.some_differ and find_change(toolbox, False))
        return None, bool(is_outdated)

    def _former_toolbox(self, toolbox: Any) -> Any:
        """Return the toolbox with which to check the stored errors for an edit of the user's.

        If the objective is a problem that runs the user's code, and that the library now computes
        in another way, this rebuilds the way of format 1.
        """
        problem = getattr(toolbox.evaluate, "func", None)
        if not self._former or problem is not self._former["problem"]:
            self.may_differ |= self.differs
            return toolbox
        self.may_differ |= not _runs_users_code(problem)
        if self.may_differ or not self.differs:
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

    def _upgraded(self, stored: Any, given: Any) -> Any:
        if "itself" in (stored, given):  # where a cycle is cut depends on the order of the walk
            return given
        if type(stored) is list and type(given) is list and len(stored) == len(given):
            return (
                given if _is_new_default(stored, given) else [*map(self._upgraded, stored, given)]
            )
        if type(given) is dict and "by column" in given:
            return given if self._is_same_frame(stored, given) else stored
        if type(stored) is not dict or type(given) is not dict:
            return stored
        new = {k: self._upgraded(v, given[k]) if k in given else v for k, v in stored.items()}
        if "fast_path" in stored and "constraints" in given:
            del new["fast_path"]
            new |= self._problem(stored, given)
            if "named groups" in given["constraints"]:  # format 1 counted their columns
                new["constraints"]["named groups"] = self.differs = self.may_differ = True
        if stored.get("class") in ("_Breeder", "_Stages"):  # they now state their settings
            new = {key: new.get(key) for key in given}
        if "names" in given and "by column" in given.get("data", ()):  # their names were lost
            new["names"] = given["names"]
        if "task" in given and given.get("estimator"):  # a selector's estimator implies its task
            new["task"] = given["task"]
        if self._derived_differ and "n_neighbors" not in given:
            new |= {key: given[key] for key in _DERIVED if key in given}
        return new

    def _source(self, description: dict[str, Any]) -> Any:
        """Return the problem or the frame that has this description."""
        but = {"scoring": None}  # A scorer that counts its calls is described otherwise later.
        found = (value for value, each in self._described if each | but == description | but)
        return next(value for value in found if has_settings(value) or is_data(value))

    def _is_same_frame(self, stored: Any, given: Any) -> bool:
        """Compare a polars frame or an Arrow table, which format 1 knew as a NumPy array."""
        array = np.asarray(self._source(given))
        array = array.astype(object) if array.dtype.kind in "US" else array
        return describe(array) == (stored.get("values") if type(stored) is dict else stored)

    def _problem(self, stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        """Return those of a problem's settings that the library has changed, and note the fact."""
        problem, ours = self._source(given), {}
        choices = getattr(problem, "checkpoint_choices", {})
        old, now = (_last_step(each["estimator"]) for each in (stored, given))
        was_neighbours, is_knn = old.get("class") in _NEIGHBOURS, now.get("class") in _OURS
        classification, folds = problem.data.classification, problem.folds
        if choices.get("task") and was_neighbours and _NEIGHBOURS[old["class"]] != now["class"]:
            ours["estimator"], classification = given["estimator"], not classification
        if choices.get("n_folds") and stored["folds"] != given["folds"]:
            folds = _folds(choices["n_folds"], problem.data, classification)
            if describe(folds) == stored["folds"]:
                ours["folds"] = given["folds"]
        genes = stored["constraints"]["genes"] != given["constraints"]["genes"]
        self._derived_differ |= genes or "estimator" in ours
        # Tied neighbours shared the vote on the fast path alone. Now the estimator decides.
        ties = was_neighbours and stored["fast_path"] != is_knn
        self.some_differ |= was_neighbours
        self.differs |= bool(ours) or genes or ties or _is_new_loss(problem)
        # Weights now reach more models. `_former_toolbox` rebuilds none of these three.
        is_weighted = given["sample_weight"] is not None
        self.may_differ |= is_weighted or (ties and not is_knn) or "estimator" in ours
        self._former = {"problem": problem, "folds": folds, "model": ties and is_knn and old}
        return ours


def _is_new_loss(problem: Any) -> bool:
    """Say whether the error is -score, where format 1 took 1 - score."""
    return problem.scorer.is_loss and (problem.scoring is None or problem.scorer.sign > 0)


def _runs_users_code(problem: Any) -> bool:
    parts = [problem.scoring, problem.estimator, *problem.estimator.get_params().values()]
    modules = [type(each).__module__ for each in parts if callable(each) or hasattr(each, "fit")]
    is_known = all(each.startswith(("sklearn.", "deap_fs.", "builtins")) for each in modules)
    return not is_known or holds_users_function(parts[:2])


def _last_step(estimator: dict[str, Any]) -> dict[str, Any]:
    return estimator["steps"][-1][1] if "steps" in estimator else estimator


def _is_new_default(stored: list[Any], given: list[Any]) -> bool:
    """Say whether two steps of a Pipeline are the default neighbours of then and of now."""
    if len(stored) != 2 or not (type(stored[1]) is dict and type(given[1]) is dict):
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
