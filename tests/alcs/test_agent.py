import importlib
import math
import pickle
import sys

import gymnasium as gym
import joblib
import numpy as np
import pytest
from gymnasium import spaces

from deap_fs.alcs import ACS2, BinnedObservation, BooleanMultiplexer, Corridor, kpi


class Scripted(gym.Env):
    """Goes from one observation to another in a single step."""

    def __init__(self, space, before, after, reward=10, terminal=True, actions=None):
        self.observation_space, self.action_space = space, actions or spaces.Discrete(1)
        self.before, self.outcome = before, (after, reward, terminal, not terminal, {})

    def reset(self, *, seed=None, options=None):
        return self.before, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.outcome


def maze():
    return gym.make("deap_fs/Maze4-v0")


def trained(n_trials=40, **options):
    agent = ACS2(**{"seed": 0, "do_ga": True, **options})
    agent.explore(maze(), n_trials, every=1000)
    return agent


def test_two_steps_worked_by_hand():
    agent = ACS2(seed=0)
    agent.explore(Scripted(spaces.MultiBinary(2), [0, 1], [1, 1]), 2)
    (rule,) = agent.population
    assert rule[:4] == ((0, "#"), 0, (1, "#"), (set(), set()))
    assert rule[4:] == pytest.approx((0.525, 0.975, 0.975, 1, 1, 1, 2, 1))


@pytest.mark.parametrize(("terminal", "r"), [(True, 7.5), (False, 7.5 + 0.5 * 0.95 * 0.5 * 5)])
def test_the_step_cap_is_not_terminal(terminal, r):
    agent, space = ACS2(beta=0.5, seed=0), spaces.Discrete(3)
    for env in [Scripted(space, 1, 2), Scripted(space, 0, 1), Scripted(space, 0, 1, 10, terminal)]:
        agent.explore(env, 1)
    assert agent.population[1].r == pytest.approx(r)


@pytest.mark.parametrize(
    ("name", "do_ga", "n_trials", "slack"),
    [
        ("Corridor", False, 200, 0.05),
        ("Maze4", False, 700, 0.05),
        ("Maze5", False, 900, 0.05),
        ("Woods1", False, 800, 0.05),
        ("Maze4", True, 900, 0.1),
    ],
)
def test_walks_are_learned(name, do_ga, n_trials, slack):
    agent, env = ACS2(epsilon=1, do_ga=do_ga, seed=3), gym.make(f"deap_fs/{name}-v0")
    assert agent.explore(env, n_trials, every=n_trials)[-1]["knowledge"] == 1
    last = agent.exploit(env, 2000, every=1000)[-1]
    assert last["steps"] == pytest.approx(last["optimal_steps"], rel=slack)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size"), [("Boolean", 6), ("Boolean", 11), ("Boolean", 20), ("Real", 3)]
)
def test_multiplexers_are_learned(name, size):
    agent, env = (
        ACS2(epsilon=1, do_ga=True, seed=0),
        gym.make(f"deap_fs/{name}Multiplexer-v0", size=size),
    )
    agent.explore(env, 2000 * size, every=10**6)
    assert agent.evaluate(env, 500, every=500, window=500)[-1]["reward"] >= 950


def test_frozen_lake_is_solved_and_known():
    agent, env = ACS2(epsilon=1, seed=0), gym.make("FrozenLake-v1", is_slippery=False)
    agent.explore(env, 6000)
    last = agent.evaluate(env, 5)[-1]
    assert (last["steps"], last["reward"]) == (6, 1)
    assert last["knowledge"] == 1


def test_a_binned_environment_runs():
    agent = ACS2(seed=0)
    agent.explore(BinnedObservation(gym.make("MountainCar-v0"), bins=8), 2)
    assert agent.time == 400
    assert {len(rule.condition) for rule in agent.population} == {2}


def test_the_seed_fixes_the_run_and_leaves_numpy_alone():
    np.random.seed(0)
    assert trained().population == trained().population != trained(seed=1).population
    assert trained(seed=np.random.default_rng(0)).population == trained().population
    assert np.random.random() == np.random.RandomState(0).random()


def test_without_a_seed_it_follows_numpy():
    np.random.seed(0)
    first, second = trained(seed=None), trained(seed=None)
    np.random.seed(0)
    assert trained(seed=None).population == first.population != second.population


def test_a_pickled_agent_goes_on_as_if_never_stopped():
    agent = pickle.loads(pickle.dumps(trained(15)))
    logbook = agent.explore(maze(), 25)
    assert agent.population == trained(40).population
    assert (logbook[-1]["trial"], logbook[-1]["total_steps"]) == (40, agent.time)


def test_an_agent_loaded_read_only_can_learn(tmp_path):
    joblib.dump(trained(15), tmp_path / "agent")
    agent = joblib.load(tmp_path / "agent", mmap_mode="r")
    agent.explore(maze(), 25)
    assert agent.population == trained(40).population


def test_neither_kpis_nor_evaluation_alter_a_run():
    def meddle(agent, env):
        env.reset()
        env.reset(seed=1)
        return agent.evaluate(env, 2)[-1]["steps"]

    agent = ACS2(seed=0, do_ga=True)
    logbook = agent.explore(maze(), 40, every=4, kpis={"frozen": meddle})
    assert agent.population == trained().population
    assert all(1 <= steps <= 50 for steps in logbook.select("frozen"))


def test_exploiting_learns_only_rewards():
    agent = trained(200)
    before, time = agent.population, agent.time
    agent.exploit(maze(), 20)
    assert agent.time == time
    assert agent.population != before
    without_rewards = [
        [rule._replace(r=0, ir=0) for rule in at] for at in (agent.population, before)
    ]
    assert without_rewards[0] == without_rewards[1]


