# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 3: EMNA, why it stalls, and the cures
#
# **Aim.** Write EMNA's update, predict how far it can travel down a slope, and repair it.
#
# EMNA draws λ points from a normal distribution, keeps the best μ, and fits the next
# distribution to those.
#
# Each exercise has a function to complete.
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.

# %%
import matplotlib.pyplot as plt
from deap import base, benchmarks, tools
from lab_checks import lab3 as check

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
# The array `best` holds the μ best points, a row of D numbers each. Return their mean, and the σ
# whose square is their summed squared distance from that mean, over μ·D.


# %%
def fit(best):
    return None  # mean, sigma


check.fit(fit)

# %% [markdown]
# ## Exercise 2: one generation on a slope
#
# Far from the minimum, any smooth function looks like a slope. In one dimension, selection then
# keeps one tail of the distribution. Draw a million standard normal numbers and keep the largest
# `share` of them. Return their mean (the *step*) and their standard deviation (the *shrink*).


# %%
def tail(share):
    return None  # step, shrink


check.tail(tail)

# %% [markdown]
# ## Exercise 3: the whole journey
#
# Each generation moves the centroid by `step` times σ, then multiplies σ by `shrink`. How far
# does the centroid get in infinitely many generations, from σ = 1? The cell also runs EMNA down an
# endless slope. Compare that with your answer for the best quarter.


# %%
def reach(step, shrink):
    return None


strategy = deap_fs.EMNA([0.0], 1.0, mu=1000, lambda_=4000, seed=0)
run(strategy, deap_fs.vectorized(lambda points: -points[:, 0]), 25)
print(f"EMNA came to rest after {strategy.centroid[0]:.2f} sigma")
check.reach(reach)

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
print(f"After one generation with the best quarter, sigma is {strategy.sigma:.2f}")
check.growth(growth)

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
    return None  # such as deap_fs.EMNA(centroid, sigma, mu=25, lambda_=100, seed=0)


check.solver(solver, run)
