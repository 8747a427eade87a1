# %% [markdown]
# # Lab 1: from OneMax to NSGA-II feature selection
#
# **Aim.** Start with the simplest genetic algorithm, and change one operator at a time until it
# is NSGA-II choosing the columns of a medical data set. By the end you can say what each is for.
#
# ## OneMax
#
# An individual is 30 bits, and its fitness is the number of ones. Each generation makes 40
# children, and the best 40 of parents and children survive.

# %%
import random

import numpy as np
from deap import base, creator, tools
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer

import deap_fs

N_BITS = 30
creator.create("MostOnes", base.Fitness, weights=(1.0,))
creator.create("Bits", list, fitness=creator.MostOnes)

toolbox = base.Toolbox()
toolbox.register("evaluate", lambda bits: (sum(bits),))
toolbox.register("mate", deap_fs.cxOnePoint)
toolbox.register("mutate", deap_fs.mutFlipBit)
toolbox.register("select", tools.selBest)


def evolve(kind, cxpb=0.5, mutpb=0.5, ngen=30):
    """Run the toolbox as it stands, always from the same start, and return the population."""
    random.seed(1)
    population = [kind(random.choices((0, 1), k=N_BITS)) for _ in range(40)]
    return deap_fs.eaMuPlusLambda(population, toolbox, 40, 40, cxpb, mutpb, ngen, verbose=False)[0]


print("OneMax:", max(map(sum, evolve(creator.Bits))), "ones of", N_BITS)

# %% [markdown]
# ## A new `evaluate`
#
# The breast cancer data has 30 columns. Let each bit say whether a nearest-neighbours classifier
# may see one of them. There are now two objectives to minimise: the cross-validated error, which
# we call the *search error*, and the number of columns. A `Mask` is a bit string with such a
# fitness.

# %%
data = load_breast_cancer()
toolbox.register("evaluate", deap_fs.FeatureSelectionProblem(data.data, data.target))
stages = {}


def record(stage, population):
    stages[stage] = points = np.array([mask.fitness.values for mask in population])
    volume = deap_fs.indicators.hypervolume(points, ref_point=(0.2, N_BITS))
    smallest, lowest = points[:, 1].min(), points[:, 0].min()
    print(f"{stage:24} fewest {smallest:2g}, search error {lowest:.3f}, hypervolume {volume:.2f}")


record("start", evolve(deap_fs.Mask, ngen=0))
record("selBest", evolve(deap_fs.Mask))

# %% [markdown]
# ## A new `select`
#
# `selBest` sorts by error, and looks at size only on a tie, so the population gathers in one
# corner. One subset *dominates* another if it is no worse in both objectives and better in one.
# `selNSGA2` first keeps those that nothing dominates, then the next such *front*, and so on.
# Within the last front it prefers the least crowded.

# %%
toolbox.register("select", deap_fs.selNSGA2)
record("selNSGA2", evolve(deap_fs.Mask))

# %% [markdown]
# ## A new `vary`
#
# So far parents were picked at random, and each child was either crossed or mutated. NSGA-II
# picks them by tournaments on front and crowding, then crosses *and* mutates. This last change
# completes it; `deap_fs.register_nsga2` makes all of them in one call.

# %%
toolbox.register("vary", deap_fs.operators.varTournament)
record("selNSGA2 and tournament", evolve(deap_fs.Mask, cxpb=0.9, mutpb=1.0))

figure, axes = pyplot.subplots(1, 4, figsize=(11, 3), sharex=True, sharey=True)
for ax, (stage, points) in zip(axes, stages.items()):
    ax.plot(points[:, 1], points[:, 0], "o", alpha=0.4)
    ax.set(title=stage, xlabel="features")
axes[0].set_ylabel("search error")
figure.tight_layout()
figure.savefig("lab_nsga2.png")

# %% [markdown]
# Survival made the large difference. The last two runs are close, and one seed cannot rank them:
# try others in `evolve`.
#
# ## Exercises
#
# Write NSGA-II's parts yourself. Each check prints "not yet" until your function is right.


# %%
def check(exercise, function, cases):
    is_right = all(function(*arguments) == expected for arguments, expected in cases)
    print(f"Exercise {exercise}:", "right" if is_right else "not yet")


# %% [markdown]
# ### 1. Crossover
# Return two new lists: the parents with their tails swapped, from position `cut` on.


# %%
def cross(first, second, cut):
    return None


check(
    1,
    cross,
    [
        (([0, 0, 0], [1, 1, 1], 1), ([0, 1, 1], [1, 0, 0])),
        (([1, 0, 1, 0], [0, 0, 1, 1], 3), ([1, 0, 1, 1], [0, 0, 1, 0])),
    ],
)

# %% [markdown]
# ### 2. Dominance
# Say whether the point `a` dominates `b`. Both objectives are minimised.


# %%
def dominates(a, b):
    return None


check(
    2,
    dominates,
    [
        (((0.1, 2), (0.2, 3)), True),
        (((0.1, 2), (0.1, 3)), True),
        (((0.1, 2), (0.1, 2)), False),
        (((0.1, 5), (0.2, 3)), False),
        (((0.2, 3), (0.1, 5)), False),
    ],
)

# %% [markdown]
# ### 3. The first front
# Return a list of the points that no other dominates, in their given order.


# %%
def first_front(points):
    return None


check(
    3,
    first_front,
    [
        (([(0.3, 1), (0.3, 2), (0.1, 4), (0.2, 5)],), [(0.3, 1), (0.1, 4)]),
        (([(0.2, 2), (0.2, 2), (0.4, 3)],), [(0.2, 2), (0.2, 2)]),
    ],
)

# %% [markdown]
# ### 4. Crowding
# A front is sorted by its first objective. Return the crowding distance of its point `i`: for each
# objective, the gap between that point's two neighbours as a share of the front's range, averaged
# over the objectives. The two ends get `np.inf`. Why should they?


# %%
def crowding(front, i):
    return None


line = [(0, 8), (1, 3), (2, 2), (4, 0)]
check(4, crowding, [((line, i), value) for i, value in enumerate([np.inf, 0.625, 0.5625, np.inf])])
