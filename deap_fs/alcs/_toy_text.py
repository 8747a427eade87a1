"""Reading the table ``P``, in which Gymnasium's toy-text environments publish their transitions."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

import gymnasium as gym
import numpy as np

from deap_fs.alcs._spaces import flatten
from deap_fs.alcs._transitions import Transitions
from deap_fs.alcs._wrappers import transformed, unwrap

# A state, an action and the next state.
Move = tuple[int, int, int]


def reachable_moves(env: Any) -> tuple[Move, ...]:
    """List the moves that a trial can make. A table also has rows for goals and unused states."""
    chances = getattr(env, "initial_state_distrib", np.ones(env.observation_space.n))
    queue = np.flatnonzero(chances).tolist()
    seen, moves = set(queue), []
    for state in queue:
        for action in range(env.action_space.n):
            for chance, target, _, ends in env.P[state][action]:
                if chance > 0:
                    moves.append((state, action, target))
                    if not ends and target not in seen:
                        seen.add(target)
                        queue.append(target)
    return tuple(moves)


def table_size(env: Any) -> int:
    """Return the number of (state, action) pairs in an environment's table, or 0 without one."""
    inner = unwrap(env)[0]
    try:
        return len(inner.P) * int(inner.action_space.n)
    except (AttributeError, TypeError):
        return 0


def table_transitions(env: Any) -> Transitions | None:
    """Return the transitions as an agent perceives them, or None without a table that holds."""
    inner, transforms = unwrap(env)
    try:
        moves = reachable_moves(inner) if table_size(env) else ()
    except (AttributeError, LookupError, TypeError, ValueError):
        return None  # This environment means something else by the name P.
    return _perceived(moves, transforms) if moves else None


# Each row of a logbook asks again. The moves are part of the key, as a user may edit the table.
@lru_cache(maxsize=2)
def _perceived(moves: tuple[Move, ...], transforms: tuple[Any, ...]) -> Transitions | None:
    states = list({state for before, _, after in moves for state in (before, after)})
    if (observations := transformed(states, transforms)) is None:
        return None
    space = transforms[-1].observation_space if transforms else gym.Space()
    seen = {state: tuple(flatten(space, at)) for state, at in zip(states, observations)}
    outcomes = defaultdict(list)
    for before, action, after in moves:
        outcomes[seen[before], action].append(seen[after])
    # As in the mazes, an action that never changes the perception does not count.
    return Transitions.of(
        (before, action, after)
        for (before, action), afters in outcomes.items()
        if set(afters) != {before}
        for after in afters
    )
