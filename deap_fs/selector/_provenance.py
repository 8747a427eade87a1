"""Which data and settings a pick comes from, so that results of different runs are not mixed."""

from typing import Any, NamedTuple

import numpy as np

from deap_fs.data import Dataset
from deap_fs.storage import describe

# These parameters change none of the subsets that a fit finds.
_NOT_OF_THE_FIT = "n_jobs", "checkpoint", "progress", "pick"


class Provenance(NamedTuple):
    """What identifies a selection on all rows."""

    data: Any
    """A digest of X, y, the groups and the weights."""
    settings: dict[str, Any]
    """As `settings_of` gives them."""
    rule: str | float
    names: tuple[str, ...] = ()
    """The picked features, if they are known."""

    def difference(self, other: "Provenance") -> str | None:
        """Say in words how another selection differs from this one, if it does."""
        if self.data != other.data:
            return "other data"
        if changed := [key for key, value in self.settings.items() if other.settings[key] != value]:
            return f"a selector with another {' and '.join(changed)}"
        is_same = self.names == other.names if self.names else self.rule == other.rule
        return None if is_same else "another pick"


def digest_of(data: Dataset) -> Any:
    """Return plain values that identify the data."""
    groups = None if data.groups is None else np.unique_inverse(data.groups).inverse_indices
    return describe([data.table.names, data.table.values, data.target, groups, data.sample_weight])


def settings_of(selector: Any) -> dict[str, Any]:
    """Return the parameters that decide a fit, as plain values that no later change can reach."""
    settings = selector.get_params(deep=False)
    return {
        name: describe(value, with_state=False)
        for name, value in settings.items()
        if name not in _NOT_OF_THE_FIT
    }
