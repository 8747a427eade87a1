# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 7: UMDA, PBIL and deceptive traps

# %%
from itertools import product

import numpy as np

# %% [markdown]
# ### 1. UMDA's update
# The shares are the maximum-likelihood fit of independent bits to the best strings.


# %%
def frequencies(strings, scores, mu):
    return strings[np.argsort(scores)[-mu:]].mean(axis=0)


shares = frequencies(np.array([[1, 1, 0], [0, 0, 0], [1, 0, 0]]), [2, 0, 1], 2)
print(f"1. The shares are {shares}")

# %% [markdown]
# ### 2. PBIL's update
# A rate of 1 gives UMDA. A lower one averages over generations, which damps chance but keeps the
# direction.


# %%
def nudge(probabilities, shares, rate):
    return probabilities + rate * (shares - probabilities)


print(f"2. From one half, PBIL moves to {nudge(0.5, shares, 0.2)}")

# %% [markdown]
# ### 3. A trap
# Both methods drive nearly every probability to zero, which is as far from the optimum as can be.
# PBIL only takes longer to get there.


# %%
def trap(bits, k):
    ones = np.reshape(bits, (-1, k)).sum(axis=1)
    return np.where(ones == k, k, k - 1 - ones).sum()


print(f"3. All ones score {trap([1] * 40, 5)}, and all zeros {trap([0] * 40, 5)}")

# %% [markdown]
# ### 4. Why it deceives
# The means tie at k = 3, and from k = 4 a zero looks better. A larger population only measures
# those misleading means more exactly.


# %%
def mean_score(bit, k):
    return np.mean([trap([bit, *others], k) for others in product((0, 1), repeat=k - 1)])


for k in (2, 3, 4, 5):
    print(f"4. With k = {k}, a zero scores {mean_score(0, k)} and a one {mean_score(1, k)}")

# %% [markdown]
# ### 5. A model of whole blocks
# The model must match the problem. Blocks of four cut through the traps, and so break up the runs
# of five ones that selection has found.


# %%
def sample_blocks(best, k, n, rng):
    starts = range(0, best.shape[1], k)
    return np.hstack([best[rng.integers(len(best), size=n), at : at + k] for at in starts])


rng = np.random.default_rng(0)
for k in (1, 4, 5):
    strings = rng.integers(2, size=(400, 40))
    for _ in range(30):
        best = np.array(sorted(strings, key=lambda bits: trap(bits, 5))[-100:])
        strings = sample_blocks(best, k, 400, rng)
    print(f"5. Blocks of {k} reach {max(trap(bits, 5) for bits in strings)} of 40")
