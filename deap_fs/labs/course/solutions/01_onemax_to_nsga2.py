# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 1: from OneMax to NSGA-II feature selection

# %%
import numpy as np

import deap_fs

# %% [markdown]
# ### 1. Crossover
# Slices of lists are copies. Those of NumPy arrays are views, so swapping them in place would
# lose genes.


# %%
def cross(first, second, cut):
    return first[:cut] + second[cut:], second[:cut] + first[cut:]


assert cross([0, 0, 0], [1, 1, 1], 1) == ([0, 1, 1], [1, 0, 0])
assert cross([1, 0, 1, 0], [0, 0, 1, 1], 3) == ([1, 0, 1, 1], [0, 0, 1, 0])
print("Exercise 1: right")

# %% [markdown]
# ### 2. Dominance
# A point does not dominate its equal. Python's `a < b` is not enough: it is `selBest`'s order.


# %%
def dominates(a, b):
    return a != b and all(mine <= theirs for mine, theirs in zip(a, b))


assert dominates((0.1, 2), (0.2, 3))
assert dominates((0.1, 2), (0.1, 3))
assert not dominates((0.1, 2), (0.1, 2))
assert not dominates((0.1, 5), (0.2, 3))
print("Exercise 2: right")

# %% [markdown]
# ### 3. The first front
# Remove it and repeat to get the later fronts. Copies stay, and can fill a population.


# %%
def first_front(points):
    return [point for point in points if not any(dominates(other, point) for other in points)]


assert first_front([(0.3, 1), (0.3, 2), (0.1, 4), (0.2, 5)]) == [(0.3, 1), (0.1, 4)]
assert first_front([(0.2, 2), (0.2, 2), (0.4, 3)]) == [(0.2, 2), (0.2, 2)]
print("Exercise 3: right")

# %% [markdown]
# ### 4. Crowding
# The ends are the best in one objective each. If they were dropped, the front would shrink.


# %%
def crowding(front, i):
    if i in (0, len(front) - 1):
        return np.inf
    front = np.array(front)
    return np.mean(abs(front[i + 1] - front[i - 1]) / np.ptp(front, axis=0))


line = [(0, 8), (1, 3), (2, 2), (4, 0)]
masks = [deap_fs.Mask() for _ in line]
for mask, point in zip(masks, line):
    mask.fitness.values = point
deap_fs.selNSGA2(masks, len(masks))

distances = [crowding(line, i) for i in range(len(line))]
assert distances == [np.inf, 0.625, 0.5625, np.inf]
assert distances == [mask.fitness.crowding_dist for mask in masks]
print("Exercise 4: right")
