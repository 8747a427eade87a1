"""Key performance indicators of an anticipatory classifier system.

They read any agent that fits :class:`Agent`, and change nothing. A KPI that has no value is NaN.
"""

import math
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import numpy as np

from deap_fs._checks import check_integer
from deap_fs.alcs._classifiers import Population
from deap_fs.alcs._spaces import WILDCARD, described
from deap_fs.alcs._transitions import Transitions

__all__ = [
    "Agent",
    "Trial",
    "generalization",
    "knowledge",
    "mean_reward",
    "population_size",
    "reliable_size",
    "steps_to_goal",
    "trial_time",
]


class Agent(Protocol):
    """What the KPIs read of an agent."""

    @property
    def population(self) -> Sequence[Any]:
        """Classifiers with ``condition``, ``action``, ``effect``, ``q`` and ``num``.

        A condition or an effect is a sequence of symbols, with ``"#"`` as the wildcard.
        """

    @property
    def theta_r(self) -> float:
        """The quality from which a classifier is reliable."""


class Trial(NamedTuple):
    """What one trial took and earned."""

    #: Actions taken, up to the goal or the step cap.
    steps: int
    #: The sum of its rewards.
    reward: float
    #: Elapsed time.
    seconds: float


def _column(population: Sequence[Any], name: str) -> np.ndarray:
    if isinstance(population, Population):
        return population.records[name]
    return np.array([getattr(rule, name) for rule in population])


def population_size(agent: Agent, *, micro: bool = False) -> int:
    """Count the distinct classifiers, or with ``micro`` the sum of their numerosities.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2
    >>> population_size(ACS2())
    0
    """
    return int(_column(agent.population, "num").sum()) if micro else len(agent.population)


def reliable_size(agent: Agent) -> int:
    """Count the distinct classifiers whose quality is at least ``agent.theta_r``.

    Examples
    --------
    >>> from types import SimpleNamespace as Bag
    >>> reliable_size(Bag(population=[Bag(q=0.9), Bag(q=0.5)], theta_r=0.9))
    1
    """
    return int(np.count_nonzero(_column(agent.population, "q") >= agent.theta_r))


def generalization(agent: Agent) -> float:
    """Return the share of wildcards in all conditions, unweighted; NaN without classifiers.

    Examples
    --------
    >>> from types import SimpleNamespace as Bag
    >>> generalization(Bag(population=[Bag(condition="1###"), Bag(condition="1011")]))
    0.375
    """
    population = agent.population
    if len(population) == 0:
        return math.nan
    if isinstance(population, Population):
        positions = population.length * len(population)
        return (positions - int(population.records["specificity"].sum())) / positions
    return fmean(symbol == WILDCARD for rule in population for symbol in rule.condition)


def knowledge(agent: Agent, env: Any) -> float:
    """Return the share of the environment's transitions that a reliable classifier anticipates.

    Parameters
    ----------
    agent : Agent
        Its symbols may be numbers or their text: ``"7"`` stands for 7.
    env : environment
        Its ``transitions()`` lists (perception, action, next perception) triples.

    Returns
    -------
    float
        From 0 to 1. NaN means unavailable: there is no ``transitions`` method, it returns
        ``None``, or a wrapper changes the observations or actions.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2, Corridor
    >>> agent, env = ACS2(epsilon=1, seed=0), Corridor(size=5)
    >>> logbook = agent.explore(env, 200)
    >>> knowledge(agent, env)
    1.0
    """
    listed = described(env, "transitions", lambda: None)()
    if listed is None or len(transitions := Transitions.of(listed)) == 0:
        return math.nan
    population = agent.population
    reliable = _column(population, "q") >= agent.theta_r
    if isinstance(population, Population):
        rules = population.patterns(np.flatnonzero(reliable))
    else:
        rules = [(at.condition, at.action, at.effect) for at in compress(population, reliable)]
    return transitions.count_anticipated(rules) / len(transitions)


def _mean(trials: Sequence[Trial], field: str, window: int | None) -> float:
    latest = trials if window is None else trials[-check_integer("window", window) :]
    return math.fsum(map(attrgetter(field), latest)) / len(latest) if latest else math.nan


def trial_time(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean seconds per trial, over the latest ``window`` trials or all.

    Examples
    --------
    >>> trial_time([Trial(4, 1000, 0.25), Trial(50, 0, 0.75)])
    0.5
    """
    return _mean(trials, "seconds", window)


def steps_to_goal(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean steps per trial, over the latest ``window`` trials or all.

    An unfinished trial counts as its step cap.

    Examples
    --------
    >>> steps_to_goal([Trial(4, 1000, 0.25), Trial(50, 0, 0.75)])
    27.0
    """
    return _mean(trials, "steps", window)


def mean_reward(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean reward per trial, over the latest ``window`` trials or all.

    Examples
    --------
    >>> mean_reward([Trial(1, 0, 0.1), Trial(1, 1000, 0.1), Trial(1, 0, 0.1)], window=2)
    500.0
    """
    return _mean(trials, "reward", window)
