import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from deap_fs.alcs import BinnedObservation, BooleanMultiplexer, Corridor, Grid, RealMultiplexer


def make(name, **arguments):
    return gym.make(f"deap_fs/{name}-v0", **arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, {}) for name in ("Corridor", "Maze4", "Maze5", "Woods1", "BooleanMultiplexer")],
        *[("RealMultiplexer", {}), ("RealMultiplexer", {"bins": None}), ("Grid", {"text": "..F"})],
    ],
)
def test_gymnasium_accepts_it(name, arguments):
    env = make(name, render_mode="ansi", **arguments)
    check_env(env.unwrapped)
    env.reset()
    assert isinstance(env.render(), str)


@pytest.mark.parametrize(
    ("name", "n_starts", "n_transitions", "optimum", "goal"),
    [
        ("Corridor", 19, 37, 10, [19]),
        ("Maze4", 26, 115, 91 / 26, [1, 1, 1, 1, 0, 0, 0, 1]),
        ("Maze5", 36, 146, 166 / 36, [1, 1, 1, 1, 0, 1, 0, 1]),
        ("Woods1", 16, 101, 27 / 16, [0, 0, 0, 0, 1, 1, 1, 0]),
    ],
)
def test_walks_do_what_they_list(name, n_starts, n_transitions, optimum, goal):
    env, starts, moves = make(name).unwrapped, set(), set()
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=4000).tolist():
        before = tuple(np.ravel(env.reset()[0]))
        after, reward, terminal, *_ = env.step(action)
        assert reward == 1000 * terminal == 1000 * (np.ravel(after).tolist() == goal)
        starts.add(before)
        moves.add((before, action, tuple(np.ravel(after))))
    assert set(env.transitions()) == {move for move in moves if move[0] != move[2]}
    assert (len(starts), len(env.transitions())) == (n_starts, n_transitions)
    assert env.optimal_steps == optimum


@pytest.mark.parametrize(
    ("env", "cap"),
    [
        (Corridor(), 200),
        (make("Corridor"), 200),
        (make("Corridor", max_episode_steps=300), 300),
        (Grid(".F"), 50),
        (make("Grid", text=".F"), 50),
    ],
)
def test_the_cap_truncates(env, cap):
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(cap)] == [(False, False)] * (cap - 1) + [(False, True)]


def test_a_small_map_by_hand():
    env = Grid("\r\n  OF\r\n  .O\r\n")
    observation, _ = env.reset()
    assert (observation.tolist(), env.render()) == ([1, 2, 1, 1, 1, 1, 1, 1], "OF\nAO")
    assert env.step(1)[1:3] == (1000, True)
    assert Grid("F....").optimal_steps == 2.5
    assert Grid("F....", wrap=True).optimal_steps == Grid("F....F").optimal_steps == 1.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("..F\n..", "line 2: '..' has 2 cells"),
        ("\n..F\n...\n.x.", "line 4: 'x'"),
        ("..F\n\n...", "line 2"),
        ("F.\nOO\nO.", "line 3: the free cell in column 2"),
        ("..\n..", "lines 1 to 2 hold no goal"),
        ("OF", "no free cell"),
        (" ", "text must be"),
        (["..F"], "text must be"),
    ],
)
def test_a_malformed_map_names_the_line(text, message):
    with pytest.raises(ValueError, match=message):
        Grid(text)


@given(st.sampled_from([(1, 3), (2, 6), (3, 11), (4, 20)]), st.integers(0, 999), st.integers(0, 1))
def test_the_answer_is_the_addressed_bit(shape, seed, action):
    k, size = shape
    env = BooleanMultiplexer(size)
    *bits, flag = env.reset(seed=seed)[0].tolist()
    right = action == bits[k + int("".join(map(str, bits[:k])), 2)]
    after, *rest = env.step(action)
    assert (flag, after.tolist(), rest) == (0, [*bits, right], [1000 * right, True, False, {}])


@pytest.mark.parametrize(
    ("env", "count"),
    [
        (BooleanMultiplexer(6), 128),
        (BooleanMultiplexer(11), 4096),
        (RealMultiplexer(), 2000),
        (RealMultiplexer(threshold=0.3), 2000),
    ],
)
def test_multiplexers_do_what_they_list(env, count):
    listed = set(env.transitions())
    assert len(listed) == env.n_transitions == count
    for seed in range(200):
        before = tuple(env.reset(seed=seed)[0])
        assert (before, seed % 2, tuple(env.step(seed % 2)[0])) in listed


@pytest.mark.parametrize("arguments", [{"bins": 5}, {"bins": None}, {"size": 11}])
def test_ambiguous_or_countless_transitions_are_not_listed(arguments):
    assert RealMultiplexer(**arguments).transitions() is None


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Corridor(1), "size"),
        (lambda: Corridor(render_mode="human"), "render_mode"),
        (lambda: Corridor().step(-1), "action"),
        (lambda: Corridor().step(0.5), "action"),
        (lambda: BooleanMultiplexer(7), "size"),
        (lambda: RealMultiplexer(bins=1), "bins"),
        (lambda: BinnedObservation(Corridor()), "Box"),
        (lambda: BinnedObservation(gym.make("CartPole-v1")), r"\[1, 3\] have no finite range"),
        (lambda: BinnedObservation(gym.make("MountainCar-v0"), 2.5), "bins"),
        (lambda: BinnedObservation(gym.make("MountainCar-v0"), [2, 2, 2]), "bins"),
        (lambda: BinnedObservation(gym.make("MountainCar-v0")).observation([0, np.nan]), "NaN"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_bins_by_hand():
    env = BinnedObservation(gym.make("CartPole-v1"), [2, 4, 4, 4], low=-1, high=1)
    assert env.observation([0, -0.51, 1, -np.inf]).tolist() == [1, 0, 3, 0]


@given(st.integers(0, 999))
def test_the_wrapper_bins_as_the_multiplexer_does(seed):
    wrapped = BinnedObservation(RealMultiplexer(bins=None), [10, 10, 10, 2])
    assert wrapped.reset(seed=seed)[0].tolist() == RealMultiplexer().reset(seed=seed)[0].tolist()
