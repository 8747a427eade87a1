"""ACS2's time per explore step, beside pyalcs on the same environments and trials.

pyalcs installs top-level ``tests`` and ``examples`` packages, so keep it in a folder of its own::

    pip install --target build/pyalcs pyalcs==1.5
    PYTHONPATH=build/pyalcs python -m benchmarks acs2
"""

import random
from importlib.util import find_spec

import gymnasium as gym
import numpy as np

from benchmarks.harness import duration, table, timed
from deap_fs import alcs

# Name, environment, its arguments, genetic generalisation, trials.
CASES = [
    ("Corridor-20", "Corridor", {}, False, 160),
    ("Corridor-20", "Corridor", {}, True, 160),
    ("Maze4", "Maze4", {}, False, 250),
    ("Maze4", "Maze4", {}, True, 120),
    ("Maze5", "Maze5", {}, False, 180),
    ("Woods1", "Woods1", {}, False, 400),
    ("Multiplexer-6", "BooleanMultiplexer", {"size": 6}, False, 5000),
    ("Multiplexer-6", "BooleanMultiplexer", {"size": 6}, True, 5000),
    ("Multiplexer-11", "BooleanMultiplexer", {"size": 11}, True, 1500),
    ("Multiplexer-20", "BooleanMultiplexer", {"size": 20}, False, 500),
    ("Multiplexer-20", "BooleanMultiplexer", {"size": 20}, True, 1000),
    ("Real multiplexer-3", "RealMultiplexer", {}, False, 2000),
]


class OldGym:
    """An environment as pyalcs expects it: text symbols, and the four-value step of old Gym."""

    def __init__(self, env):
        self.env, self.action_space, self.n_steps = env, env.action_space, 0
        self.length = len(self._spell(env.reset(seed=0)[0]))

    @staticmethod
    def _spell(observation):
        if isinstance(observation, np.ndarray):
            return tuple(map(str, observation.tolist()))
        return (str(observation),)

    def reset(self):
        return self._spell(self.env.reset()[0])

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.n_steps += 1
        return self._spell(observation), reward, terminated or truncated, info


def time_ours(env, do_ga, n_trials, every):
    times = []
    for seed in range(3):
        agent = alcs.ACS2(epsilon=1, do_ga=do_ga, seed=seed)
        seconds, _ = timed(lambda a=agent: a.explore(env, n_trials, every=every, progress=False))
        times.append(seconds / agent.time)
    return float(np.median(times))


def time_pyalcs(env, do_ga, n_trials):
    from lcs.agents.acs2 import ACS2, Configuration

    random.seed(0)
    np.random.seed(0)
    old = OldGym(env)
    settings = {"epsilon": 1.0, "do_ga": do_ga, "metrics_trial_frequency": n_trials}
    agent = ACS2(Configuration(old.length, int(env.action_space.n), **settings))
    return timed(lambda: agent.explore(old, n_trials))[0] / old.n_steps


def run(options):
    has_peer = find_spec("lcs") is not None
    if not has_peer:
        print("\npyalcs is not installed, so ACS2 is timed alone. See benchmarks/suites/acs2.py.")
    row = table(
        "ACS2: time per explore step, the environment included (ε = 1)",
        *("Environment", "GA", "Trials", "deap_fs", "With default KPI logging", "pyalcs", "Ratio"),
    )
    alcs.ACS2(seed=0).explore(alcs.Corridor(), 1, progress=False)
    for name, kind, arguments, do_ga, n_trials in CASES:
        n_trials //= 20 if options.quick else 1
        env = gym.make(f"deap_fs/{kind}-v0", **arguments)
        ours = time_ours(env, do_ga, n_trials, every=n_trials)
        logging = time_ours(env, do_ga, n_trials, every=None)
        compared = ["-", "-"]
        if has_peer:
            peer = time_pyalcs(env, do_ga, n_trials)
            work = f"ACS2 step, {name}{' with GA' * do_ga}"
            compared = [duration(peer), options.ratio(work, ours, {"pyalcs": peer})]
        row(name, "on" if do_ga else "off", n_trials, duration(ours), duration(logging), *compared)
