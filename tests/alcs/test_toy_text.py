"""Knowledge from a transition table, ambiguous perceptions, and what Taxi needs."""

import math
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import MultiDiscrete
from gymnasium.wrappers import TimeLimit, TransformAction, TransformObservation

from deap_fs.alcs import ACS2, Grid, kpi

pytestmark = pytest.mark.filterwarnings("error:Knowledge")


def lake(*rows):
    return FrozenLakeEnv(desc=list(rows), is_slippery=False)


def knowing(before, action, after):
    rule = SimpleNamespace(condition=before, action=action, effect=after, q=1)
    return SimpleNamespace(population=[rule], theta_r=0.9)


def test_only_reachable_moves_that_change_the_perception_count():
    # The moves are 0 -> 1, 1 -> 0 and 1 -> 2. Nothing leads past the goal.
    env, agent = lake("SFGFF"), knowing([0], 2, [1])
    assert kpi.knowledge(agent, env) == 1 / 3
    env.P[1][0] = [(1.0, 1, 0, False), (0.0, 0, 0, False)]
    assert kpi.knowledge(agent, env) == 1 / 2


def test_a_huge_table_is_not_read_for_a_logbook():
    env = lake("SG")
    env.P |= dict.fromkeys(range(2, 50_000), env.P[1])
    assert math.isnan(ACS2().explore(env, 1)[0]["knowledge"])
    assert kpi.knowledge(ACS2(), env) == 0


def test_transforms_apply_from_the_inside_out():
    env = TransformObservation(lake("SFG"), lambda state: state + 1, gym.spaces.Discrete(4))
    space = gym.spaces.Dict(a=gym.spaces.Discrete(7))
    env = TransformObservation(TimeLimit(env, 9), lambda state: {"a": 2 * state}, space)
    assert kpi.knowledge(knowing([2], 2, [4]), env) == 1 / 3


@pytest.mark.slow
@pytest.mark.parametrize("env", [gym.make("FrozenLake-v1", is_slippery=False), CliffWalkingEnv()])
def test_knowledge_grows_to_one(env):
    logbook = ACS2(epsilon=1, beta=0.5, seed=0).explore(env, 1500, every=10, max_steps=60)
    assert logbook[0]["knowledge"] < 0.9 < logbook[-1]["knowledge"] <= 1


def test_a_table_behind_noise_or_other_actions_is_not_trusted():
    np.random.seed(0)
    noisy = TransformObservation(CliffWalkingEnv(), lambda _: np.random.randint(48), None)
    for env in noisy, TransformAction(lake("SFG"), lambda action: 3 - action, None):
        assert math.isnan(kpi.knowledge(ACS2(seed=0), env))
    assert np.random.random() == np.random.RandomState(0).random()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        # The four middle cells look alike, and east or west leads to a fifth view or to the same.
        (Grid("......F"), "4 of env's 7 transitions"),
        # Three actions may slip east, or else stay.
        (FrozenLakeEnv(desc=["SG"]), r"6 of env's 6 .* action 1 has 2 outcomes .* \(0,\)"),
        (TransformObservation(lake("SFG"), lambda state: state // 2, None), "2 of env's 2"),
    ],
)
def test_ambiguous_perceptions_are_reported(env, message):
    with pytest.warns(UserWarning, match=f"cannot settle at 1: {message}"):
        logbook = ACS2(epsilon=1, seed=0).explore(env, 300, every=300)
    assert logbook[-1]["knowledge"] < 1


@pytest.mark.parametrize("name", ["Maze4", "Maze5", "Woods1", "Corridor", "RealMultiplexer"])
def test_the_usual_environments_are_not_ambiguous(name):
    assert kpi.knowledge(ACS2(), gym.make(f"deap_fs/{name}-v0")) == 0


@pytest.mark.slow
@pytest.mark.parametrize(("n_attributes", "is_solved"), [(4, False), (5, True)])
def test_decoded_taxi_is_known_but_solved_only_with_its_state_number(n_attributes, is_solved):
    taxi = TaxiEnv()
    env = TransformObservation(
        TimeLimit(taxi, 200),
        lambda state: [*taxi.decode(state), state][:n_attributes],
        MultiDiscrete([5, 5, 5, 4, 500][:n_attributes]),
    )
    agent = ACS2(beta=0.2, seed=1)
    assert agent.explore(env, 2000, every=2000)[-1]["knowledge"] > 0.9
    steps = agent.evaluate(env, 50, every=50)[-1]["steps"]
    assert steps < 15 if is_solved else steps > 150
