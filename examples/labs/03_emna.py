# %% [markdown]
# # EMNA, why it stalls, and the cures
#
# **Aim.** Write EMNA's update, predict how far it can travel down a slope, and repair it.
#
# EMNA draws λ points from a normal distribution, keeps the best μ, and fits the next
# distribution to those. Each exercise has a function to complete and a check below it.

# %%
import matplotlib.pyplot as plt
import numpy as np
from deap import base, benchmarks, tools

import deap_fs
from deap_fs import plots


def run(strategy, objective, ngen):
    """Return the best value found, and the reason why the run ended."""
    toolbox, best = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("generate", strategy.generate, deap_fs.Vector)
    toolbox.register("evaluate", objective)
    toolbox.register("update", strategy.update)
    _, logbook = deap_fs.eaGenerateUpdate(toolbox, ngen, best, verbose=False)
    return best[0].fitness.values[0], logbook.stop_reason


def check(name, answer, is_right):
    passed = answer is not None and is_right(answer)
    print(f"{name}: {'right' if passed else 'not yet'}")


# %% [markdown]
# ## The stall
#
# The sphere has one minimum, at the origin, and nothing to get stuck in. Start two runs from the
# same point, with different σ. The ellipses lie two standard deviations from each centroid.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, sigma in zip(axes, (4.0, 1.0)):
    strategy = deap_fs.EMNA([6.0, 6.0], sigma, mu=25, lambda_=100, seed=0)
    ax.plot(0, 0, "r*")
    plots.strategy_samples(strategy, benchmarks.sphere, ngen=8, ax=ax).set_title(f"σ = {sigma}")
    value, reason = run(strategy, benchmarks.sphere, 300)
    print(f"sigma = {sigma}: {reason} at f = {value:.2g}")
figure.savefig("emna_stall.png")

# %% [markdown]
# ## Exercise 1: the update
#
# `best` holds the μ best points, a row each. Return their mean, and the σ whose square is their
# summed squared distance from that mean, over μ·D.


# %%
def fit(best):
    return None  # mean, sigma


strategy = deap_fs.EMNA([6.0, 6.0, 6.0], 1.0, mu=25, lambda_=100, seed=1)
population = strategy.generate(deap_fs.Vector)
for individual in population:
    individual.fitness.values = benchmarks.sphere(individual)
strategy.update(population)
check(
    "Exercise 1",
    fit(np.array(tools.selBest(population, 25))),
    lambda answer: np.allclose(np.hstack(answer), [*strategy.centroid, strategy.sigma]),
)

# %% [markdown]
# ## Exercise 2: one generation on a slope
#
# Far from the minimum, any smooth function looks like a slope. In one dimension, selection then
# keeps one tail of the distribution. Draw a million standard normal numbers and keep the largest
# `share` of them. Return their mean (the *step*) and their standard deviation (the *shrink*).


# %%
def tail(share):
    return None  # step, shrink


check("Exercise 2", tail(0.25), lambda answer: np.allclose(answer, (1.271, 0.492), atol=0.01))

# %% [markdown]
# ## Exercise 3: the whole journey
#
# Each generation moves the centroid by `step` times σ, then multiplies σ by `shrink`. How far
# does the centroid get in infinitely many generations, from σ = 1? The check runs EMNA down an
# endless slope and compares.


# %%
def reach(step, shrink):
    return None


strategy = deap_fs.EMNA([0.0], 1.0, mu=1000, lambda_=4000, seed=0)
run(strategy, deap_fs.vectorized(lambda points: -points[:, 0]), 25)
print(f"EMNA came to rest after {strategy.centroid[0]:.2f} sigma")
check("Exercise 3", reach(1.271, 0.492), lambda answer: abs(answer - strategy.centroid[0]) < 0.15)

# %% [markdown]
# ## Exercise 4: measure from the old mean
#
# A larger population does not help, as the sum has no λ in it. The fault is that the fit forgets
# the step. Measure the spread from the *old* mean, and the step becomes part of it. Return the
# factor by which σ then changes. It is above 1 for the best quarter. What happens for the best
# half, where step = 0.798 and shrink = 0.603?


# %%
def growth(step, shrink):
    return None


strategy = deap_fs.EMNA([0.0], 1.0, mu=1000, lambda_=4000, variance_about="old_mean", seed=0)
run(strategy, deap_fs.vectorized(lambda points: -points[:, 0]), 1)
check("Exercise 4", growth(1.271, 0.492), lambda answer: abs(answer - strategy.sigma) < 0.05)

# %% [markdown]
# ## Three cures
#
# - **The old mean**, as above.
# - **Reweighting** counts a selected point more if it was unlikely to be drawn, which moves the
#   mean further out and keeps the spread.
# - **AMaLGaM** widens the distribution while improvements lie far out, sends some samples ahead
#   along the last step, and restarts with a larger population.

# %%
start, sizes = [6.0, 6.0], {"mu": 25, "lambda_": 100, "seed": 0}
cures = {
    "Old mean": deap_fs.EMNA(start, 1.0, variance_about="old_mean", **sizes),
    "Reweighted": deap_fs.EMNA(start, 1.0, reweight=True, **sizes),
    "AMaLGaM": deap_fs.AMaLGaM(start, 1.0, lambda_=100, max_restarts=0, seed=0),
}
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for ax, (name, strategy) in zip(axes, cures.items()):
    ax.plot(0, 0, "r*")
    plots.strategy_samples(strategy, benchmarks.sphere, ngen=10, ax=ax).set_title(name)
    value, reason = run(strategy, benchmarks.sphere, 300)
    print(f"{name}: {reason} at f = {value:.2g}")
figure.savefig("emna_cures.png")

# %% [markdown]
# ## Exercise 5: a curved valley
#
# Rosenbrock's valley is narrow and bends, so the distribution must both stretch and keep moving.
# Return a strategy, from the given centroid and σ, that gets below 1e-8 in 300 generations. Try
# each cure, and each `covariance`: "isotropic", "diagonal" and "full".


# %%
def solver(centroid, sigma):
    return deap_fs.EMNA(centroid, sigma, mu=25, lambda_=100, seed=0)


value, reason = run(solver([5.0] * 5, 0.5), benchmarks.rosenbrock, 300)
print(f"Rosenbrock: f = {value:.2g}, ended by {reason!r}")
check("Exercise 5", value, lambda answer: answer < 1e-8)
