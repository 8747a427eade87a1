"""The steps of a migration, as they are for a file that needs none."""

from typing import Any

from deap_fs.storage._tracker import Tracker

Description = dict[str, Any]


class Migration:
    """Reads one checkpoint. Subclasses override the steps in which an earlier version differed."""

    is_outdated = False
    """Whether the library is known to compute the stored errors in another way now."""

    def settings(self, stored: Description, given: Description) -> Description:
        """Return the stored settings, so that they differ from ours only by the user's changes."""
        return stored

    def assumed_defaults(self, present: dict[str, Description]) -> dict[str, Description]:
        """Return the defaults of the estimators, for a file that does not record them."""
        return present

    def convert_run(self, state: dict[str, Any], tracker: Tracker) -> None:
        """Bring the state of a loop or a search to the present layout, in place."""

    def explains_errors(self) -> bool:
        """Say whether the library may be why a run's stored individuals now get other errors."""
        return False

    def explains_changes(self) -> bool:
        """Say whether the library may be why a data set now gives other splits or errors."""
        return False

    def has_other_choices(self, problem: Any) -> bool:
        """Say whether the library chose another task, other folds or other selectable columns."""
        return False

    def amend(self, result: Any) -> None:
        """Make the result of an outdated search describe the stored run, and not the problem."""
        result.notes = ("These search errors were computed by an earlier deap-fs.",)
