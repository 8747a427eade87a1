"""The ACS2 agent: its settings, and its trials on a Gymnasium environment."""

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from deap import tools

from deap_fs._checks import check_integer, check_positive, check_probability
from deap_fs.alcs._classifiers import Population
from deap_fs.alcs._collector import Collector, Kpis
from deap_fs.alcs._engine import stepping
from deap_fs.alcs._engine.memory import ANY, RATES, SWITCHES, Memory, new_memory, repack
from deap_fs.alcs._spaces import Interface, flatten
from deap_fs.alcs._wrappers import generators_restored, layers

# The cap on a trial where the environment has none, as a policy may walk in circles for ever.
FALLBACK_MAX_STEPS = 10_000
# Many environments hand their seed to a generator that takes only a signed 32-bit integer.
_ENV_SEEDS = 2**31
_MODES = {"explore": stepping.EXPLORE, "exploit": stepping.EXPLOIT, "evaluate": stepping.FROZEN}


@dataclass(kw_only=True, eq=False)
class ACS2:
    """The anticipatory learning classifier system ACS2.

    It learns rules, called classifiers, that predict how an action changes the perception and what
    reward follows. Settings may be changed between two runs, for instance to lower ``epsilon``.

    Parameters
    ----------
    epsilon : float, default 0.5
        The probability of a random action while exploring. With 1 the model is learned soonest.
    do_ga : bool, default False
        Whether genetic generalisation runs.
    do_subsumption : bool, default True
        Whether a reliable, more general classifier takes the place of a new one.
    beta, gamma : float, default 0.05 and 0.95
        The learning rate and the discount factor.
    theta_i, theta_r : float, default 0.1 and 0.9
        The quality below which a classifier is removed, and the quality from which it is reliable.
    theta_exp : int, default 20
        The experience above which a classifier may subsume others.
    u_max : int, optional
        The most positions that a specialised child may specify without predicting their change.
    theta_ga : int, default 100
        The mean number of explore steps between two runs of the genetic algorithm in an action set.
    theta_as : int, default 20
        The most micro-classifiers in an action set after the genetic algorithm has run in it.
    mu, chi : float, default 0.3 and 0.8
        The mutation and crossover rates.
    seed : int or numpy.random.Generator, optional
        The seed of the agent's choices and of the environment's. By default it is drawn from
        ``numpy.random``.

    Attributes
    ----------
    time : int
        Explore steps over the agent's lifetime.

    References
    ----------
    M. V. Butz and W. Stolzmann (2002). An algorithmic description of ACS2. Advances in Learning
    Classifier Systems (IWLCS 2001).

    Examples
    --------
    >>> import gymnasium as gym
    >>> env = gym.make("deap_fs/Corridor-v0")
    >>> agent = ACS2(epsilon=1, seed=0)
    >>> logbook = agent.explore(env, 300)
    >>> logbook[-1]["knowledge"], logbook[-1]["reliable"]
    (1.0, 38)
    """

    epsilon: float = 0.5
    do_ga: bool = False
    do_subsumption: bool = True
    beta: float = 0.05
    gamma: float = 0.95
    theta_i: float = 0.1
    theta_r: float = 0.9
    theta_exp: int = 20
    u_max: int | None = None
    theta_ga: int = 100
    theta_as: int = 20
    mu: float = 0.3
    chi: float = 0.8
    seed: int | np.random.Generator | None = None

    def __post_init__(self) -> None:
        self._settings()
        seed = self.seed
        if not isinstance(seed, np.random.Generator):
            seed = np.random.randint(2**31) if seed is None else check_integer("seed", seed, 0)
        self._own_seed, self._env_seed = (
            np.random.default_rng(seed).integers(2**63, size=2).tolist()
        )
        self._env_rng: np.random.Generator | None = None
        self._population: Population | None = Population()
        self._n_trials = self._n_steps = 0
        # Both are built on first use, from the spaces of the environment.
        self._interface: Interface = None  # type: ignore[assignment]
        self._memory: Memory = None  # type: ignore[assignment]

    @property
    def population(self) -> Population:
        """A snapshot of the classifiers, which prints as a table."""
        if self._population is None:
            self._population = Population(self._memory, self._interface)
        return self._population

    @property
    def time(self) -> int:
        return 0 if self._memory is None else int(self._memory.core["time"][0])

    def explore(
        self,
        env: gym.Env,
        n_trials: int,
        *,
        every: int | None = None,
        kpis: Kpis | None = None,
        window: int = 100,
        logbook: tools.Logbook | None = None,
        progress: bool | None = None,
        max_steps: int | None = None,
    ) -> tools.Logbook:
        """Learn the environment's transitions and rewards.

        Parameters
        ----------
        env : gymnasium.Env
            An environment with discrete observations and actions.
        n_trials : int
            The number of episodes to run.
        every, kpis, window, logbook, progress
            What to log and show, as for :class:`Collector`.
        max_steps : int, optional
            End a trial after this many steps. The default is the environment's cap, or else 10,000.

        Returns
        -------
        deap.tools.Logbook
            A row of KPIs for every few trials.
        """
        options = {"every": every, "kpis": kpis, "window": window, "logbook": logbook}
        return self._run("explore", env, n_trials, max_steps, progress=progress, **options)

    def exploit(
        self, env: gym.Env, n_trials: int, *, max_steps: int | None = None, **options: Any
    ) -> tools.Logbook:
        """Take the best actions, and learn only their rewards.

        Parameters
        ----------
        env, n_trials, max_steps, **options
            As for :meth:`explore`.

        Returns
        -------
        deap.tools.Logbook
            A row of KPIs for every few trials.
        """
        return self._run("exploit", env, n_trials, max_steps, **options)

    def evaluate(
        self, env: gym.Env, n_trials: int, *, max_steps: int | None = None, **options: Any
    ) -> tools.Logbook:
        """Take the best actions, and learn nothing.

        The agent and the environment's generators are left unchanged, so a second call gives the
        same trials.

        Parameters
        ----------
        env, n_trials, max_steps, **options
            As for :meth:`explore`.

        Returns
        -------
        deap.tools.Logbook
            A row of KPIs for every few trials.
        """
        frozen = copy.deepcopy(self)
        frozen._env_rng, frozen._env_seed = None, self._env_seed + self._n_trials + 1
        with generators_restored(env):
            return frozen._run("evaluate", env, n_trials, max_steps, **options)

    def act(self, observation: Any) -> Any:
        """Return the best action for an observation, and learn nothing.

        Between equally good actions, and where no rule predicts a change, the choice is arbitrary.
        It stays the same until the agent learns again.

        Parameters
        ----------
        observation : object
            An observation of the environment that the agent has explored.

        Returns
        -------
        int or numpy.ndarray
            An action to pass to ``env.step``.

        Examples
        --------
        >>> from deap_fs.alcs import Corridor
        >>> agent = ACS2(seed=0)
        >>> logbook = agent.explore(Corridor(size=5), 100)
        >>> [agent.act(cell) for cell in range(4)]
        [1, 1, 1, 1]
        """
        return copy.copy(self._learned_interface().actions[self._best(observation)[0]])

    def _learned_interface(self) -> Interface:
        if self._interface is None:
            raise ValueError("This agent has no policy yet. Call explore(env, n_trials) first.")
        return self._interface

    def _best(self, observation: Any) -> tuple[int, float]:
        """Return the number of the best action, and its ``q * r``, which is NaN without a rule."""
        # These are all that a frozen step writes to, so with copies the agent stays as it is.
        written = ("core", "sensors", "members", "scratch")
        memory = self._memory._replace(**{at: getattr(self._memory, at).copy() for at in written})
        memory.core["mode"] = stepping.FROZEN
        memory.sensors["reading"] = self._interface.read(observation)
        with_ga = bool(self.do_ga) or None  # This form of the step is compiled already.
        step = stepping.compiled_step(with_ga)
        action = step(memory, stepping.NO_ACTION, 0.0, False, False, with_ga)
        members = memory.members[: memory.core["n_members"][0]]
        rules = memory.rules[members[(memory.genes["effect"][members] != ANY).any(axis=1)]]
        return action, max(rules["q"] * rules["r"], default=math.nan)

    def _settings(self) -> dict[str, float]:
        """Check the settings, and return them as the engine's numbers."""
        settings = {name: check_probability(name, getattr(self, name)) for name in RATES}
        check_positive("beta", self.beta)
        if self.theta_i >= self.theta_r:
            raise ValueError(
                f"theta_i must be below theta_r, got {self.theta_i} and {self.theta_r}."
            )
        for name, minimum in (("theta_exp", 0), ("theta_ga", 0), ("theta_as", 2)):
            settings[name] = check_integer(name, getattr(self, name), minimum)
        settings["u_max"] = 2**31 if self.u_max is None else check_integer("u_max", self.u_max)
        for name in SWITCHES:
            settings[name] = getattr(self, name)
            if settings[name] not in (True, False):
                raise ValueError(f"{name} must be True or False, got {settings[name]!r}.")
        return settings

    def _attach(self, env: gym.Env) -> None:
        if not isinstance(env, gym.Env):
            raise ValueError(f"env must be an environment, as gymnasium.make gives, got {env!r}.")
        if self._interface is None:
            interface = Interface(env)
            low, count = np.array([(values.start, len(values)) for values in interface.ranges]).T
            self._memory = new_memory(low, count, len(interface.actions), self._own_seed)
            self._interface = interface
        self._interface.check_same(env)
        # joblib hands large arrays to its workers read-only.
        self._memory = Memory(*(at if at.flags.writeable else np.array(at) for at in self._memory))

    def _run(
        self, phase: str, env: gym.Env, n_trials: int, max_steps: int | None, **options: Any
    ) -> tools.Logbook:
        settings = {**self._settings(), "mode": _MODES[phase]}
        collector = Collector(self, env, **options)
        collector.n_trials, collector.n_steps = self._n_trials, self._n_steps
        self._attach(env)
        cap = _step_cap(env) if max_steps is None else check_integer("max_steps", max_steps)
        for name, value in settings.items():
            self._memory.core[name] = value
        stepping.compiled_step(bool(self.do_ga) or None)  # now, so that loading is not trial time
        return collector.run(phase, partial(self._trial, env, env.unwrapped, cap), n_trials)

    def _trial(self, env: gym.Env, inner: gym.Env, max_steps: float) -> tuple[int, float]:
        """Play one trial, and return its steps and its total reward.

        The environment draws from a generator that the agent owns for as long as the trial lasts.
        Whatever else uses the environment between trials, such as a KPI, then cannot alter the run.
        """
        self._population = None
        original = inner.np_random
        try:
            if self._env_rng is None:
                observation, _ = env.reset(seed=self._env_seed % _ENV_SEEDS)
                self._env_rng = inner.np_random
            else:
                inner.np_random = self._env_rng
                observation, _ = env.reset()
            steps, total = self._play(env, observation, max_steps)
        finally:
            inner.np_random = original
        self._n_trials += 1
        self._n_steps += steps
        return steps, total

    def _play(self, env: gym.Env, observation: Any, max_steps: float) -> tuple[int, float]:
        memory, with_ga = self._memory, bool(self.do_ga) or None
        step, act = stepping.compiled_step(with_ga), env.step
        readings, actions = memory.sensors["reading"], self._interface.actions
        nested, space = self._interface.nested, self._interface.observation_space
        action, reward, terminal, last = stepping.NO_ACTION, 0.0, False, False
        steps, total = 0, 0.0
        while True:
            readings[:] = flatten(space, observation) if nested else observation
            while (chosen := step(memory, action, reward, terminal, last, with_ga)) < 0:
                if chosen == stepping.BAD_READING:
                    raise ValueError(f"env gave the observation {observation}, outside {space}.")
                if chosen == stepping.BAD_REWARD:
                    raise ValueError(f"env gave the reward {reward}; rewards must be finite.")
                memory = self._memory = repack(memory)
            if last:
                return steps, total
            action = chosen
            observation, payoff, terminated, truncated, _ = act(actions[action])
            steps += 1
            reward, terminal = float(payoff), bool(terminated)
            last = terminal or bool(truncated) or steps == max_steps
            total += reward


def _step_cap(env: gym.Env) -> float:
    registered = env.spec.max_episode_steps if env.spec else None
    if not registered and any(isinstance(each, gym.wrappers.TimeLimit) for each in layers(env)):
        return math.inf  # The wrapper ends each trial.
    own = getattr(env.unwrapped, "max_steps", None)
    return check_integer("max_steps", registered or own or FALLBACK_MAX_STEPS)
