"""The rules of an agent, as objects to read and as a table to print."""

from collections.abc import Sequence
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from deap_fs._checks import check_integer
from deap_fs._tables import html_table, text_table
from deap_fs.alcs._engine.memory import GENE, RULE, WORD, Memory, living
from deap_fs.alcs._spaces import Interface

SHOWN = 40  # rules in a printed population, which is about a screenful
_HEADER = ("condition", "action", "effect", "q", "r", "ir", "num", "exp", "marked")

Pattern = tuple[int | str, ...]


class Classifier(NamedTuple):
    """One rule, which predicts that ``action`` leads to ``effect`` where ``condition`` holds.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2, Corridor
    >>> agent = ACS2(epsilon=1, seed=0)
    >>> logbook = agent.explore(Corridor(size=2), 100)
    >>> [(rule.condition, rule.effect) for rule in agent.population if rule.action == 1]
    [((0,), (1,))]
    """

    #: A symbol per position; ``"#"`` accepts anything.
    condition: Pattern
    #: The environment's action; a tuple if it has several parts.
    action: Any
    #: A symbol per position; ``"#"`` means unchanged.
    effect: Pattern
    #: For each position, the symbols seen when the rule was wrong.
    mark: tuple[frozenset[int], ...]
    #: Quality: how often the effect has come true.
    q: float
    #: Predicted discounted reward.
    r: float
    #: Predicted immediate reward.
    ir: float
    #: Average delay between two applications, in explore steps.
    aav: float
    #: Numerosity: how many copies the rule stands for.
    num: int
    #: Experience: how often it was applied while exploring.
    exp: int
    #: Time of its last anticipatory update.
    t_alp: int
    #: Time at which the genetic algorithm last ran in an action set that held it.
    t_ga: int

    @property
    def marked(self) -> bool:
        """Whether the mark holds any symbol."""
        return any(self.mark)


class Population(Sequence[Classifier]):
    """A snapshot of an agent's classifiers, as :attr:`ACS2.population` returns it.

    It is a sequence of :class:`Classifier`, oldest first. It prints as a table, best first.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2, Corridor
    >>> agent = ACS2(epsilon=1, seed=0)
    >>> logbook = agent.explore(Corridor(size=3), 200)
    >>> best = max(agent.population, key=lambda rule: rule.q * rule.r)
    >>> best.condition, best.action, best.effect
    ((1,), 1, (2,))
    """

    def __init__(self, memory: Memory | None = None, interface: Interface | None = None) -> None:
        self.records, self._genes = np.zeros(0, RULE), np.zeros((0, 0), GENE)
        if memory is not None and interface is not None:
            slots = living(memory)
            self.records, self._genes, self._marks = (
                array.take(slots, axis=0) for array in (memory.rules, memory.genes, memory.marks)
            )
            self._interface = interface
        self.length = self._genes.shape[1]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        numbers = [self.records[index][name].item() for name in Classifier._fields[4:]]
        return Classifier._make([*self.patterns([index])[0], self._mark(index), *numbers])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def patterns(self, places: Any) -> list[tuple[Pattern, Any, Pattern]]:
        """Return the condition, action and effect of the classifiers at the given indices."""
        if len(places) == 0:
            return []
        genes, actions = self._genes.take(places, axis=0), self._interface.action_values
        conditions, effects = (
            map(tuple, self._interface.symbols[genes[part]].tolist())
            for part in ("condition", "effect")
        )
        chosen = [actions[action] for action in self.records["action"][places].tolist()]
        return list(zip(conditions, chosen, effects))

    def _mark(self, index: int) -> tuple[frozenset[int], ...]:
        marked = np.flatnonzero(self._marks[index, :, None] >> np.arange(WORD) & 1)
        symbols = iter(self._interface.symbols[marked])
        counts = self._genes["n_marks"][index].tolist()
        return tuple(frozenset(islice(symbols, count)) for count in counts)

    def table(self, n: int | None = None) -> str:
        """Return the classifiers as a text table, in descending order of ``q * r``.

        Parameters
        ----------
        n : int, optional
            The number of classifiers to list. By default all are listed.

        Returns
        -------
        str
            The table. Each column shows the attribute of :class:`Classifier` that heads it. If
            the environment has names for its symbols or actions, a key follows.
        """
        rows = self._rows(len(self) if n is None else check_integer("n", n))
        return "\n".join([text_table(_HEADER, rows), *self._key()])

    def _key(self) -> list[str]:
        return self._interface.key() if len(self) else []

    def _rows(self, n: int) -> list[list[object]]:
        order = np.argsort(-self.records["q"] * self.records["r"], kind="stable")
        rows: list[list[object]] = []
        for rule in map(self.__getitem__, order[:n]):
            rows.append(
                [
                    self._interface.spell(rule.condition),
                    str(rule.action),
                    self._interface.spell(rule.effect),
                    *(f"{rule.q:.3f}", f"{rule.r:.4g}", f"{rule.ir:.4g}", rule.num, rule.exp),
                    str(rule.marked),
                ]
            )
        return rows

    def _rest(self) -> str:
        rest = len(self) - SHOWN
        return f"\n... and {rest:,} more; table() lists them all" if rest > 0 else ""

    def __repr__(self) -> str:
        return self.table(SHOWN) + self._rest()

    def _repr_html_(self) -> str:
        key = "".join(f"{escape(line)}<br>" for line in self._key())
        return html_table(_HEADER, self._rows(SHOWN)) + key + self._rest()
