# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 3: EMNA, why it stalls, and the cures

# %%
import numpy as np
from deap import base, benchmarks, tools

import deap_fs

# %% [markdown]
# ### 1. The update
# This is the maximum-likelihood fit of a normal distribution with one σ for all dimensions.


# %%
def fit(best):
    mean = best.mean(axis=0)
    return mean, np.sqrt(((best - mean) ** 2).sum() / best.size)


strategy = deap_fs.EMNA([6.0, 6.0, 6.0], 1.0, mu=25, lambda_=100, seed=1)
population = strategy.generate(deap_fs.Vector)
for individual in population:
    individual.fitness.values = benchmarks.sphere(individual)
strategy.update(population)

mean, sigma = fit(np.array(tools.selBest(population, 25)))
assert np.allclose([*mean, sigma], [*strategy.centroid, strategy.sigma])
print(f"1. Sigma goes from 1 to {sigma:.2f}, as in deap_fs.EMNA")

# %% [markdown]
# ### 2. One generation on a slope
# Whatever the share, a tail is narrower than the whole distribution.


# %%
def tail(share):
    draws = np.sort(np.random.default_rng(0).standard_normal(1_000_000))
    kept = draws[-round(share * len(draws)) :]
    return kept.mean(), kept.std()


step, shrink = tail(0.25)
print(f"2. The best quarter has step {step:.2f} and shrink {shrink:.2f}")

# %% [markdown]
# ### 3. The whole journey
# The moves are step, step · shrink, step · shrink², and so on: a geometric series.


# %%
def reach(step, shrink):
    return step / (1 - shrink)


print(f"3. EMNA travels {reach(step, shrink):.2f} sigma")

# %% [markdown]
# ### 4. Measure from the old mean
# The mean square about the old mean is the variance plus the squared step. For the best half it is
# exactly 1, by symmetry, so σ stays as it is.


# %%
def growth(step, shrink):
    return np.hypot(step, shrink)


print(
    f"4. Sigma grows by {growth(step, shrink):.2f}, or {growth(*tail(0.5)):.2f} for the best half"
)

# %% [markdown]
# ### 5. A curved valley
# Only a full covariance can lie along a valley that crosses the axes. AMaLGaM keeps it moving.


# %%
def solver(centroid, sigma):
    return deap_fs.AMaLGaM(centroid, sigma, covariance="full", seed=0)


strategy, toolbox, best = solver([5.0] * 5, 0.5), base.Toolbox(), tools.HallOfFame(1)
toolbox.register("generate", strategy.generate, deap_fs.Vector)
toolbox.register("evaluate", benchmarks.rosenbrock)
toolbox.register("update", strategy.update)
deap_fs.eaGenerateUpdate(toolbox, 300, best, verbose=False)
print(f"5. Rosenbrock: f = {best[0].fitness.values[0]:.2g}")
