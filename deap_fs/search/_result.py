"""What a search returns."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from deap import tools

from deap_fs._individuals import Mask
from deap_fs._tables import html_table, name_list, text_table
from deap_fs.algorithms import RunState, update_archive
from deap_fs.problem import Features, FeatureSelectionProblem
from deap_fs.storage import FilePath, as_path, pack_logbook, read, unpack_logbook, write

LOG_FIELDS = (
    *("gen", "nevals", "evals", "error", "size"),
    *("distinct_masks", "front_size", "left_out", "gen_time"),
)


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
        masks[-1].fitness.values = values
    return masks


@dataclass(repr=False, eq=False)
class Result:
    """The best subsets of all that a search evaluated. It prints as a table.

    Attributes
    ----------
    front : deap.tools.ParetoFront
        One mask per non-dominated objective vector, in DEAP's order: lowest error first.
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
    objective_names : pair of str
        What the two objectives are called in tables and plots.
    notes : tuple of str
        What the problem decided for the user, such as the task or the kind of folds. They print
        under the title.
    feature_groups : dict
        The positions of the columns of each named group.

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
    objective_names: tuple[str, str]
    notes: tuple[str, ...] = ()
    feature_groups: dict[str, Sequence[int]] = field(default_factory=dict)

    @classmethod
    def of_run(cls, state: RunState, problem: FeatureSelectionProblem) -> Result:
        """Return the result of a run, without the masks that failed."""

        def usable(masks: Any) -> list[Mask]:
            return [mask for mask in masks if math.isfinite(mask.fitness.values[0])]

        front = new_front()
        update_archive(front, usable(state.halloffame))
        return cls(
            front,
            usable(state.population),
            state.logbook,
            state.n_evals,
            state.logbook.stop_reason,
            problem.feature_names,
            problem.objective_names,
            problem.notes,
            dict(problem.features.groups),
        )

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
        if not self.feature_groups:
            del content["feature_groups"]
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
        return cls(**content)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the run."""
        return self.stop_reason == "interrupted"

    @cached_property
    def F(self) -> np.ndarray:
        """(search error, size or cost) of each member of the front, smallest subset first."""
        return np.array([mask.fitness.values for mask in reversed(self.front)]).reshape(-1, 2)

    @cached_property
    def masks(self) -> np.ndarray:
        """A boolean per column, for each row of `F`."""
        rows = [np.asarray(mask) for mask in reversed(self.front)]
        return np.array(rows, dtype=bool).reshape(len(rows), len(self.feature_names))

    @cached_property
    def features(self) -> Features:
        """What sizes count. Its ``names`` are those of the named groups and the other columns."""
        return Features(self.feature_names, self.feature_groups)

    @property
    def subsets(self) -> list[list[str]]:
        """The names of the features for each row of `F`. A named group is one of them."""
        return [self.features.names_of(mask.indices) for mask in reversed(self.front)]

    def __repr__(self) -> str:
        return "\n".join([self._title(), *self.notes, text_table(*self._table())])

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{html.escape(line)}</p>" for line in (self._title(), *self.notes))
        return lines + html_table(*self._table())

    def _title(self) -> str:
        note = ", interrupted" if self.interrupted else ""
        return f"Pareto front after {self.n_evals:,} evaluations{note}"

    def _table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [f"{size:g}", f"{error:.4g}", name_list(names)]
            for (error, size), names in zip(self.F, self.subsets)
        ]
        return [*reversed(self.objective_names), "names"], rows
