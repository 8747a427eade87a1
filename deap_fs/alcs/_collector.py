"""Timing trials, and writing their KPIs into a DEAP logbook."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from deap import tools

from deap_fs._checks import check_integer
from deap_fs._runtime.progress import progress_bar
from deap_fs.alcs import kpi
from deap_fs.alcs._toy_text import table_size
from deap_fs.alcs._wrappers import env_attribute

# More rows give finer curves, and cost more time in measuring the KPIs.
DEFAULT_ROWS = 100
# Counting more transitions than this for every row would take longer than the learning.
MAX_LOGGED_TRANSITIONS = 100_000

Kpis = Mapping[str, Callable[[Any, Any], Any]]

_AGENT_KPIS: Kpis = {
    "population": lambda agent, env: kpi.population_size(agent),
    "numerosity": lambda agent, env: kpi.population_size(agent, micro=True),
    "reliable": lambda agent, env: kpi.reliable_size(agent),
    "generalization": lambda agent, env: kpi.generalization(agent),
    "knowledge": kpi.knowledge,
}
_TRIAL_FIELDS = ("trial", "phase", "total_steps", "steps", "reward", "trial_time")
_OPTIMA = ("optimal_steps", "optimal_reward")


class Collector:
    """Run the trials of any agent, and log its KPIs every few trials.

    Parameters
    ----------
    agent : kpi.Agent
        The agent to measure.
    env : gymnasium.Env
        The environment in which it acts.
    every : int, optional
        The number of trials for each row of the logbook. By default a run has at most 100 rows.
        The last trial always ends a row.
    kpis : dict, optional
        Further fields to log, as ``{name: function(agent, env)}``.
    window : int
        ``reward`` is the mean of this many latest trials of a run.
    logbook : deap.tools.Logbook, optional
        A logbook to append to.
    progress : bool, optional
        Whether to show a progress bar. By default it shows on a terminal or in a notebook.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from deap_fs.alcs import Corridor
    >>> collector = Collector(SimpleNamespace(population=[], theta_r=0.9), Corridor(), every=2)
    >>> collector.run("explore", lambda: (7, 1000), n_trials=5).select("trial", "total_steps")
    ([2, 4, 5], [14, 28, 35])
    """

    def __init__(
        self,
        agent: kpi.Agent,
        env: Any,
        *,
        every: int | None = None,
        kpis: Kpis | None = None,
        window: int = 100,
        logbook: tools.Logbook | None = None,
        progress: bool | None = None,
    ) -> None:
        self.agent, self.env, self.progress = agent, env, progress
        self.every = None if every is None else check_integer("every", every)
        self.window = check_integer("window", window)
        self.kpis = dict(_AGENT_KPIS)
        if env_attribute(env, "n_transitions", table_size(env)) > MAX_LOGGED_TRANSITIONS:
            self.kpis["knowledge"] = lambda agent, env: math.nan
        self.kpis.update(_checked({} if kpis is None else kpis))
        if not isinstance(logbook, tools.Logbook | None):
            raise ValueError(f"logbook must be a deap.tools.Logbook, got {type(logbook).__name__}.")
        self.logbook = tools.Logbook() if logbook is None else logbook
        known = self.logbook.header or ()
        self.logbook.header = list(dict.fromkeys([*known, *_TRIAL_FIELDS, *self.kpis]))
        self.n_trials = self.n_steps = 0

    def run(
        self, phase: str, play: Callable[[], tuple[int, float]], n_trials: int
    ) -> tools.Logbook:
        """Run trials, and log their KPIs.

        Parameters
        ----------
        phase : str
            The value of the ``phase`` field in these rows, such as ``"explore"``.
        play : callable
            A function without arguments that plays one trial and returns its steps and its reward.
        n_trials : int
            The number of times to call ``play``.

        Returns
        -------
        deap.tools.Logbook
            The collector's logbook, with the new rows appended.
        """
        n_trials = check_integer("n_trials", n_trials, minimum=0)
        every = self.every or max(1, math.ceil(n_trials / DEFAULT_ROWS))
        trials: list[kpi.Trial] = []
        with progress_bar(n_trials, "trial", self.progress) as bar:
            for done in range(0, n_trials, every):
                count = min(every, n_trials - done)
                del trials[: -self.window]
                for _ in range(count):
                    start = time.perf_counter()
                    steps, reward = play()
                    trials.append(kpi.Trial(steps, reward, time.perf_counter() - start))
                    self.n_steps += steps
                    bar.update()
                self.n_trials += count
                self._record(phase, trials, count)
        return self.logbook

    def _record(self, phase: str, trials: list[kpi.Trial], count: int) -> None:
        optima = {name: env_attribute(self.env, name) for name in _OPTIMA}
        self.logbook.record(
            trial=self.n_trials,
            phase=phase,
            total_steps=self.n_steps,
            steps=kpi.steps_to_goal(trials, count),
            reward=kpi.mean_reward(trials, self.window),
            trial_time=kpi.trial_time(trials, count),
            **{name: measure(self.agent, self.env) for name, measure in self.kpis.items()},
            **{name: value for name, value in optima.items() if value is not None},
        )


def _checked(kpis: Kpis) -> Kpis:
    if not isinstance(kpis, Mapping) or not all(
        isinstance(name, str) and callable(measure) for name, measure in kpis.items()
    ):
        raise ValueError(f"kpis must be a dict of {{name: function(agent, env)}}, got {kpis!r}.")
    if taken := sorted(kpis.keys() & {*_TRIAL_FIELDS, *_OPTIMA}):
        raise ValueError(f"kpis has the name {taken[0]!r}, which the logbook uses. Rename it.")
    return kpis
