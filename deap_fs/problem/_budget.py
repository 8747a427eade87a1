"""Counting the evaluations of all problems in a block, whoever asks for them."""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self

from deap_fs._individuals import Mask


class _Spent(BaseException):
    """Leaves the block of a budget. It is no Exception, so that a method can't swallow it."""


@dataclass(eq=False)
class Budget:
    """A context manager whose block is left at the first evaluation beyond a limit.

    Every problem that is made inside the block charges it, from any thread, until the block ends.

    Attributes
    ----------
    limit : float
    n_features : int
        The length of the masks that are kept in `asked`.
    spent : float
        The evaluations so far. One on only some of the folds counts as that share.
    asked : list of bytes
        The key of each mask that was paid for.
    """

    limit: float
    n_features: int
    spent: float = 0
    asked: list[bytes] = field(default_factory=list)
    _is_open: bool = False

    def __enter__(self) -> Self:
        self._token, self._is_open = open_budget.set(self), True
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        open_budget.reset(self._token)
        self._is_open = False
        return isinstance(error, _Spent) and error.args[0] is self

    @property
    def n_evals(self) -> int:
        """The evaluations so far, as a whole number."""
        return round(self.spent)

    def charge(self, masks: Sequence[Mask], count: float | None = None) -> None:
        """Pay for masks, or for ``count`` evaluations. If not all fit, pay for the first ones."""
        if not self._is_open:
            return
        count, left = len(masks) if count is None else count, max(0, self.limit - self.spent)
        if masks and len(masks[0]) == self.n_features:
            self.asked += map(Mask.key, masks if count <= left else masks[: math.floor(left)])
        self.spent += min(count, left)
        if count > left:
            raise _Spent(self)


open_budget: ContextVar[Budget | None] = ContextVar("budget", default=None)
