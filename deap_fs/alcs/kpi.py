"""Key performance indicators (KPIs) of an anticipatory classifier system.

The functions take any agent that has the attributes of :class:`Agent`, and leave it unchanged. A
KPI that is undefined is NaN.
"""

import math
import warnings
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import numpy as np

from deap_fs._checks import check_integer
from deap_fs.alcs._classifiers import Population
from deap_fs.alcs._spaces import WILDCARD
from deap_fs.alcs._toy_text import table_transitions
from deap_fs.alcs._transitions import Transitions
from deap_fs.alcs._wrappers import env_attribute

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
    """The attributes that the KPIs read from an agent.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> rule = SimpleNamespace(condition="1#", action=0, effect="0#", q=0.95, num=1)
    >>> reliable_size(SimpleNamespace(population=[rule], theta_r=0.9))
    1
    """

    @property
    def population(self) -> Sequence[Any]:
        """Classifiers with ``condition``, ``action``, ``effect``, ``q`` and ``num``.

        A condition or an effect is a sequence of symbols, with ``"#"`` as the wildcard.
        """

    @property
    def theta_r(self) -> float:
        """The quality from which a classifier is reliable."""


class Trial(NamedTuple):
    """The outcome of one trial.

    Examples
    --------
    >>> Trial(steps=4, reward=1000.0, seconds=0.25).steps
    4
    """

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
    """Count an agent's classifiers.

    Parameters
    ----------
    agent : Agent
        The agent to measure.
    micro : bool, default False
        Count each classifier as often as its numerosity says, and not once.

    Returns
    -------
    int
        The number of macro-classifiers or of micro-classifiers.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2
    >>> population_size(ACS2())
    0
    """
    return int(_column(agent.population, "num").sum()) if micro else len(agent.population)


def reliable_size(agent: Agent) -> int:
    """Count the distinct classifiers whose quality is at least ``agent.theta_r``.

    Parameters
    ----------
    agent : Agent
        The agent to measure.

    Returns
    -------
    int
        The number of reliable macro-classifiers.

    Examples
    --------
    >>> from types import SimpleNamespace as Bag
    >>> reliable_size(Bag(population=[Bag(q=0.9), Bag(q=0.5)], theta_r=0.9))
    1
    """
    return int(np.count_nonzero(_column(agent.population, "q") >= agent.theta_r))


def generalization(agent: Agent) -> float:
    """Return the share of wildcards in the conditions, counting each distinct classifier once.

    Parameters
    ----------
    agent : Agent
        The agent to measure.

    Returns
    -------
    float
        A share from 0 to 1, or NaN if there are no classifiers.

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
        The agent to measure. Its symbols may be numbers or their text: ``"7"`` stands for 7.
    env : gymnasium.Env
        An environment whose ``transitions()`` lists (perception, action, next perception) triples,
        or one with a table ``P``, as Gymnasium's FrozenLake, CliffWalking and Taxi have. Of a
        table, those moves count that a trial can reach and that may change the perception.

    Returns
    -------
    float
        A share from 0 to 1. It is NaN if the environment lists no transitions, or if a wrapper
        may change them.

    Warns
    -----
    UserWarning
        If a perception and an action can have several outcomes, so that 1 is out of reach.

    Examples
    --------
    >>> from deap_fs.alcs import ACS2, Corridor
    >>> agent, env = ACS2(epsilon=1, seed=0), Corridor(size=5)
    >>> logbook = agent.explore(env, 200)
    >>> knowledge(agent, env)
    1.0
    """
    listed = env_attribute(env, "transitions", lambda: table_transitions(env))()
    if listed is None or len(transitions := Transitions.of(listed)) == 0:
        return math.nan
    if transitions.ambiguous:
        warnings.warn(_ambiguity(transitions), stacklevel=1)
    population = agent.population
    reliable = _column(population, "q") >= agent.theta_r
    if isinstance(population, Population):
        rules = population.patterns(np.flatnonzero(reliable))
    else:
        rules = [(at.condition, at.action, at.effect) for at in compress(population, reliable)]
    return transitions.count_anticipated(rules) / len(transitions)


def _ambiguity(transitions: Transitions) -> str:
    (perception, action), count = next(iter(transitions.ambiguous.items()))
    return (
        f"Knowledge cannot settle at 1: {sum(transitions.ambiguous.values()):,} of env's "
        f"{len(transitions):,} transitions are ambiguous. For instance, action "
        f"{action[0] if len(action) == 1 else action} has {count} outcomes from the perception "
        f"{perception}. Either different states look alike, or moves are random. Add to the "
        "observation what tells the states apart, or turn the noise off."
    )


def _mean(trials: Sequence[Trial], field: str, window: int | None) -> float:
    latest = trials if window is None else trials[-check_integer("window", window) :]
    return math.fsum(map(attrgetter(field), latest)) / len(latest) if latest else math.nan


def trial_time(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean number of seconds that a trial took.

    Parameters
    ----------
    trials : sequence of Trial
        The trials, oldest first.
    window : int, optional
        Average only this many of the latest trials. By default all count.

    Returns
    -------
    float
        The mean, or NaN if there are no trials.

    Examples
    --------
    >>> trial_time([Trial(4, 1000, 0.25), Trial(50, 0, 0.75)])
    0.5
    """
    return _mean(trials, "seconds", window)


def steps_to_goal(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean number of steps in a trial. An unfinished trial counts as its step cap.

    Parameters
    ----------
    trials, window
        As in :func:`trial_time`.

    Returns
    -------
    float
        The mean, or NaN if there are no trials.

    Examples
    --------
    >>> steps_to_goal([Trial(4, 1000, 0.25), Trial(50, 0, 0.75)])
    27.0
    """
    return _mean(trials, "steps", window)


def mean_reward(trials: Sequence[Trial], window: int | None = None) -> float:
    """Return the mean total reward of a trial.

    Parameters
    ----------
    trials, window
        As in :func:`trial_time`.

    Returns
    -------
    float
        The mean, or NaN if there are no trials.

    Examples
    --------
    >>> mean_reward([Trial(1, 0, 0.1), Trial(1, 1000, 0.1), Trial(1, 0, 0.1)], window=2)
    500.0
    """
    return _mean(trials, "reward", window)
