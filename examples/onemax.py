"""OneMax: a genetic algorithm looks for the string of 100 bits that has the most ones."""

import random

from deap import base, creator, tools

import deap_fs

N_BITS = 100
POP_SIZE = 100
MAX_EVALS = 5000

# A Mask stands in for a list of bits. It is one integer inside, so it is cheap to clone and cross.
creator.create("MostOnes", base.Fitness, weights=(1.0,))
creator.create("BitString", deap_fs.Mask, fitness=creator.MostOnes)

toolbox = base.Toolbox()
toolbox.register("evaluate", lambda bits: (bits.sum(),))
toolbox.register("mate", deap_fs.cxUniform)
toolbox.register("mutate", deap_fs.mutFlipBit)  # flips one bit, on average
toolbox.register("select", tools.selTournament, tournsize=3)  # DEAP's operators mix with ours


def solve(seed, max_evals=MAX_EVALS, **options):
    """Return the best string. The options are those of the loop."""
    random.seed(seed)
    population = [creator.BitString(random.choices((0, 1), k=N_BITS)) for _ in range(POP_SIZE)]
    best = tools.HallOfFame(1)
    deap_fs.eaMuPlusLambda(
        population,
        toolbox,
        mu=POP_SIZE,
        lambda_=POP_SIZE,
        cxpb=0.6,
        mutpb=0.4,
        ngen=None,
        halloffame=best,
        verbose=False,
        max_evals=max_evals,
        **options,
    )
    return best[0]


def report_until_solved(state):
    """Print the progress after each generation. A true result ends the run."""
    ones = state.halloffame[0].sum()
    print(f"{state.n_evals:5} evaluations: {ones} ones of {N_BITS}")
    return ones == N_BITS


if __name__ == "__main__":
    solve(seed=0, callback=report_until_solved)
