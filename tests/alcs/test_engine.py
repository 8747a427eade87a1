"""The compiled engine against a literal ACS2 on lists and sets, fed the same random numbers."""

from dataclasses import dataclass, field, replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_fs.alcs import ACS2


@dataclass(eq=False)
class Rule:
    condition: list
    action: int
    effect: list
    t_alp: int
    t_ga: int
    mark: dict = field(default_factory=dict)
    q: float = 0.5
    r: float = 0.0
    ir: float = 0.0
    aav: float = 0.0
    num: int = 1
    exp: int = 0

    @property
    def key(self):
        return tuple(self.condition), self.action, tuple(self.effect)

    @property
    def specificity(self):
        return len(self.condition) - self.condition.count("#")


class Literal:
    def __init__(self, agent, n_actions):
        self.set, self.n_actions, self.state = agent, n_actions, agent._own_seed
        self.rules, self.members, self.time = [], [], 0

    def uniform(self):
        bits = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return ((bits ^ bits >> 31) >> 11) / 2**53

    def pop(self, items):
        return items.pop(int(self.uniform() * len(items)))

    def matching(self, seen):
        return [x for x in self.rules if all(c in ("#", s) for c, s in zip(x.condition, seen))]

    def best(self, seen):
        rules = [x for x in self.matching(seen) if set(x.effect) != {"#"}]
        top = max((x.q * x.r for x in rules), default=0)
        return top, [x for x in rules if x.q * x.r == top]

    def choose(self, seen, exploring):
        best = [] if exploring and self.uniform() < self.set.epsilon else self.best(seen)[1]
        action = self.pop(best).action if best else int(self.uniform() * self.n_actions)
        self.members = [x for x in self.matching(seen) if x.action == action]
        return action

    def learn(self, before, action, after, reward, terminal, exploring):
        if exploring:
            self.time += 1
            self.anticipate(before, action, after)
        value = 0 if terminal else self.best(after)[0]
        for x in self.members:
            x.r += self.set.beta * (reward + self.set.gamma * value - x.r)
            x.ir += self.set.beta * (reward - x.ir)
        if exploring and self.set.do_ga and self.members:
            self.breed()

    def copy(self, x):
        fresh = {"mark": {}, "num": 1, "exp": 1, "t_alp": self.time, "t_ga": self.time}
        return replace(x, condition=list(x.condition), effect=list(x.effect), **fresh)

    def remove(self, x):
        self.rules.remove(x)
        self.members.remove(x)

    def known(self, new, pending=()):
        subsumers = [
            x
            for x in self.members
            if self.set.do_subsumption
            and not x.mark
            and x.exp > self.set.theta_exp
            and x.q > self.set.theta_r
            and x.effect == new.effect
            and x.specificity < new.specificity
            and all("#" in pair or pair[0] == pair[1] for pair in zip(x.condition, new.condition))
        ]
        if subsumers:
            least = min(x.specificity for x in subsumers)
            return self.pop([x for x in subsumers if x.specificity == least])
        return next((x for x in [*pending, *self.members] if x.key == new.key), None)

    def anticipate(self, before, action, after):
        beta, pending, covered = self.set.beta, [], False
        change = ["#" if old == new else new for old, new in zip(before, after)]

        def with_changes(x):
            x.condition = [c if e == "#" else s for c, e, s in zip(x.condition, change, before)]
            x.effect = list(change)
            return x

        def offer(new):
            new.q = max(new.q, 0.5)
            if found := self.known(new, pending):
                found.q += beta * (1 - found.q)
            else:
                pending.append(new)

        for x in list(self.members):
            x.exp += 1
            x.aav += max(beta, 1 / x.exp) * (self.time - x.t_alp - x.aav)
            x.t_alp = self.time
            if x.effect == change:
                covered = True
                lacking = [i for i in sorted(x.mark) if before[i] not in x.mark[i]]
                several = [i for i in sorted(x.mark) if len(x.mark[i]) > 1]
                if differences := [self.pop(lacking)] if lacking else several:
                    offer(self.specialised(self.copy(x), differences, before))
                else:
                    x.q += beta * (1 - x.q)
                continue
            x.q *= 1 - beta
            for i, symbol in enumerate(before):
                if x.condition[i] == "#":
                    x.mark.setdefault(i, set()).add(symbol)
            if x.q < self.set.theta_i:
                self.remove(x)
            if all(e in ("#", new) for e, new in zip(x.effect, change)):
                offer(with_changes(self.copy(x)))
        if not covered:
            offer(with_changes(Rule(["#"] * len(before), action, [], self.time, self.time)))
        self.rules += pending
        self.members += pending

    def specialised(self, child, differences, before):
        limit = self.set.u_max or np.inf
        still = [i for i, c in enumerate(child.condition) if c != "#" == child.effect[i]]
        crowded = len(still) >= limit
        while len(still) >= limit:
            child.condition[self.pop(still)] = "#"
        while len(still) + len(differences) > limit:
            if crowded and still and self.uniform() < 0.5:
                child.condition[self.pop(still)] = "#"
            else:
                self.pop(differences)
        for i in differences:
            child.condition[i] = before[i]
        return child

    def breed(self):
        waits = [self.time - x.t_ga for x in self.members for _ in range(x.num)]
        if sum(waits) / len(waits) <= self.set.theta_ga:
            return
        for x in self.members:
            x.t_ga = self.time
        wheel = np.cumsum([x.q**3 * x.num for x in self.members])
        spins = [wheel.searchsorted(self.uniform() * wheel[-1], "right") for _ in range(2)]
        one, two = children = [self.copy(self.members[spin]) for spin in spins]
        for x in children:
            x.condition = [
                "#" if c == "#" or self.uniform() < self.set.mu else c for c in x.condition
            ]
        if one.effect == two.effect and self.uniform() < self.set.chi:
            cuts = list(range(len(one.condition) + 1))
            part = slice(*sorted([self.pop(cuts), self.pop(cuts)]))
            one.condition[part], two.condition[part] = two.condition[part], one.condition[part]
            one.q = two.q = (one.q + two.q) / 2
            one.r = two.r = (one.r + two.r) / 2
        one.q, two.q = one.q / 2, two.q / 2
        children = [x for x in children[: 1 + (one.key != two.key)] if x.specificity]
        while sum(x.num for x in self.members) + len(children) > self.set.theta_as:
            self.delete()
        for child in children:
            if found := self.known(child):
                found.num += not found.mark
            else:
                self.rules.append(child)
                self.members.append(child)

    def delete(self):
        admitted = []
        while not admitted:
            admitted = [x for x in self.members for _ in range(x.num) if self.uniform() < 1 / 3]
        victim = admitted[0]
        for x in admitted[1:]:
            gap = victim.q - x.q
            staler = (bool(x.mark), x.aav) > (bool(victim.mark), victim.aav)
            if gap > 0.1 or (abs(gap) <= 0.1 and staler):
                victim = x
        victim.num -= 1
        if not victim.num:
            self.remove(victim)


