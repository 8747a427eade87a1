import math
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from deap import tools

from deap_fs.alcs import ACS2, BooleanMultiplexer, Collector, Corridor, kpi
from deap_fs.alcs import _collector as collector


def rule(condition, action, effect, q=1.0, num=1):
    return SimpleNamespace(condition=condition, action=action, effect=effect, q=q, num=num)


def agent_with(*rules):
    return SimpleNamespace(population=list(rules), theta_r=0.9)


def listing(*triples):
    return SimpleNamespace(transitions=lambda: iter(triples))


def test_sizes_worked_by_hand():
    agent = agent_with(rule("1#", 0, "##", 0.9, 5), rule("10", 0, "##", 0.899))
    assert (kpi.population_size(agent), kpi.population_size(agent, micro=True)) == (2, 6)
    assert (kpi.reliable_size(agent), kpi.generalization(agent)) == (1, 0.25)


@pytest.mark.parametrize("agent", [ACS2(), agent_with()])
def test_an_empty_population(agent):
    assert kpi.population_size(agent, micro=True) == kpi.reliable_size(agent) == 0
    assert kpi.knowledge(agent, Corridor()) == 0
    assert math.isnan(kpi.generalization(agent))
    assert math.isnan(kpi.mean_reward([]))


@pytest.mark.parametrize(
    ("rules", "share"),
    [
        ([rule("001####", 1, "######1")], 8 / 128),
        ([rule("001####", 1, "######1")] * 2 + [rule("0010###", 1, "######1")], 8 / 128),
        ([rule("#######", 0, "#######")], 32 / 128),
        ([rule("001####", 1, "######1", q=0.89)], 0),
        ([rule("001####", 0, "######1")], 0),
        ([rule("001####", 1, "0#####1")], 0),  # an effect may not name what stays
    ],
)
def test_knowledge_worked_by_hand(rules, share):
    assert kpi.knowledge(agent_with(*rules), BooleanMultiplexer()) == share


def test_knowledge_of_text_symbols_counts_each_transition_once():
    env = listing(("O.", "up", ".."), ("O.", "up", ".."), ("..", "down", "F."))
    assert kpi.knowledge(agent_with(rule("O#", "up", ".#")), env) == 0.5


@pytest.mark.parametrize("name", ["Maze4", "Corridor", "BooleanMultiplexer"])
def test_kpis_of_a_half_taught_agent_equal_brute_force(name):
    agent, env = ACS2(epsilon=1, do_ga=True, beta=0.2, seed=0), gym.make(f"deap_fs/{name}-v0")
    while not kpi.knowledge(agent, env) > 0.3:
        agent.explore(env, 3, every=3)
    rules = list(agent.population)
    known = [
        any(
            x.q >= 0.9
            and x.action == action
            and all(c in ("#", s) for c, s in zip(x.condition, before))
            and x.effect == tuple("#" if s == t else t for s, t in zip(before, after))
            for x in rules
        )
        for before, action, after in env.unwrapped.transitions()
    ]
    plain = agent_with(*rules)
    assert kpi.knowledge(agent, env) == kpi.knowledge(plain, env) == np.mean(known) < 1
    assert kpi.generalization(agent) == pytest.approx(kpi.generalization(plain))
    assert kpi.population_size(agent, micro=True) == sum(x.num for x in rules)
    assert kpi.reliable_size(agent) == sum(x.q >= 0.9 for x in rules)


@pytest.mark.parametrize(
    "env",
    [
        gym.make("Blackjack-v1"),
        SimpleNamespace(P=0.5),
        SimpleNamespace(P=np.eye(2), action_space=gym.spaces.Discrete(2)),
        gym.wrappers.FlattenObservation(Corridor()),
        gym.wrappers.TransformAction(Corridor(), lambda action: 1 - action, None),
        gym.wrappers.FrameStackObservation(Corridor(), 2),
        listing(),
    ],
)
def test_knowledge_is_unavailable(env):
    assert math.isnan(kpi.knowledge(agent_with(), env))


def test_knowledge_of_another_task_is_refused():
    with pytest.raises(ValueError, match="2 positions"):
        kpi.knowledge(agent_with(rule("1#", 0, "##")), Corridor())


def test_huge_knowledge_is_logged_only_on_request():
    env = gym.make("deap_fs/RealMultiplexer-v0", bins=40)
    assert math.isnan(ACS2().explore(env, 1)[0]["knowledge"])
    assert ACS2().explore(env, 1, kpis={"knowledge": kpi.knowledge})[0]["knowledge"] == 0


def test_rows_worked_by_hand_leave_out_the_time_of_collection(monkeypatch):
    clock, outcomes = [0.0], iter([(1, 0), (3, 10), (5, 20), (7, 60), (9, 10)])
    monkeypatch.setattr(collector, "time", SimpleNamespace(perf_counter=lambda: clock[0]))

    def play():
        clock[0] += 2
        return next(outcomes)

    def slow(agent, env):
        clock[0] += 100
        return env.size

    logbook = Collector(agent_with(), Corridor(), every=2, window=3, kpis={"mine": slow}).run(
        "exploit", play, 5
    )
    assert logbook.select("trial", "total_steps") == ([2, 4, 5], [4, 16, 25])
    assert logbook.select("steps", "reward") == ([2, 6, 9], [5, 30, 30])
    assert logbook.select("trial_time", "mine") == ([2] * 3, [20] * 3)
    assert "mine" in str(logbook)


def test_phases_share_a_logbook():
    agent, env = ACS2(seed=0), Corridor(4)
    logbook = agent.explore(env, 250)
    assert isinstance(logbook, tools.Logbook)
    assert len(logbook) == 84
    assert agent.exploit(env, 1, logbook=logbook) is logbook
    assert logbook.select("phase")[-2:] == ["explore", "exploit"]
    assert (logbook[-1]["trial"], logbook[-1]["optimal_steps"]) == (251, 2)
    assert agent.explore(env, 0) == []


def test_changed_rewards_hide_only_their_optimum():
    (row,) = ACS2().explore(gym.wrappers.ClipReward(Corridor(), 0, 1), 1)
    assert "optimal_reward" not in row
    assert (row["optimal_steps"], row["knowledge"]) == (10, 0)


def test_the_bar_stays_out_of_logs_unless_asked_for(capsys):
    ACS2().explore(Corridor(), 3)
    assert capsys.readouterr() == ("", "")
    ACS2().explore(Corridor(), 3, progress=True)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("every", 0), ("window", 0), ("logbook", []), ("max_steps", 0), ("n_trials", 1.5)],
        *[("kpis", [len]), ("kpis", {"mine": 1}), ("kpis", {"steps": len})],
    ],
)
def test_bad_options_are_named_before_any_trial(name, value):
    agent = ACS2()
    with pytest.raises(ValueError, match=name):
        agent.explore(Corridor(), **{"n_trials": 1, name: value})
    assert agent.time == 0
