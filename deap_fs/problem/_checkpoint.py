"""What a checkpoint compares of a problem, and what it stores of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from deap_fs.data import is_a_count
from deap_fs.engines import Engine, GeneralEngine


class CheckpointMixin:
    """The members by which a problem takes part in a checkpoint; see `deap_fs.storage`."""

    __slots__ = ("checkpoint_choices",)
    checkpoint_state = ("checkpoint_record",)
    _engine: Engine

    def _note_choices(self, cv: Any, estimator: Any, task: str) -> None:
        """Note what was left to the library, whose choices may differ between versions."""
        n_folds = (cv or 5) if is_a_count(cv) else None
        self.checkpoint_choices = {"n_folds": n_folds, "task": estimator is None and task == "auto"}

    def checkpoint_settings(self: Any) -> dict[str, Any]:
        """Return all that decides the objectives of a mask.

        A key that is added here must be left out while it has its default, or stored files would
        be refused.
        """
        return {
            "X": self.data.table,
            "y": self.data.y,
            "sample_weight": self.data.sample_weight,
            "estimator": self.estimator,
            "scoring": self.scoring,
            "folds": self.folds,
            "constraints": self.space,
        } | ({} if self.objectives.is_default else {"objectives": self.objectives})

    @property
    def checkpoint_record(self: Any) -> tuple[Any, ...]:
        """The cache, ``n_computed`` and the failures, as plain data."""
        return self.record.get_state()

    @checkpoint_record.setter
    def checkpoint_record(self: Any, state: tuple[Any, ...]) -> None:
        self.record.set_state(state)

    @contextmanager
    def checkpoint_fitting(self: Any) -> Iterator[None]:
        """Fit the estimator itself in this block, as a fast engine may differ from its solver."""
        engine, self._engine = self._engine, GeneralEngine(self._validation, 1)
        try:
            yield
        finally:
            self._engine = engine

    def checkpoint_forget(self: Any) -> None:
        """Empty the cache, and keep the counts."""
        self.checkpoint_record = (), (), *self.checkpoint_record[2:]