class Shadowed(gym.Wrapper):
    """Shows the literal agent all that the real one sees, and holds it to the same actions."""

    exploring = True

    def __init__(self, env, agent):
        super().__init__(env)
        self.literal = Literal(agent, env.action_space.n)

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.seen = np.ravel(observation).tolist()
        return observation, info

    def step(self, action):
        assert action == self.literal.choose(self.seen, self.exploring)
        result = observation, reward, terminal, *_ = self.env.step(action)
        before, self.seen = self.seen, np.ravel(observation).tolist()
        self.literal.learn(before, action, self.seen, reward, terminal, self.exploring)
        return result


def assert_same_run(env, n_trials, **options):
    agent = ACS2(**options)
    env = Shadowed(env, agent)
    for env.exploring in (True, False, True):
        count = n_trials // 2 if env.exploring else n_trials // 10
        (agent.explore if env.exploring else agent.exploit)(env, count, every=n_trials)
    assert agent.time == env.literal.time
    assert [rule[:3] for rule in agent.population] == [x.key for x in env.literal.rules]
    assert len({x.key for x in env.literal.rules}) == len(env.literal.rules)
    for rule, x in zip(agent.population, env.literal.rules):
        assert {i: symbols for i, symbols in enumerate(rule.mark) if symbols} == x.mark
        assert rule[4:] == pytest.approx([getattr(x, name) for name in rule._fields[4:]])


@pytest.mark.parametrize(
    ("name", "arguments", "n_trials", "options"),
    [
        ("deap_fs/Corridor-v0", {"size": 90}, 20, {}),
        ("deap_fs/Maze4-v0", {}, 50, {"epsilon": 1, "beta": 0.2, "theta_exp": 3}),
        ("deap_fs/Woods1-v0", {}, 80, {"do_ga": True, "beta": 0.2, "theta_exp": 3, "u_max": 2}),
        ("deap_fs/BooleanMultiplexer-v0", {}, 1500, {"do_ga": True, "theta_ga": 10}),
        ("deap_fs/BooleanMultiplexer-v0", {"size": 20}, 150, {"beta": 0.3}),
        ("deap_fs/RealMultiplexer-v0", {"bins": 30}, 400, {"do_subsumption": False}),
        ("FrozenLake-v1", {}, 200, {"do_ga": True}),
    ],
)
def test_every_action_and_field_agrees(name, arguments, n_trials, options):
    assert_same_run(gym.make(name, **arguments), n_trials, seed=1, **options)


@settings(max_examples=20)
@given(
    st.fixed_dictionaries(
        {
            "seed": st.integers(0, 99),
            "epsilon": st.sampled_from([0.2, 1]),
            "beta": st.sampled_from([0.15, 0.45]),
            "do_ga": st.booleans(),
            "do_subsumption": st.booleans(),
            "u_max": st.none() | st.integers(1, 4),
            "theta_exp": st.integers(0, 5),
            "theta_r": st.sampled_from([0.45, 0.9]),
            "theta_ga": st.integers(0, 10),
            "theta_as": st.integers(2, 12),
        }
    )
)
def test_any_settings_agree(options):
    assert_same_run(gym.make("deap_fs/BooleanMultiplexer-v0"), 200, **options)
