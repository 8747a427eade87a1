"""Environments and wrappers that others wrote."""

import math
import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from deap_fs.alcs import ACS2, Corridor

MAKERS = {
    "RandomState": np.random.RandomState,
    "Generator": np.random.default_rng,
    "Random": random.Random,
    "random": lambda seed: random.seed(seed) or random,
    "numpy.random": lambda seed: np.random.seed(seed) or np.random,
}


class Slippery(gym.Env):
    """A ring that draws from a generator of its own, and notes its seeds."""

    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)

    def __init__(self, make, obeys_seed=True):
        self.make, self.obeys_seed, self.seeds = make, obeys_seed, []
        self.world = SimpleNamespace(rng=make(0), secure=random.SystemRandom())

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        if seed is not None and self.obeys_seed:
            self.world.rng = self.make(seed)
        self.cell = 1 + int(5 * self.world.rng.random())
        return self.cell, {}

    def step(self, action):
        self.cell = (self.cell + (2 * action - 1) * (self.world.rng.random() < 0.8)) % 6
        return self.cell, float(self.cell == 0), self.cell == 0, False, {}


@pytest.mark.parametrize("obeys_seed", [True, False])
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_evaluating_leaves_later_learning_alone(make, obeys_seed):
    def learned(n_evaluations):
        agent, env = ACS2(seed=0), wrappers.TimeLimit(Slippery(make, obeys_seed), 30)
        agent.explore(env, 20)
        steps = [agent.evaluate(env, 10).select("steps") for _ in range(n_evaluations)]
        assert steps[:1] == steps[1:]
        agent.explore(env, 20)
        assert len(env.unwrapped.seeds) == 40 + 10 * n_evaluations
        assert all(0 <= seed < 2**31 for seed in filter(None, env.unwrapped.seeds))
        return agent.population

    assert learned(2) == learned(0)


def test_a_time_limit_holds_without_a_spec():
    class Endless(Slippery):
        def step(self, action):
            return 1, 0.0, False, False, {}

    env = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(Endless(random.Random), 15_000))
    assert ACS2(seed=0).explore(env, 1).select("steps") == [15_000]
    assert ACS2(seed=0).explore(env, 1, max_steps=9).select("steps") == [9]


class Twice(gym.Wrapper):
    def step(self, action):
        outcome = self.env.step(action)
        return outcome if any(outcome[2:4]) else self.env.step(action)


class Described(Twice):
    def transitions(self):
        return [((cell,), 1, (min(cell + 2, 5),)) for cell in range(5)]


def last_row(env):
    return ACS2(epsilon=1, seed=0).explore(env, 300)[-1]


def test_a_wrapper_that_may_change_the_steps_hides_what_is_known_of_them():
    row = last_row(wrappers.TimeLimit(Twice(Corridor(6)), 50))
    assert math.isnan(row["knowledge"])
    assert not {"optimal_steps", "optimal_reward"} & row.keys()
    assert last_row(Described(Corridor(6)))["knowledge"] == 1


@pytest.mark.parametrize(
    ("wrap", "keeps_reward"),
    [
        (wrappers.RecordEpisodeStatistics, True),
        (gym.Wrapper, True),
        (wrappers.NormalizeReward, False),
    ],
)
def test_a_wrapper_that_leaves_the_steps_alone_hides_nothing_of_them(wrap, keeps_reward):
    row = last_row(wrap(gym.make("deap_fs/Corridor-v0", size=6)))
    assert (row["knowledge"], row["optimal_steps"]) == (1, 3)
    assert ("optimal_reward" in row) == keeps_reward
