"""PBIL on OneMax: it learns, for each of 50 bits, how likely a good string is to have a one."""

from deap import base, creator, tools

import deap_fs

N_BITS = 50
LAMBDA = 20
MAX_EVALS = 1000

creator.create("Ones", base.Fitness, weights=(1.0,))
creator.create("Sample", list, fitness=creator.Ones)


def solve(seed, max_evals=MAX_EVALS):
    """Return the best string, and the strategy with what it has learnt."""
    strategy = deap_fs.PBIL(N_BITS, mu=1, lambda_=LAMBDA, seed=seed)  # or UMDA, with a larger mu

    toolbox = base.Toolbox()
    toolbox.register("generate", strategy.generate, creator.Sample)
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("update", strategy.update)

    best = tools.HallOfFame(1)
    deap_fs.eaGenerateUpdate(
        toolbox, ngen=None, halloffame=best, verbose=False, max_evals=max_evals
    )
    return best[0], strategy


def main():
    best, strategy = solve(seed=0)
    print(f"The best string has {sum(best)} ones of {N_BITS}. The probability of a one, by bit:")
    print(strategy.probabilities.round(2))


if __name__ == "__main__":
    main()
