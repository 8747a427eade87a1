"""The ``objectives`` of a problem: checking the list, naming its entries, and their values."""

import copy
import inspect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.metrics import get_scorer_names

from deap_fs._individuals import Mask
from deap_fs.problem._space import SearchSpace
from deap_fs.scoring import Scorer

MEASURES = ("size", "cost")
_NAMES = {"error": "search error", "soft_error": "soft error", "size": "features", "cost": "cost"}
_ERRORS = ("error", "soft_error")  # the entries that ``scoring`` applies to
_FORMS = "'error', 'soft_error', 'size', 'cost', a scorer, or a (name, function of the mask) pair"


class _Entry(NamedTuple):
    kind: str  # "error", "soft_error", "scorer", "function", "size" or "cost"
    name: str | None  # the user's
    source: Any  # the scoring or the function


class ObjectiveList:
    """The ``objectives`` argument, checked as far as that can be done without the data.

    Attributes
    ----------
    entries : list
    scored : list of int
        The positions of "error", or else of "soft_error", and then of the other scorers.
    scorings : list
        The scorers at those positions, as they were given.
    is_soft : bool
        Whether "soft_error" is listed.
    is_default : bool
        Whether the objectives are those that a problem has without the argument.
    """

    def __init__(
        self, objectives: Any, scoring: Any, has_costs: bool, is_copy: bool = False
    ) -> None:
        self.is_default = objectives is None
        if objectives is None:
            objectives = "error", "cost" if has_costs else "size"
        if not isinstance(objectives, list | tuple) or _is_pair(objectives):
            raise TypeError(
                f"objectives must be a list, in which each is {_FORMS}; got {objectives!r}."
            )
        if len(objectives) < 2:
            raise ValueError(
                f"objectives must list at least two, got {len(objectives)}: add 'size', say."
            )
        self.entries = entries = [_read(each, scoring) for each in objectives]
        kinds = [entry.kind for entry in entries]
        for position, entry in enumerate(entries):
            if (entry.kind, entry.source) in [(e.kind, e.source) for e in entries[:position]]:
                raise ValueError(f"objectives has {objectives[position]!r} twice: drop one.")
        if "cost" in kinds and not has_costs:
            raise ValueError("objectives has 'cost', which needs costs: give one for each column.")
        self.is_soft = "soft_error" in kinds
        main = "soft_error" if self.is_soft and "error" not in kinds else "error"
        if scoring is not None and main not in kinds and not is_copy:
            raise ValueError(
                "scoring defines the objective 'error', which objectives lacks: add 'error', or "
                "leave out scoring."
            )
        self.scored = [i for own in (main, "scorer") for i, k in enumerate(kinds) if k == own]
        self.scorings = [entries[position].source for position in self.scored]
        plain = [_Entry("error", None, scoring), _Entry("size", None, None)]
        self.is_default |= not has_costs and entries == plain


def _read(objective: Any, scoring: Any) -> _Entry:
    name = None
    if isinstance(objective, list | tuple):
        if len(objective) != 2 or not isinstance(objective[0], str) or not objective[0]:
            raise TypeError(f"Each of objectives must be {_FORMS}, got {objective!r}.")
        name, objective = objective
    if isinstance(objective, str):
        if objective in _NAMES:
            return _Entry(objective, name, scoring if objective in _ERRORS else None)
        if objective not in get_scorer_names():
            raise ValueError(
                f"objectives has {objective!r}, which is neither 'error', 'size', 'cost', "
                "'soft_error' nor one of sklearn.metrics.get_scorer_names(). For any other metric, "
                "use make_scorer."
            )
        return _Entry("scorer", name, objective)
    if not callable(objective):
        raise TypeError(f"Each of objectives must be {_FORMS}, got {objective!r}.")
    if name is not None and _takes(objective, 1):
        return _Entry("function", name, objective)
    if _takes(objective, 3):
        # Only scikit-learn's scorer objects, which route metadata, have a declared direction.
        if name is not None and not hasattr(objective, "get_metadata_routing"):
            raise TypeError(
                f"objectives pairs the name {name!r} with a function of (estimator, X, y), which "
                "could be a loss to minimise or a score to maximise. Pair the name with "
                "make_scorer(metric), with greater_is_better=False for a loss. Or pass the "
                "function without a name, as a scorer: higher is then better, so negate a loss."
            )
        return _Entry("scorer", name, objective)
    remedy = (
        "give it a name, as in ('name', function)"
        if _takes(objective, 1)
        else "wrap a metric of (y_true, y_pred) in make_scorer"
    )
    raise TypeError(
        f"objectives has {name or getattr(objective, '__name__', objective)!r}, which is neither a "
        f"scorer of (estimator, X, y) nor a named function of the mask: {remedy}."
    )


def _is_pair(objectives: Sequence[Any]) -> bool:
    """Say whether a single named function was given in place of the list."""
    is_named = isinstance(objectives, tuple) and [type(each) for each in objectives[:-1]] == [str]
    return is_named and callable(objectives[1]) and _takes(objectives[1], 1)


def _takes(function: Callable[..., Any], n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(n_arguments))
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature, and is then taken on trust.
        pass
    return True


