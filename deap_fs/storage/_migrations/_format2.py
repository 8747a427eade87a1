"""Files of deap-fs 0.2.0, which made other choices for some tables and hashed the user's code."""

from types import CodeType, FunctionType
from typing import Any

from deap_fs.storage._descriptions import Describer, digest, has_settings, is_data
from deap_fs.storage._files import Stored, versions
from deap_fs.storage._migrations._present import Description, Migration
from deap_fs.storage._tracker import Tracker

# What searches derive from the task and the selectable columns. Drawing a first population uses
# ``rng`` as often as those columns require.
_DERIVED = ("genes", "scores", "weights", "cumulative", "tried", "rng")
# The default model in a file and now, where whole numbers are taken for another task.
_OTHER_TASK = {
    ("KNNClassifier", "KNNRegressor"),
    ("KNNRegressor", "KNNClassifier"),
    ("KNeighborsClassifier", "KNNRegressor"),
    ("KNeighborsRegressor", "KNNClassifier"),
}


class FormerDescriber(Describer):
    """Describes the user's functions as these files do, with a hash of their code."""

    def _own_parts(self, function: FunctionType) -> Description:
        return {"code": self(function.__code__)} | super()._own_parts(function)

    def _compound(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return digest(self([value.co_code, value.co_consts, value.co_names]))
        return super()._compound(value)


class EarlierChoices(Migration):
    """Accepts other folds, another task and other selectable columns, where the library chose them.

    A file has only digests of its folds, so errors on other folds can't be computed again. They are
    put down to the library, unless the user's code or the numbers that it reads have been edited.
    """

    def __init__(self, file: Stored, settings: dict[str, Any], has_edits: bool) -> None:
        self._is_same_python = file.versions.get("python") == versions()["python"]
        self._has_edits, self._may_differ = has_edits, False
        self._with_hashes = FormerDescriber().each(settings)
        (describer := Describer())(settings)
        self._sources = [
            (value, description)
            for value, description in describer.seen.values()
            if type(description) is dict and (has_settings(value) or is_data(value))
        ]
        # By the id of a problem, those of its settings that the library has changed.
        self._changes: dict[int, set[str]] = {}

    def settings(self, stored: Description, given: Description) -> Description:
        stored = self._without_hashes(stored, self._with_hashes, given)
        self._converted(stored, given)  # The first pass finds out whether derived values differ.
        return self._converted(stored, given)

    def assumed_defaults(self, present: dict[str, Description]) -> dict[str, Description]:
        """Take the present ones, except that a zero or a list may have been None.

        Beside any other default, as for a forest's ``max_features``, None is the user's choice.
        """
        return {
            kind: {k: v if v and type(v) is not list else None for k, v in each.items()}
            for kind, each in present.items()
        }

    def convert_run(self, state: dict[str, Any], tracker: Tracker) -> None:
        starts, endings = state["objects"]["start"], tuple(f"({key})" for key in self._derived)
        state["objects"]["start"] = {k: v for k, v in starts.items() if not k.endswith(endings)}

    def explains_errors(self) -> bool:
        return (self.is_outdated or self._may_differ) and not self._has_edits

    def explains_changes(self) -> bool:
        return not self._has_edits

    def has_other_choices(self, problem: Any) -> bool:
        return bool(self._changes.get(id(problem)))

    @property
    def _derived(self) -> tuple[str, ...]:
        """The names of the values that may differ because the library derives them."""
        if any(each - {"folds"} for each in self._changes.values()):
            return _DERIVED
        return ("scores",) if self._changes else ()  # Their last digits have changed.

    def _without_hashes(self, stored: Any, hashed: Any, given: Any) -> Any:
        """Drop the hashes of code. One that went into a digest can't be dropped, and must match."""
        if stored == hashed:
            return given
        if {type(stored), type(hashed), type(given)} == {list} and len(stored) == len(given):
            return list(map(self._without_hashes, stored, hashed, given))
        if {type(stored), type(hashed), type(given)} != {dict}:
            return stored
        if {"name", "code", "defaults"} <= stored.keys():
            self._has_edits |= self._is_same_python and stored["code"] != hashed.get("code")
            stored = {key: value for key, value in stored.items() if key != "code"}
        return stored | {
            key: self._without_hashes(stored[key], hashed[key], given[key])
            for key in stored.keys() & hashed.keys() & given.keys()
        }

    def _converted(self, stored: Any, given: Any) -> Any:
        if "itself" in (stored, given):  # Where a cycle is cut depends on the order of the walk.
            return given
        if type(stored) is list and type(given) is list and len(stored) == len(given):
            return list(map(self._converted, stored, given))
        if type(stored) is not dict or type(given) is not dict:
            return stored
        new = {k: self._converted(v, given[k]) if k in given else v for k, v in stored.items()}
        if {"estimator", "folds", "constraints"} <= stored.keys() & given.keys():
            for source in self._described_as(given):
                new |= self._problem(getattr(source, "whole", source), stored, given)
        if "n_neighbors" not in given:  # The ``weights`` of neighbours are a parameter.
            new |= {key: given[key] for key in self._derived if key in given}
        return new

    def _described_as(self, description: Description) -> list[Any]:
        """Return the problems, data sets of a study or frames that have this description."""
        but = {"scoring": None}  # A scorer that counts its calls is described otherwise later.
        return [value for value, each in self._sources if each | but == description | but]

    def _problem(self, problem: Any, stored: Description, given: Description) -> Description:
        """Return those of a problem's settings that the library has changed, and note them."""
        choices = getattr(problem, "checkpoint_choices", {})
        changes = self._changes[id(problem)] = set()
        models = last_step(stored).get("class"), last_step(given).get("class")
        if choices.get("task") and models in _OTHER_TASK:
            changes.add("estimator")
        # A study stores the number itself, and many folds are stored as one digest.
        folds, n_folds = stored["folds"], choices.get("n_folds")
        is_as_many = type(folds) is list and len(folds) in (n_folds, len(problem.folds))
        if n_folds and folds != given["folds"] and (is_as_many or type(folds) is str):
            changes.add("folds")
        if stored["constraints"]["genes"] != given["constraints"]["genes"]:
            changes.add("genes")
        self.is_outdated |= bool(changes)
        return {key: given[key] for key in changes - {"genes"}}


def last_step(problem: Description) -> Description:
    """Return the description of the model in which a problem's estimator ends."""
    estimator = problem["estimator"]
    return estimator["steps"][-1][1] if "steps" in estimator else estimator
