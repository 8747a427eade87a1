# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 7: UMDA, PBIL and deceptive traps
#
# **Aim.** Write the updates of UMDA and PBIL, build a problem that leads both away from its
# optimum, and repair the model.
#
# Both keep one probability for each bit. They draw λ strings of bits, and move the probabilities
# towards the best μ. Here a higher score is better.
#
# Each exercise has a function to complete. Replace each `None`, and run the cell. Its check says
# whether the answer is right, and gives a hint if it is wrong.

# %%
import matplotlib.pyplot as plt
import numpy as np
from deap import base, creator
from lab_checks import lab7 as check

import deap_fs

if not hasattr(creator, "Bits"):
    creator.create("Score", base.Fitness, weights=(1.0,))
    creator.create("Bits", list, fitness=creator.Score)
N_BITS = 40


def watch(score, file):
    """Run UMDA and PBIL, and draw each bit's probability over the generations."""
    strategies = {
        "UMDA": deap_fs.UMDA(N_BITS, mu=100, lambda_=400, seed=0),
        "PBIL": deap_fs.PBIL(N_BITS, mu=100, lambda_=400, learning_rate=0.2, seed=0),
    }
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.5), sharey=True, layout="constrained")
    for ax, (name, strategy) in zip(axes, strategies.items()):
        history = [strategy.probabilities]
        for _ in range(60):
            population = strategy.generate(creator.Bits)
            for bits in population:
                bits.fitness.values = (score(bits),)
            strategy.update(population)
            history.append(strategy.probabilities)
        ax.plot(history, color="C0", alpha=0.3)
        ax.set(title=name, xlabel="Generation", ylabel="Probability of a one", ylim=(0, 1))
        print(f"{name}: the likeliest string scores {score(history[-1] > 0.5)} of {N_BITS}")
    figure.savefig(file)


# %% [markdown]
# ## OneMax
#
# The score is the number of ones. Each bit helps whatever the others are, so a probability for
# each bit is all the model that is needed.

# %%
watch(sum, "eda_onemax.png")

# %% [markdown]
# ## Exercise 1: UMDA's update
#
# The array `strings` has a row of zeros and ones for each of the `scores`. Return, for each bit,
# the share of ones among the `mu` rows with the highest scores.


# %%
def frequencies(strings, scores, mu):
    return None


check.frequencies(frequencies)

# %% [markdown]
# ## Exercise 2: PBIL's update
#
# UMDA replaces its probabilities by those shares, and so forgets all earlier generations. PBIL
# moves each probability only the fraction `rate` of the way to its share. Return the new
# probabilities. Which rate gives UMDA?


# %%
def nudge(probabilities, shares, rate):
    return None


check.nudge(nudge)

# %% [markdown]
# ## Exercise 3: a trap
#
# A block of k bits scores k if all are ones. Otherwise it scores k − 1 minus its number of ones, so
# that every step towards the optimum, except the last, makes it worse. Cut the array `bits` into
# consecutive blocks of `k`, and return the sum of their scores.


# %%
def trap(bits, k):
    return None


check.trap(trap)

# %% [markdown]
# The next cell runs both methods on eight traps of five bits. All ones would score 40. Where do the
# probabilities go? Does PBIL's caution help?

# %%
watch(check.five_bit_traps, "eda_traps.png")

# %% [markdown]
# ## Exercise 4: why it deceives
#
# A model of single bits sees only how a bit does on average. Return the mean score of one block of
# `k` bits whose first is `bit`, over all settings of the others. You can list those with
# `itertools.product`. From which k on does a zero look better than a one? Could a larger
# population change that?


# %%
def mean_score(bit, k):
    return None


check.mean_score(mean_score)

# %% [markdown]
# ## Exercise 5: a model of whole blocks
#
# Among whole blocks, all ones does score best. So keep the bits of a block together. Return `n` new
# strings, as the rows of an array. Each block of each new string is a copy of that same block in a
# row of `best`, which is drawn anew for every block with the NumPy generator `rng`.


# %%
def sample_blocks(best, k, n, rng):
    return None


check.sample_blocks(sample_blocks)

# %% [markdown]
# With your sampler, the next cell runs the same selection on the same traps. Blocks of one bit are
# UMDA. Why do blocks of four fail too? Methods such as ECGA and BOA learn from the best strings
# which bits belong together. In feature selection, columns that help only together pose the same
# difficulty.

# %%
rng = np.random.default_rng(0)
if sample_blocks(np.ones((2, N_BITS), dtype=int), 5, 2, rng) is not None:
    for k in (1, 4, 5):
        strings = rng.integers(2, size=(400, N_BITS))
        for _ in range(30):
            best = np.array(sorted(strings, key=check.five_bit_traps)[-100:])
            strings = sample_blocks(best, k, 400, rng)
        print(f"Blocks of {k}: {max(map(check.five_bit_traps, strings))} of {N_BITS}")