class Objectives:
    """What a problem minimises.

    The scorers' errors, any soft loss and the functions' values are *computed*, and kept in the
    cache in that order. Size and cost are read off the mask.

    Attributes
    ----------
    names : tuple of str
        What tables and plots call each objective.
    kinds : tuple of str
        "error" for any scorer, "soft_error", "size", "cost" or "function".
    fields : tuple of str
        Their fields in a search's logbook.
    leading : int
        The position of the objective that stands for the error, where a search needs a single one:
        "error", or else "soft_error", the first scorer, the first function or the first of all.
    scorers : dict
        The `Scorer` of each objective that has one, by position.
    n_scorers : int
    soft_loss : OwnLoss, str or None
        What `soft_loss_of` gave for "soft_error". With None, that objective is the error.
    functions : dict
        The functions of the mask, by name.
    worst : tuple of float
        The values of a mask that is infeasible, or that failed.
    is_default : bool
    """

    def __init__(
        self, given: ObjectiveList, scorers: Sequence[Scorer], space: SearchSpace, soft_loss: Any
    ) -> None:
        self.soft_loss = soft_loss
        entries, self._space, self.is_default = given.entries, space, given.is_default
        self._entries, self.n_scorers = entries, len(given.scored)
        self.kinds = tuple("error" if each.kind == "scorer" else each.kind for each in entries)
        self.scorers = dict(zip(given.scored, scorers))
        self.names = _names(entries, self.scorers)
        self.fields = tuple(
            entry.kind if entry.name is None and entry.kind in _NAMES else name
            for entry, name in zip(entries, self.names)
        )
        if self.is_default:
            self.fields = "error", "size"
        for labels in self.names, self.fields:
            if repeated := [label for label, count in Counter(labels).items() if count > 1]:
                raise ValueError(f"Two of objectives are called {repeated[0]!r}: rename one.")
        own = [position for position, kind in enumerate(self.kinds) if kind == "function"]
        self.functions = {self.names[position]: entries[position].source for position in own}
        self.leading = next(iter(given.scored + own), 0)
        self._has_size, self._has_cost = (kind in self.kinds for kind in MEASURES)
        # Each objective has a place in (size, cost, *computed).
        computed = [*given.scored, *[None] * (soft_loss is not None), *own]
        places = {"size": 0, "cost": 1, "soft_error": 2 + (self.n_scorers if soft_loss else 0)}
        self._places = [
            places[kind] if kind in places else 2 + computed.index(position)
            for position, kind in enumerate(self.kinds)
        ]
        self._arranged = itemgetter(*self._places)
        self.worst = (math.inf,) * len(entries)

    def with_true_error(self) -> Self:
        """Return the same objectives, but with the error itself as the value of "soft_error"."""
        twin, pairs = copy.copy(self), zip(self.kinds, self._places)
        twin._arranged = itemgetter(*(2 if kind == "soft_error" else at for kind, at in pairs))
        return twin

    def checkpoint_settings(self) -> dict[str, Any]:
        """Return what identifies the objectives in a checkpoint."""
        sources = [each.kind if each.kind in _NAMES else each.source for each in self._entries]
        return {"names": self.names, "entries": sources}

    def values(self, masks: Sequence[Mask], entries: Sequence[Any]) -> list[tuple[float, ...]]:
        """Return the objectives of masks from their entries in the cache."""
        if not self.is_default:
            return list(map(self._listed_values, masks, entries))
        pairs = zip(entries, self._space.sizes(masks))
        return [self.worst if pair[0] == math.inf else pair for pair in pairs]

    def _listed_values(self, mask: Mask, computed: Any) -> tuple[float, ...]:
        if computed == math.inf:
            return self.worst
        size = self._has_size and float(self._space.count(mask))
        cost = self._has_cost and self._space.rules.cost(mask.indices)
        return self._arranged((size, cost, *computed))

    def function_values(self, columns: np.ndarray) -> list[float] | Exception:
        """Return each function's value for a subset, or the error that the first to fail raised."""
        values = []
        for name, function in self.functions.items():
            mask = np.zeros(self._space.n_features, dtype=bool)  # A function may change its own.
            mask[columns] = True
            try:
                values.append(_number(function(mask)))
            except Exception as error:
                error.add_note(f"This came from the objective {name!r}.")
                return error
        return values


def _number(value: Any) -> float:
    """Return a finite number, which may have come in a tuple of one, as is usual with DEAP."""
    array = np.asarray(value)
    if array.size != 1 or not isinstance(number := array.item(), Real):
        raise TypeError(f"A function of the mask must return one number, got {value!r}.")
    if not math.isfinite(number):
        raise ValueError(f"A function of the mask must return a finite number, got {number}.")
    return float(number)


def _names(entries: Sequence[_Entry], scorers: dict[int, Scorer]) -> tuple[str, ...]:
    names, counts = [], Counter[str]()
    for position, entry in enumerate(entries):
        if entry.name is None and entry.kind == "scorer":
            # Two anonymous functions, for example, would otherwise have one name.
            counts[name := _scorer_name(scorers[position])] += 1
            names.append(name if counts[name] == 1 else f"{name} {counts[name]}")
        else:
            names.append(entry.name or _NAMES[entry.kind])
    return tuple(names)


def _scorer_name(scorer: Scorer) -> str:
    """Name a scorer with the arguments that set it apart, as pos_label does for a recall."""
    arguments = [
        f"{key}={value!s}"
        for key, value in scorer.arguments.items()
        if np.isscalar(value) and key not in ("average", "multi_class", "zero_division")
    ]
    return f"{_NAMES['error']} ({', '.join([scorer.error_name, *arguments])})"
