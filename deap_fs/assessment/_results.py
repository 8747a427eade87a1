"""What the selector or a rival achieved in one outer fold, and the plain form that is stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from deap_fs.assessment._comparison import ALL_FEATURES, K_BEST, LASSO, REQUIRED_ONLY
from deap_fs.scoring import Responses

Stored = dict[str, Any]


@dataclass(kw_only=True)
class SelectionResult:
    """What the selector and the rivals have in common."""

    pick: tuple[int, ...] = ()
    remarks: Sequence[str] = ()
    """As in `Selection`."""
    was_cut_short: bool = False

    def as_stored(self) -> Stored:
        """Return the fields under the keys of a checkpoint."""
        stored = dict(vars(self))
        stored["cut short"] = stored.pop("was_cut_short")
        return stored

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the result that `as_stored` describes."""
        values = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        return cls(**values, was_cut_short=stored.get("cut short", False))


@dataclass(kw_only=True)
class FoldResult(SelectionResult):
    """The selector's pick in one outer fold, tested beside the baselines."""

    error: float
    responses: Responses
    """Every kind of output of the pick's model for the test rows."""
    chance: list[float]
    """The error of each constant prediction."""
    required: tuple[int, ...]
    baselines: dict[str, float] = field(default_factory=dict)
    """The error of each baseline that is a subset."""
    outputs: dict[str, Responses]
    """The outputs of those baselines, of the kind that the scorer reads."""
    counts: dict[str, int]
    """The number of features in the pick and in each of those baselines."""
    costs: dict[str, float]
    model: str | None = None
    """The default model that this fold chose, if it chose one."""
    search_error: float = math.nan
    sizes: Sequence[float] = ()
    """The sizes at which subsets were tested. The three fields below have a value for each."""
    errors: Sequence[float] = ()
    search_errors: Sequence[float] = ()
    k_best_errors: Sequence[float] = ()

    def as_stored(self) -> Stored:
        """Return the fields under the keys of a checkpoint, where each baseline has its own."""
        stored = super().as_stored()
        baselines = stored.pop("baselines")
        return stored | baselines

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        """Return the result that `as_stored` describes."""
        names = REQUIRED_ONLY, ALL_FEATURES, K_BEST, LASSO
        baselines = {name: stored[name] for name in names if name in stored}
        return super().from_stored(stored | {"baselines": baselines})


@dataclass(kw_only=True)
class RivalResult(SelectionResult):
    """A rival's pick in one outer fold. It has no errors if it failed, or if time ran out."""

    errors: dict[str | None, float] = field(default_factory=dict)
    """By each value that the same fold's `FoldResult.model` may have."""
    outputs: dict[str | None, Responses] = field(default_factory=dict)
    failure: str | None = None
