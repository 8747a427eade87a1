# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 2: what GD, IGD, their plus forms and hypervolume reward
#
# **Aim.** An indicator turns a whole front into one number, and so has to ignore something.
# By the end you can say what each of the five ignores, and build fronts on which they disagree.
#
# Both objectives are minimised. The best trade-offs lie on the line f₁ + f₂ = 1, which is our
# *reference front*. Three imaginary searches have returned five points each.

# %%
import numpy as np
from lab_checks import lab2 as check
from matplotlib import pyplot

from deap_fs import indicators, plots


def on_the_line(start, stop, n):
    f1 = np.linspace(start, stop, n)
    return np.column_stack([f1, 1 - f1])


reference = on_the_line(0, 1, 101)
REF_POINT = (1.2, 1.2)
fronts = {
    "huddled": on_the_line(0.4, 0.6, 5),  # optimal, but all alike
    "spread": on_the_line(0, 1, 5) + 0.1,  # varied, but none optimal
    "ends": np.vstack([on_the_line(0, 0.04, 3), on_the_line(0.98, 1, 2)]),  # no compromise
}

figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.8), sharey=True, layout="constrained")
for ax, (name, front) in zip(axes, fronts.items()):
    ax.plot(*reference.T, color="0.6")
    plots.dominated_region(front, REF_POINT, ax=ax).set_title(name)
figure.savefig("lab_indicators.png")

# %% [markdown]
# ## Five numbers for each front
#
# - **GD**: from each point of the front to the nearest reference point, averaged.
# - **IGD**: from each reference point to the nearest point of the front, averaged.
# - **GD+** and **IGD+**: the same, but only the objectives in which the front is *worse* count.
# - **Hypervolume**: the shaded area. It alone is better when higher.
#
# Before you run the next cell, guess which front each indicator prefers.

# %%
distances = [indicators.gd, indicators.gd_plus, indicators.igd, indicators.igd_plus]
print(f"{'':12}" + "".join(f"{name:>9}" for name in fronts))
for distance in distances:
    scores = [distance(front, reference) for front in fronts.values()]
    print(f"{distance.__name__:12}" + "".join(f"{score:9.3f}" for score in scores))
volumes = [indicators.hypervolume(front, REF_POINT) for front in fronts.values()]
print(f"{'hypervolume':12}" + "".join(f"{volume:9.3f}" for volume in volumes))

# %% [markdown]
# They disagree. GD and GD+ see nothing wrong with "huddled" or "ends", since they never ask what
# is missing. IGD does ask, and prefers "spread". IGD+ and hypervolume prefer "huddled": its points
# are far from the ends of the line, but there they are worse in only one objective.
#
# ## Exercises
#
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.

# %% [markdown]
# ### 1. Fool GD
# Give a front whose GD is 0 and whose IGD is above 0.6. How few points do you need?

# %%
lazy = None  # rows of objective values, such as [[0.3, 0.9], [0.8, 0.4]]

check.lazy(lazy, reference)

# %% [markdown]
# ### 2. Write IGD+
# For a reference point z and a point a of the front, the distance is the length of
# max(a − z, 0), taken objective by objective. Find the nearest a for each z, and average. Both
# arguments are arrays with a row per point.


# %%
def my_igd_plus(front, reference):
    return None


check.my_igd_plus(my_igd_plus)

# %% [markdown]
# ### 3. Make IGD prefer the worse front
# On a real problem the reference front is only the best that is known, and a new search may beat
# it. Give a front that is nowhere worse than "huddled", has a better IGD+, and yet a worse IGD.

# %%
better = None

check.better(better, fronts["huddled"], reference)

# %% [markdown]
# ### 4. Change the winner without touching a front
# At (1.2, 1.2), "huddled" has more hypervolume than "ends". Give a reference point at which "ends"
# has more. What must a paper state beside its hypervolumes?

# %%
my_point = None

check.my_point(my_point, fronts)
