"""The action for one observation, and the picture of all of them."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import TransformAction, TransformObservation
from matplotlib import pyplot

from deap_fs.alcs import ACS2, BooleanMultiplexer, Corridor, Grid, plot_policy


def trained(env, n_trials, **options):
    agent = ACS2(epsilon=1, beta=0.3, seed=0)
    agent.explore(env, n_trials, every=n_trials, **options)
    return agent


@pytest.mark.parametrize("n_trials", [2, 100])
def test_act_follows_the_best_matching_rule_and_changes_nothing(n_trials):
    env = gym.make("deap_fs/Maze4-v0")
    agent = trained(env, n_trials)
    before, rules = pickle.dumps(agent), list(agent.population)
    for seen in {perception for perception, _, _ in env.unwrapped.transitions()}:
        matching = [
            rule
            for rule in rules
            if set(rule.effect) != {"#"}
            and all(c in ("#", s) for c, s in zip(rule.condition, seen))
        ]
        highest = max((rule.q * rule.r for rule in matching), default=None)
        best = {rule.action for rule in matching if rule.q * rule.r == highest} or range(8)
        assert agent.act(seen) == agent.act(np.array(seen)) in best
    assert pickle.dumps(agent) == before


def test_act_takes_nested_observations_and_gives_actions_of_its_own():
    space = spaces.Dict(cell=spaces.Discrete(3, start=5))
    env = TransformObservation(Corridor(3), lambda cell: {"cell": cell + 5}, space)
    agent = trained(TransformAction(env, lambda parts: parts.min(), spaces.MultiBinary(2)), 50)
    agent.act({"cell": 6})[:] = 0
    assert agent.act({"cell": 6}).tolist() == [1, 1]
    with pytest.raises(ValueError, match="observation must be"):
        agent.act({"place": 6})


@pytest.mark.parametrize("observation", [5, -1, 0.5, "1", None, [0, 1], (0, {}), ([0, 1], {})])
def test_act_refuses_what_is_no_observation(observation):
    with pytest.raises(ValueError, match=r"observation must be one element of Discrete\(5\)"):
        trained(Corridor(5), 1).act(observation)


def test_a_new_agent_has_no_policy():
    with pytest.raises(ValueError, match="explore"):
        ACS2().act(0)


def arrows(ax):
    """Return the step, in rows and columns, that is drawn in each cell."""
    steps = {}
    for arrow in ax.patches:
        corners = arrow.get_xy()[:, ::-1]
        middle = corners.mean(axis=0).round()
        steps[tuple(middle.astype(int))] = tuple(np.sign((corners[0] - middle).round(3)))
    return steps


def texts(ax):
    return {(*np.round(text.get_position()[::-1]), text.get_text()) for text in ax.texts}


def test_a_small_maze_worked_by_hand():
    env = Grid(".OF\n...")
    ax = plot_policy(trained(env, 300), env)
    steps = arrows(ax)
    assert steps == {(0, 0): (1, 1), (1, 0): (0, 1), (1, 1): (-1, 1), (1, 2): (-1, 0)}
    assert texts(ax) == {(0, 2, "F")}
    values = ax.images[-1].get_array().filled(0)
    assert values == pytest.approx(np.array([[950, 0, 0], [950, 1000, 1000]]), rel=0.01)


def test_cells_without_a_rule_are_marked_on_the_callers_axes():
    agent, env, ax = ACS2(), Corridor(3), pyplot.subplots()[1]
    agent.exploit(env, 1)
    assert plot_policy(agent, env, ax=ax) is ax
    assert texts(ax) == {(0, 0, "?"), (0, 1, "?"), (0, 2, "F")}


@pytest.mark.parametrize(
    ("env", "width", "n_cells"),
    [(FrozenLakeEnv(desc=["SFF", "FHG"], is_slippery=False), 3, 4), (CliffWalkingEnv(), 12, 37)],
)
def test_arrows_point_where_the_action_leads(env, width, n_cells):
    flipped = TransformObservation(env, lambda state: env.observation_space.n - 1 - state, None)
    agent = trained(flipped, 60, max_steps=500)
    steps = arrows(plot_policy(agent, flipped))
    assert len(steps) == n_cells
    for (row, column), (down, right) in steps.items():
        state = row * width + column
        ((_, target, reward, _),) = env.P[state][agent.act(flipped.observation(state))]
        assert reward == -100 or divmod(target, width) == (row + down, column + right)


def test_taxi_is_drawn_for_one_trip():
    env = TaxiEnv()
    agent = ACS2(epsilon=1, seed=0)
    agent.explore(env, 100, max_steps=200, every=100)
    ax = plot_policy(agent, env, passenger=2, destination=1)
    assert {(0, 0, "R"), (0, 4, "G"), (4, 0, "Y"), (4, 3, "B")} <= texts(ax)
    assert len(arrows(ax)) > 15
    for (row, column), (down, right) in arrows(ax).items():
        state = env.encode(row, column, 2, 1)
        assert env.P[state][agent.act(state)][0][1] == env.encode(row + down, column + right, 2, 1)
    walls = {tuple(line.get_xydata().mean(axis=0)) for line in ax.lines}
    assert walls == {(1.5, 0), (1.5, 1), (0.5, 3), (0.5, 4), (2.5, 3), (2.5, 4)}


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (BooleanMultiplexer(), {}, "env must be a Grid"),
        (TransformAction(Corridor(), lambda action: 1 - action, None), {}, "env must be a Grid"),
        (TransformObservation(Corridor(), lambda _: np.random.randint(20), None), {}, "noise"),
        (Corridor(4), {}, "new agent"),
        (Corridor(), {"passenger": 0}, "only to Taxi"),
        (Corridor(), {"agent": None}, "agent must be"),
        (TaxiEnv(), {}, "passenger and destination"),
        (TaxiEnv(), {"passenger": 1, "destination": 1}, "two different stops"),
    ],
)
def test_bad_input_is_named_before_a_figure_opens(env, options, message):
    with pytest.raises(ValueError, match=message):
        plot_policy(**{"agent": trained(Corridor(), 1), "env": env, **options})
    assert not pyplot.get_fignums()