def test_a_changed_setting_takes_effect():
    agent, env = ACS2(epsilon=1, seed=0), Corridor(10)
    wandering = agent.explore(env, 300, every=300)[-1]["steps"]
    agent.epsilon = 0
    assert agent.explore(env, 100, every=100)[-1]["steps"] < 6 < wandering


def test_every_trial_has_a_cap():
    endless = Scripted(spaces.Discrete(2), 0, 0)
    endless.outcome = (0, 0, False, False, {})
    assert ACS2().evaluate(endless, 1).select("steps") == [10_000]
    assert ACS2().explore(endless, 1, max_steps=7).select("steps") == [7]


@pytest.mark.parametrize(
    ("space", "before", "after", "condition", "effect"),
    [
        (spaces.Discrete(3, start=-1), -1, 1, (-1,), (1,)),
        (spaces.MultiDiscrete([2, 200], start=[5, 0]), [5, 9], [5, 199], ("#", 9), ("#", 199)),
        (spaces.MultiBinary([1, 2]), [[0, 1]], [[1, 1]], (0, "#"), (1, "#")),
        (spaces.Box(0, 255, (1,), np.uint8), np.uint8([255]), np.uint8([0]), (255,), (0,)),
        (spaces.Tuple([spaces.Discrete(2)] * 2), (0, True), (0, False), ("#", 1), ("#", 0)),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiBinary(2)),
            {"b": [0, 0], "a": 1},
            {"a": 1, "b": [0, 1]},
            ("#", "#", 0),
            ("#", "#", 1),
        ),
    ],
)
def test_any_discrete_observations(space, before, after, condition, effect):
    agent = ACS2(seed=0)
    agent.explore(Scripted(space, before, after), 1)
    assert [rule[:3] for rule in agent.population] == [(condition, 0, effect)]


@pytest.mark.parametrize(
    ("actions", "values"),
    [
        (spaces.Discrete(2, start=-1), {-1, 0}),
        (spaces.MultiDiscrete([2, 1], start=[0, 4]), {(0, 4), (1, 4)}),
        (spaces.MultiBinary(1), {(0,), (1,)}),
    ],
)
def test_any_discrete_actions(actions, values):
    agent, env = ACS2(epsilon=1, seed=0), Scripted(spaces.Discrete(2), 0, 1, actions=actions)
    env.transitions = lambda: [(0, action, 1) for action in values]
    agent.explore(env, 200)
    assert {rule.action for rule in agent.population} == values
    assert kpi.knowledge(agent, env) == 1


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("deap_fs/Maze4-v0", "gymnasium.make"),
        (gym.make("CartPole-v1"), "BinnedObservation"),
        (Scripted(spaces.Discrete(10**12), 0, 0), "65,536 symbols"),
        (Scripted(spaces.Discrete(2), 0, 0, actions=spaces.Box(0, 1)), "TransformAction"),
        (Scripted(spaces.Discrete(2), 0, 0, actions=spaces.MultiBinary(80)), "4,096 actions"),
        (Scripted(spaces.Discrete(2), 0, 2), "observation 2, outside"),
        (Scripted(spaces.Discrete(2), -1, 0), "observation -1, outside"),
        (Scripted(spaces.Discrete(2), 0, 1, reward=math.nan), "reward nan"),
    ],
)
def test_unusable_environments_are_refused(env, message):
    with pytest.raises(ValueError, match=message):
        ACS2().explore(env, 1)


def test_rules_are_not_used_on_other_spaces():
    with pytest.raises(ValueError, match="new agent"):
        trained(1).exploit(BooleanMultiplexer(), 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("epsilon", 2), ("beta", 0), ("theta_i", 0.95), ("theta_as", 1), ("u_max", 0)],
        *[("do_ga", "no"), ("seed", -1), ("mu", math.nan)],
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        ACS2(**{name: value})


def test_rules_print_best_first_as_their_attributes_read():
    population = trained(100).population
    header, first, *_, symbols, actions, rest = repr(population).splitlines()
    best = max(population, key=lambda rule: rule.q * rule.r)
    assert header.split()[:3] == ["condition", "action", "effect"]
    for name, text in zip(header.split(), first.split(), strict=True):
        value = getattr(best, name)
        if isinstance(value, float):
            assert float(text) == pytest.approx(value, rel=2e-3)
        else:
            assert text == "".join(map(str, value if isinstance(value, tuple) else [value]))
    assert symbols == "Symbols: 0 free, 1 obstacle, 2 goal"
    assert actions == "Actions: 0 N, 1 NE, 2 E, 3 SE, 4 S, 5 SW, 6 W, 7 NW"
    assert actions in population._repr_html_()
    assert f"{len(population) - 40:,} more" in rest
    assert len(population.table().splitlines()) == len(population) + 3
    assert population._repr_html_().count("<tr>") == 41
    assert population[-2:] == list(population)[-2:]


@pytest.mark.parametrize(("count", "text"), [(10, ["#1", "0", "#2"]), (11, [*"#10#2"])])
def test_long_symbols_print_apart(count, text):
    agent = ACS2()
    assert len(repr(agent.population).splitlines()) == 1
    agent.explore(Scripted(spaces.MultiDiscrete([count] * 2), [0, 1], [0, 2]), 1)
    assert repr(agent.population).splitlines()[1].split()[: len(text)] == text


def test_a_missing_gymnasium_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "deap_fs.alcs")
    with pytest.raises(ImportError, match="'alcs' extra"):
        importlib.import_module("deap_fs.alcs")
