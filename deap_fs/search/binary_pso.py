"""Binary particle swarm optimisation (Kennedy and Eberhart 1997), for several objectives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_fs._checks import check_positive, check_probability
from deap_fs._individuals import Mask
from deap_fs._randomness import Stream, bulk_generator, stream
from deap_fs.operators import front_numbers, selBinaryTournament
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import register_proposer


class _Swarm:
    checkpoint_state = ("rng", "particles", "bests", "positions", "velocities")

    def __init__(self, search: "BinaryPSO", rng: Stream | None) -> None:
        self.space, self.rng, self.inertia = search.problem.space, rng, search.inertia
        self.acceleration, self.max_velocity = search.acceleration, search.max_velocity
        self.particles: list[Mask] = []
        self.bests: list[Mask] = []
        self.positions = self.velocities = np.empty(0)

    def start(self, n: int) -> list[Mask]:
        self.velocities, self.bests = np.zeros((n, self.space.n_features), np.float32), []
        return self._moved()

    def step(self, population: Sequence[Mask], n: int) -> list[Mask]:
        self.bests = [
            best if best.fitness.dominates(particle.fitness) else particle
            for best, particle in zip(self.bests or self.particles, self.particles)
        ]
        front = [mask for mask, rank in zip(population, front_numbers(population)) if rank == 0]
        leaders = selBinaryTournament(front, len(self.particles), rng=self.rng)
        positions, velocities = self.positions.astype(np.int8), self.inertia * self.velocities
        for guides in self.bests, leaders:
            velocities += self.acceleration * self._draws() * (np.array(guides) - positions)
        self.velocities = velocities.clip(-self.max_velocity, self.max_velocity)
        return self._moved()

    def _moved(self) -> list[Mask]:
        chances = (1 + np.tanh(self.velocities / 2)) / 2  # the sigmoid, without any overflow
        # The positions are not repaired, or a bit that repair always clears would feel no pull.
        self.positions = self._draws() < chances
        self.particles = list(map(Mask, self.positions))
        self.space.repair_all(self.particles, self.rng)
        return list(self.particles)

    def _draws(self) -> np.ndarray:
        return bulk_generator(stream(self.rng)).random(self.velocities.shape, np.float32)


class BinaryPSO(Search):
    """A baseline swarm, in which a bit is set with the sigmoid of its velocity as its chance.

    Each particle is pulled to its own best mask, which it keeps only while that dominates its
    position, and to a leader. The population is the archive, which NSGA-II's survival keeps. A
    leader is the less crowded of two members of its front.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    inertia : float, default 1
        The share of its velocity that a bit keeps. Below 1, settled bits drift back to fair ones.
    acceleration : float, default 2
        The strongest pull of each of the two guides.
    max_velocity : float, default 6
        At 6, a settled bit flips about once in 400 moves.

    References
    ----------
    Kennedy, J. and Eberhart, R. C. (1997). A discrete binary version of the particle swarm
    algorithm. IEEE International Conference on Systems, Man, and Cybernetics.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> problem = FeatureSelectionProblem(*load_wine(return_X_y=True))
    >>> BinaryPSO(problem, max_evals=1200, seed=0).run().subsets[0]
    ['x6']
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
        *,
        inertia: float = 1.0,
        acceleration: float = 2.0,
        max_velocity: float = 6.0,
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        self.inertia = check_probability("inertia", inertia)
        self.acceleration = check_positive("acceleration", acceleration)
        self.max_velocity = check_positive("max_velocity", max_velocity)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        register_proposer(toolbox, self.problem, _Swarm(self, rng))
