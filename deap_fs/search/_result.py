"""What a search returns."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from deap import tools

from deap_fs._individuals import Mask, fitness_class
from deap_fs._tables import html_parts, name_list, text_table
from deap_fs.algorithms import RunState, update_archive
from deap_fs.problem import MEASURES, Features, FeatureSelectionProblem
from deap_fs.storage import FilePath, as_path, pack_logbook, read, unpack_logbook, write


def _same_objectives(first: Any, second: Any) -> bool:
    return first.fitness == second.fitness


def new_front() -> tools.ParetoFront:
    """Return an archive that keeps the first mask found for each objective vector."""
    return tools.ParetoFront(similar=_same_objectives)


def _pack_masks(masks: Any) -> list[tuple[bytes, tuple[float, ...]]]:
    # Stored results fix this order of bits. It differs from that of Mask.key, which may change.
    return [(np.packbits(mask).tobytes(), mask.fitness.values) for mask in masks]


def _unpack_masks(packed: list[tuple[bytes, tuple[float, ...]]], length: int) -> list[Mask]:
    masks = []
    for bits, values in packed:
        masks.append(Mask(np.unpackbits(np.frombuffer(bits, np.uint8), count=length)))
        masks[-1].fitness = fitness_class(len(values))(values)
    return masks


def _in_order(front: tools.ParetoFront, measures: list[int]) -> list[Mask]:
    members = front[::-1]
    return sorted(members, key=lambda mask: [mask.fitness.values[i] for i in measures])


def _default_kinds(names: Sequence[str]) -> tuple[str, str]:
    return "error", "cost" if names[1] == "cost" else "size"


def _position(objective: Any, names: Sequence[str], kinds: Sequence[str]) -> int:
    known: dict[Any, int] = {kind: i for i, kind in enumerate(kinds) if kinds.count(kind) == 1}
    known |= {key: i for i, name in enumerate(names) for key in (name, i)}
    if "search error" in known:
        known.setdefault("error", known["search error"])
    if not isinstance(objective, Hashable) or objective not in known:
        raise ValueError(
            f"The result has no objective {objective!r}: give one of {list(names)}, or its "
            "position."
        )
    return known[objective]


@dataclass(repr=False, eq=False)
class Result:
    """The best subsets of all that a search evaluated. It prints as a table.

    Attributes
    ----------
    front : deap.tools.ParetoFront
        One mask per non-dominated objective vector, in DEAP's order: lowest first objective first.
    population : list of Mask
        The last population.
    logbook : deap.tools.Logbook
        A row per generation.
    n_evals : int
        Every offspring counts, repeats included.
    stop_reason : str
        "max_evals", "exhausted" (no mask was left), "max_time", "stagnation", "callback" or
        "interrupted".
    feature_names : list of str
        The name of each column.
    objective_names : tuple of str
        What the objectives are called in tables and plots.
    notes : tuple of str
        What the problem decided for the user, such as the task or the kind of folds. They print
        under the title.
    feature_groups : dict
        The positions of the columns of each named group.
    objective_kinds : tuple of str
        For each objective, "error" if it is any scorer's, "soft_error", "size", "cost" or
        "function".
    search_errors : ndarray or None
        If "soft_error" is an objective and "error" is not, the ordinary search error for each row
        of `F`. The table, `to_frame` and `pick` have it as "search error".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from deap_fs import NSGA2
    >>> result = NSGA2(FeatureSelectionProblem(*load_iris(return_X_y=True))).run()
    >>> result.n_evals, len(result.subsets[0])
    (15, 1)
    """

    front: tools.ParetoFront
    population: list[Mask]
    logbook: tools.Logbook
    n_evals: int
    stop_reason: str
    feature_names: list[str]
    objective_names: tuple[str, ...]
    notes: tuple[str, ...] = ()
    feature_groups: dict[str, Sequence[int]] = field(default_factory=dict)
    objective_kinds: tuple[str, ...] = ()
    search_errors: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.objective_kinds = self.objective_kinds or _default_kinds(self.objective_names)

    @classmethod
    def of_run(cls, state: RunState, problem: FeatureSelectionProblem) -> Result:
        """Return the result of a run, without the masks that failed."""

        def usable(masks: Any) -> list[Mask]:
            return [mask for mask in masks if math.isfinite(mask.fitness.values[0])]

        front = new_front()
        update_archive(front, usable(state.halloffame))
        result = cls(
            front,
            usable(state.population),
            state.logbook,
            state.n_evals,
            state.logbook.stop_reason,
            problem.feature_names,
            problem.objective_names,
            problem.notes,
            dict(problem.features.groups),
            problem.objective_kinds,
        )
        if problem.objective_kinds[problem.objectives.leading] == "soft_error":
            result.search_errors = np.array(
                problem.ordinary_errors(_in_order(front, result._measures))
            )
        return result

    def save(self, path: FilePath) -> None:
        """Write the result to a file of plain data. A failed write leaves an older file whole.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from sklearn.datasets import load_iris
        >>> from deap_fs import NSGA2
        >>> result = NSGA2(FeatureSelectionProblem(*load_iris(return_X_y=True))).run()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.save(f"{folder}/iris.result")
        ...     Result.load(f"{folder}/iris.result").n_evals
        15
        """
        content = {each.name: getattr(self, each.name) for each in fields(self)} | {
            "front": _pack_masks(self.front),
            "population": _pack_masks(self.population),
            "logbook": pack_logbook(self.logbook),
        }
        del content["search_errors"]
        if self.search_errors is not None:
            content["search_errors"] = self.search_errors.tolist()
        if not self.feature_groups:
            del content["feature_groups"]
        if self.objective_kinds == _default_kinds(self.objective_names):
            del content["objective_kinds"]
        write(as_path("path", path), "result", content)

    @classmethod
    def load(cls, path: FilePath) -> Result:
        """Read what `save` wrote. It needs neither the data nor the estimator, and runs no code.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        Result

        Raises
        ------
        StorageError
            If the file is damaged, is not a result, or is of a newer format.
        """
        content = read(as_path("path", path), "result").content
        length, front = len(content["feature_names"]), new_front()
        update_archive(front, _unpack_masks(content["front"], length))
        content["front"] = front
        content["population"] = _unpack_masks(content["population"], length)
        content["logbook"] = unpack_logbook(content["logbook"])
        if "search_errors" in content:
            content["search_errors"] = np.array(content["search_errors"])
        return cls(**content)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the run."""
        return self.stop_reason == "interrupted"

    @cached_property
    def F(self) -> np.ndarray:
        """The objectives of each member of the front, smallest or cheapest subset first.

        Members of one size, or all if neither size nor cost is an objective, come in descending
        order of their objectives.
        """
        values = [mask.fitness.values for mask in self._members]
        return np.array(values).reshape(-1, len(self.objective_names))

    @property
    def _shown(self) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
        """`F`, and the objectives' names and kinds, each followed by any ``search_errors``."""
        if self.search_errors is None:
            return self.F, self.objective_names, self.objective_kinds
        F = np.column_stack([self.F, self.search_errors])
        return F, (*self.objective_names, "search error"), (*self.objective_kinds, "error")

    @cached_property
    def _measures(self) -> list[int]:
        """The positions of the objectives that are a size or a cost."""
        return [i for i, kind in enumerate(self.objective_kinds) if kind in MEASURES]

    @cached_property
    def _members(self) -> list[Mask]:
        """The front, in the order of `F`."""
        return _in_order(self.front, self._measures)

    @cached_property
    def masks(self) -> np.ndarray:
        """A boolean per column, for each row of `F`."""
        rows = [np.asarray(mask) for mask in self._members]
        return np.array(rows, dtype=bool).reshape(len(rows), len(self.feature_names))

    @cached_property
    def features(self) -> Features:
        """The features that a size counts: each named group, and each column outside a group."""
        return Features(self.feature_names, self.feature_groups)

    @property
    def subsets(self) -> list[list[str]]:
        """The names of the features for each row of `F`. A named group is one of them."""
        return [self.features.names_of(mask.indices) for mask in self._members]

    def objective_position(self, objective: str | int) -> int:
        """Return the column of `F` that holds an objective.

        Parameters
        ----------
        objective : str or int
            One of ``objective_names``, a position, or a kind that only one objective has, such as
            "size".

        Returns
        -------
        int
        """
        return _position(objective, self.objective_names, self.objective_kinds)

    def pick(self, objective: str | int, at_most: Mapping[Any, float] | None = None) -> int:
        """Return the row of the subset that is lowest in one objective, within bounds on others.

        Of several that tie, it is the smallest or the cheapest.

        Parameters
        ----------
        objective : str or int
            As in `objective_position`.
        at_most : dict, optional
            The highest value that some objectives may have.

        Returns
        -------
        int
            A position in `F`, `masks` and `subsets`.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from deap_fs import NSGA2
        >>> result = NSGA2(FeatureSelectionProblem(*load_iris(return_X_y=True))).run()
        >>> result.subsets[result.pick("error", at_most={"size": 1})]
        ['x2']
        """
        F, names, kinds = self._shown
        values, rows = F[:, _position(objective, names, kinds)], np.arange(len(F))
        for other, bound in (at_most or {}).items():
            rows = rows[F[rows, _position(other, names, kinds)] <= bound]
        if not len(rows):
            raise ValueError(
                f"No subset of the front meets at_most={at_most}: raise those bounds."
                if len(self.F)
                else "The front is empty: let the search run for longer."
            )
        return int(rows[values[rows].argmin()])

    def to_frame(self) -> Any:
        """Return the front as a pandas frame, which needs pandas to be installed.

        Returns
        -------
        pandas.DataFrame
            The rows of `F` under ``objective_names``, and their `subsets` under "names".

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> from deap_fs import NSGA2
        >>> result = NSGA2(FeatureSelectionProblem(*load_iris(return_X_y=True))).run()
        >>> list(result.to_frame())
        ['search error', 'features', 'names']
        """
        import pandas

        F, titles, _ = self._shown
        rows = [[*values, names] for values, names in zip(F.tolist(), self.subsets)]
        return pandas.DataFrame(rows, columns=[*titles, "names"])

    def __repr__(self) -> str:
        return "\n".join([self._title(), *self.notes, text_table(*self._table())])

    def _repr_html_(self) -> str:
        return html_parts([self._title(), *self.notes, self._table()])

    def _title(self) -> str:
        note = ", interrupted" if self.interrupted else ""
        return f"Pareto front after {self.n_evals:,} evaluations{note}"

    def _table(self) -> tuple[list[str], list[list[str]]]:
        F, titles, kinds = self._shown
        shown = [*self._measures, *(i for i in range(F.shape[1]) if i not in self._measures)]
        formats = [".4g" if kind in ("error", "soft_error") else "g" for kind in kinds]
        rows = [
            [*(format(values[i], formats[i]) for i in shown), name_list(names)]
            for values, names in zip(F, self.subsets)
        ]
        return [*(titles[i] for i in shown), "names"], rows
