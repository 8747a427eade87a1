"""The transitions of an environment, arranged to find those that a rule anticipates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from deap_fs._individuals import pack_flags
from deap_fs.alcs._spaces import WILDCARD

Triple = tuple[Any, Any, Any]


class Transitions:
    """Distinct (perception, action, next perception) triples, held as three arrays.

    A subset of the transitions is stored as a Python integer with a bit for each. Finding those
    that a rule anticipates then takes one bitwise AND for each position of its condition.
    """

    # The number of outcomes of each (perception, action) that has several.
    ambiguous: Mapping[tuple[Any, Any], int] = {}

    def __init__(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> None:
        self.before, self.actions, self.after = before, actions, after
        self._starts: list[dict[Any, int]] = [{} for _ in range(before.shape[1])]
        self._outcomes: dict[tuple[Any, ...], int] = {}

    @classmethod
    def of(cls, triples: Iterable[Triple]) -> Self:
        """Return the distinct ones among some triples."""
        if isinstance(triples, cls):
            return triples
        distinct = dict.fromkeys(
            (_symbols(before), _parts(action), _symbols(after)) for before, action, after in triples
        )
        if not distinct:
            return cls(*np.zeros((3, 0, 0)))
        transitions = cls(*(np.array(column) for column in zip(*distinct)))
        counts = Counter(triple[:2] for triple in distinct)
        transitions.ambiguous = {pair: count for pair, count in counts.items() if count > 1}
        return transitions

    def __len__(self) -> int:
        return len(self.actions)

    def __iter__(self) -> Iterator[Triple]:
        for before, action, after in zip(self.before, self.actions, self.after):
            yield tuple(before.tolist()), action.item(), tuple(after.tolist())

    def count_anticipated(self, rules: Iterable[Triple]) -> int:
        """Count the transitions that some (condition, action, effect) gets right."""
        known = 0
        for condition, action, effect in rules:
            if not len(condition) == len(effect) == len(self._starts):
                raise ValueError(
                    f"A classifier has {len(condition)} positions and the environment's "
                    f"perceptions have {len(self._starts)}. Measure an agent on its own task."
                )
            key = (action, *effect)
            if key not in self._outcomes:
                self._outcomes[key] = self._outcome(action, effect)
            right = self._outcomes[key]
            for i, symbol in enumerate(condition):
                if symbol != WILDCARD:
                    starts = self._starts[i]
                    if symbol not in starts:
                        starts[symbol] = pack_flags(_equals(self.before[:, i], symbol))
                    right &= starts[symbol]
            known |= right
        return known.bit_count()

    def _outcome(self, action: Any, effect: Sequence[Any]) -> int:
        """Return the subset of transitions in which this action has this effect."""
        right = np.ones(len(self), dtype=bool)
        for column, part in zip(self.actions.T, _parts(action)):
            right &= _equals(column, part)
        for before, after, symbol in zip(self.before.T, self.after.T, effect):
            if symbol == WILDCARD:
                right &= before == after
            else:
                right &= (before != after) & _equals(after, symbol)
        return pack_flags(right)


def _parts(value: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(value).tolist())


def _symbols(perception: Any) -> tuple[Any, ...]:
    return tuple(perception) if isinstance(perception, str) else _parts(perception)


def _equals(column: np.ndarray, symbol: Any) -> np.ndarray:
    """Compare a column with a symbol, where either may hold numbers written as text."""
    if column.dtype.kind == "U":
        return column == str(symbol)
    return column == (float(symbol) if isinstance(symbol, str) else symbol)
