# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 2: what GD, IGD, their plus forms and hypervolume reward

# %%
import numpy as np

from deap_fs import indicators

f1 = np.linspace(0, 1, 101)
reference = np.column_stack([f1, 1 - f1])
huddled = reference[40:61:5]
spread = reference[::25] + 0.1
ends = reference[[0, 2, 4, 98, 100]]

# %% [markdown]
# ### 1. Fool GD
# One optimal point is enough. At an end of the line it is as far as can be from the rest.

# %%
lazy = [[0, 1]]

gd, igd = indicators.gd(lazy, reference), indicators.igd(lazy, reference)
assert gd < 1e-9
assert igd > 0.6
print(f"1. One point has GD {gd:.3f} and IGD {igd:.3f}")

# %% [markdown]
# ### 2. Write IGD+
# Without `np.maximum` this is IGD. With the minimum over the other axis it is GD+.


# %%
def my_igd_plus(front, reference):
    shortfalls = np.maximum(front[:, np.newaxis] - reference, 0)
    return np.linalg.norm(shortfalls, axis=2).min(axis=0).mean()


for front in (huddled, spread, ends):
    assert np.isclose(my_igd_plus(front, reference), indicators.igd_plus(front, reference))
print(f"2. IGD+ of the huddled front is {my_igd_plus(huddled, reference):.3f}")

# %% [markdown]
# ### 3. Make IGD prefer the worse front
# Improve every point in both objectives. IGD sees only that they have left the reference front;
# IGD+ does not charge for being better.

# %%
better = huddled - 0.2

assert indicators.coverage(better, huddled) == 1
assert indicators.igd_plus(better, reference) < indicators.igd_plus(huddled, reference)
assert indicators.igd(better, reference) > indicators.igd(huddled, reference)
for distance in (indicators.igd, indicators.igd_plus):
    before, after = distance(huddled, reference), distance(better, reference)
    print(f"3. {distance.__name__} goes from {before:.3f} to {after:.3f}")

# %% [markdown]
# ### 4. Change the winner without touching a front
# A distant reference point gives the extreme points long strips of area. A hypervolume therefore
# means nothing without its reference point, and all the fronts compared must share one.

# %%
my_point = (3, 3)

of_ends, of_huddled = (indicators.hypervolume(front, my_point) for front in (ends, huddled))
assert of_ends > of_huddled
print(f"4. At {my_point}, ends has {of_ends:.3f} and huddled has {of_huddled:.3f}")
