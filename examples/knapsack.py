"""A knapsack of 100 items: NSGA-II trades the weight carried against the value left behind."""

import random

import numpy as np
from deap import base

import deap_fs
from deap_fs import indicators, operators

POP_SIZE = 100
MAX_EVALS = 20_000


class Knapsack:
    """Random items, and a sack that holds half of their weight. A load has a bit for each item."""

    def __init__(self, seed, n_items=100):
        self.weights, self.values = np.random.default_rng(seed).integers(10, 101, (2, n_items))
        self.capacity, self.total_value = self.weights.sum() // 2, self.values.sum()

    def costs(self, loads):
        """Return the weight of each load and the value that it leaves, both to be minimised."""
        weight = loads @ self.weights
        # A load that is too heavy is worth nothing. So any load that fits dominates it, and of two
        # such loads the lighter wins. That is Deb's rule for constraints.
        value = np.where(weight <= self.capacity, loads @ self.values, 0)
        return np.column_stack([weight, self.total_value - value]).astype(float)

    def true_front(self):
        """Return the costs of the best loads, by dynamic programming over the weight."""
        most_value = np.zeros(self.capacity + 1)
        for weight, value in zip(self.weights, self.values):
            most_value[weight:] = np.maximum(most_value[weight:], most_value[:-weight] + value)
        steps = np.flatnonzero(np.diff(most_value, prepend=-1))
        return np.column_stack([steps, self.total_value - most_value[steps]])

    def hypervolume_share(self, front):
        """Return the hypervolume of a front, over that of the true one."""
        worst = self.capacity, self.total_value
        best = indicators.hypervolume(self.true_front(), worst)
        return indicators.hypervolume(front, worst) / best

    def first_loads(self, seed):
        """Return random loads of all sizes, from empty to about full.

        With a fair coin for each item, all loads would start about full. The search would then
        spend its budget on creeping towards the light end of the front, and not get there.
        """
        draws = np.random.default_rng(seed).random((POP_SIZE, len(self.weights)))
        return draws < np.linspace(0, 0.5, POP_SIZE)[:, None]


def solve(knapsack, first_loads, seed, max_evals=MAX_EVALS):
    """Return the last population."""
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", deap_fs.vectorized(knapsack.costs))  # one call per generation
    toolbox.register("clone", deap_fs.Mask.copy)
    toolbox.register("mate", deap_fs.cxUniform)
    toolbox.register("mutate", deap_fs.mutFlipBit)
    toolbox.register("vary", operators.varTournament)
    toolbox.register("select", operators.selDistinctNSGA2)  # copies take no place on the front

    population, _ = deap_fs.eaMuPlusLambda(
        [deap_fs.Mask(load) for load in first_loads],  # a Mask minimises two objectives
        toolbox,
        mu=POP_SIZE,
        lambda_=POP_SIZE,
        cxpb=0.9,
        mutpb=1.0,
        ngen=None,
        verbose=False,
        max_evals=max_evals,
    )
    return population


def main():
    knapsack = Knapsack(seed=0)
    population = solve(knapsack, knapsack.first_loads(seed=1), seed=1)

    print(f"Some of the loads, for a capacity of {knapsack.capacity}:")
    for load in sorted(population, key=lambda load: load.fitness.values)[::11]:
        weight, value = knapsack.weights[load].sum(), knapsack.values[load].sum()
        print(f"{load.sum():4} items weigh {weight:4} and are worth {value:4}")
    print(f"The front has {knapsack.hypervolume_share(population):.1%} of the true hypervolume.")


if __name__ == "__main__":
    main()
