"""One step: perceive, learn from the last action, choose the next."""

import math
from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs.alcs._engine.anticipation import learn_anticipations
from deap_fs.alcs._engine.genetic import generalise
from deap_fs.alcs._engine.memory import Memory, find_matches, new_memory, pop_random, uniform

EXPLORE, EXPLOIT, FROZEN = range(3)
NO_ACTION = -1
# `step` returns one of these in place of an action when it cannot run. It has then changed nothing.
FULL, BAD_READING, BAD_REWARD = -2, -3, -4


@cache
def compiled_step(with_ga: bool | None) -> Callable[..., int]:
    """Return `step` without Numba's dispatch on argument types, which is slower than a step."""
    example = (new_memory(np.zeros(1), np.ones(1), 1, 0), NO_ACTION, 0.0, False, False, with_ga)
    return step.compile(tuple(map(numba.typeof, example)))  # type: ignore[attr-defined]


@kernel
def step(
    memory: Memory, action: int, reward: float, terminal: bool, last: bool, with_ga: bool | None
) -> int:
    """Learn from the outcome of ``action``, and return the next action.

    The caller writes the new observation into the sensors first. A trial starts with ``NO_ACTION``,
    and after its ``last`` step no action is chosen. ``with_ga`` is True, or None to leave the
    genetic algorithm out of the compiled code.
    """
    core, sensors, rules = memory.core[0], memory.sensors, memory.rules
    learning = action != NO_ACTION and core.mode != FROZEN
    exploring = core.mode == EXPLORE
    # Each member may have a child; covering adds one more, and the genetic algorithm two.
    if learning and exploring and core.size + core.n_members + 3 > len(rules):
        return FULL
    if not math.isfinite(reward):
        return BAD_REWARD
    for i in range(len(sensors)):
        if not 0 <= sensors[i].reading - sensors[i].low < sensors[i].count:
            return BAD_READING
    for i in range(len(sensors)):
        sensor = sensors[i]
        sensor.before, sensor.now = sensor.now, sensor.first + sensor.reading - sensor.low

    if learning:
        if exploring:
            core.time += 1
            learn_anticipations(memory, action)
        target = reward
        if not terminal and _list_best(memory):
            best = rules[memory.scratch[0]]
            target += core.gamma * (best.q * best.r)
        for place in range(core.n_members):
            rule = rules[memory.members[place]]
            rule.r += core.beta * (target - rule.r)
            rule.ir += core.beta * (reward - rule.ir)
        if with_ga is not None and exploring:
            generalise(memory)
    if last:
        return 0

    n_best = 0 if exploring and uniform(core) < core.epsilon else _list_best(memory)
    if n_best:
        action = rules[pop_random(core, memory.scratch, n_best)].action
    else:
        action = int(uniform(core) * core.n_actions)
    core.n_members = find_matches(memory, action, memory.members)
    return action


@helper
def _list_best(memory: Memory) -> int:
    """List the matching rules that predict change with the highest q·r; return their count."""
    found, highest, count = memory.scratch, -math.inf, 0
    for place in range(find_matches(memory, memory.core[0].n_actions, found)):
        rule = memory.rules[found[place]]
        if rule.q * rule.r > highest:
            highest, count = rule.q * rule.r, 0
        if rule.q * rule.r == highest:
            found[count] = found[place]
            count += 1
    return count
