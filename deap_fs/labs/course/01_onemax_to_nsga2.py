# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 1: from OneMax to NSGA-II feature selection
#
# **Aim.** Start with the simplest genetic algorithm, and change one operator at a time until it
# is NSGA-II choosing the columns of a medical data set. By the end you can say what each is for.
#
# ## OneMax
#
# An individual is 100 bits, and its fitness is the number of ones. Each generation makes 40
# children, and the best 40 of parents and children survive.

# %%
import random

import numpy as np
from deap import base, creator, tools
from lab_checks import lab1 as check
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer

import deap_fs

N_BITS = 100
creator.create("MostOnes", base.Fitness, weights=(1.0,))
creator.create("Bits", list, fitness=creator.MostOnes)

toolbox = base.Toolbox()
toolbox.register("evaluate", lambda bits: (sum(bits),))
toolbox.register("mate", deap_fs.cxOnePoint)
toolbox.register("mutate", deap_fs.mutFlipBit)
toolbox.register("select", tools.selBest)


def evolve(kind, cxpb=0.5, mutpb=0.5, ngen=30, seed=0):
    """Run the toolbox as it stands, from the start that the seed gives; return the population."""
    random.seed(seed)
    population = [kind(random.choices((0, 1), k=N_BITS)) for _ in range(40)]
    return deap_fs.eaMuPlusLambda(population, toolbox, 40, 40, cxpb, mutpb, ngen, verbose=False)[0]


print("OneMax:", max(map(sum, evolve(creator.Bits, ngen=100))), "ones of", N_BITS)

# %% [markdown]
# ## A new `evaluate`
#
# The breast cancer data has 30 columns, and we add 70 of pure noise. Let each bit say whether a
# nearest-neighbours classifier may see one of them. There are now two objectives to minimise: the
# cross-validated error, which we call the *search error*, and the number of columns. A `Mask` is a
# bit string with such a fitness.
#
# One run can be lucky, so each step is run from three starts. The *hypervolume* is the area that a
# population dominates, and higher is better. Lab 2 explains it.

# %%
X, y = load_breast_cancer(return_X_y=True)
X = np.hstack([X, np.random.default_rng(0).normal(size=(len(X), 70))])
toolbox.register("evaluate", deap_fs.FeatureSelectionProblem(X, y))
stages, volumes = {}, {}


def record(stage, **settings):
    populations = [evolve(deap_fs.Mask, seed=seed, **settings) for seed in range(3)]
    stages[stage] = runs = np.array([[mask.fitness.values for mask in p] for p in populations])
    volumes[stage] = [deap_fs.indicators.hypervolume(run, ref_point=(0.1, 60)) for run in runs]
    lowest, fewest = runs.min(axis=1).mean(axis=0)
    print(f"{stage}: fewest columns {fewest:.0f}, lowest search error {lowest:.3f}", end=", ")
    print("hypervolumes", np.round(volumes[stage], 2))


record("start", ngen=0)
record("selBest")

# %% [markdown]
# ## A new `select`
#
# `selBest` sorts by error, and looks at size only on a tie, so the population gathers in one
# corner. One subset *dominates* another if it is no worse in both objectives and better in one.
# `selNSGA2` first keeps those that nothing dominates, then the next such *front*, and so on.
# Within the last front it prefers the least crowded.

# %%
toolbox.register("select", deap_fs.selNSGA2)
record("selNSGA2")

# %% [markdown]
# ## A new `vary`
#
# So far parents were picked at random, and each child was either crossed or mutated. NSGA-II
# picks them by tournaments on front and crowding, then crosses *and* mutates. This last change
# completes it; `deap_fs.register_nsga2` makes all of them in one call.

# %%
toolbox.register("vary", deap_fs.operators.varTournament)
record("selNSGA2 and tournament", cxpb=0.9, mutpb=1.0)

figure, axes = pyplot.subplots(1, 4, figsize=(12, 3.6), sharex=True, sharey=True)
earlier = []
for ax, (stage, runs) in zip(axes, stages.items()):
    for errors, sizes in earlier:
        ax.step(sizes, errors, where="post", color="0.7")
    fronts = [np.unique(deap_fs.indicators.non_dominated(run), axis=0)[::-1].T for run in runs]
    for run, (errors, sizes) in zip(runs, fronts):
        (line,) = ax.step(sizes, errors, where="post")
        ax.plot(run[:, 1], run[:, 0], ".", color=line.get_color())
    ax.set(title=f"{stage}\nmean hypervolume {np.mean(volumes[stage]):.2f}", xlabel="features")
    earlier = fronts
axes[0].set(ylabel="search error", ylim=(0.02, 0.14))
figure.tight_layout()
figure.savefig("lab_nsga2.png")

# %% [markdown]
# Each colour is a run, with its population as dots and its front as a line. The fronts of the step
# before are grey, and lower left is better. `selNSGA2` stretched each population along a front.
# Tournaments, with more variation in each child, then moved the fronts further for the same number
# of children. A single run can go the other way, so try more seeds. Without the noise the problem
# is easy, and the last two steps end close together.
#
# ## Exercises
#
# Write NSGA-II's parts yourself.
#
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.

# %% [markdown]
# ### 1. Crossover
# The parents are lists of bits. Return two children: the parents with their tails swapped, from
# position `cut` on. Leave the parents as they are.


# %%
def cross(first, second, cut):
    return None


check.cross(cross)

# %% [markdown]
# ### 2. Dominance
# Say whether the point `a` dominates `b`. Each is a tuple of two objectives, both minimised.


# %%
def dominates(a, b):
    return None


check.dominates(dominates)

# %% [markdown]
# ### 3. The first front
# `points` is a list of such tuples. Return those that no other dominates, with their copies.


# %%
def first_front(points):
    return None


check.first_front(first_front)

# %% [markdown]
# ### 4. Crowding
# `front` is a list of points, sorted by the first objective. Return the crowding distance of its
# point `i`: for each objective, the gap between that point's two neighbours as a share of the
# front's range, averaged over the objectives. The two ends get `np.inf`. Why should they?


# %%
def crowding(front, i):
    return None


check.crowding(crowding)
