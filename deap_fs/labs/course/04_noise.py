# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 4: the noise experiment, or search error against held-out error
#
# **Aim.** A search reports the lowest of the thousands of errors that it saw. By the end you can
# say why that number is wrong, even though each error was cross-validated, and measure the right
# one.
#
# We take 60 rows of 1,000 random numbers, and labels that have nothing to do with them. On new
# rows, every classifier errs half of the time. Guess what the search will report.

# %%
import numpy as np
from lab_checks import lab4 as check
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, SparseNSGA2, assess, plots

rng = np.random.default_rng(0)
X, y = rng.normal(size=(60, 1000)), np.arange(60) % 2
model = make_pipeline(StandardScaler(), KNeighborsClassifier(3))

result = SparseNSGA2(FeatureSelectionProblem(X, y, model), max_evals=2000, seed=0).run()
print(result)

# %% [markdown]
# No model was tested on its own training rows. But the *search* saw the test rows' errors, and kept
# the subsets that happened to suit them.
#
# `assess` hides a fifth of the rows, runs the whole selection on the rest, and only then tests on
# the hidden rows. It does so five times.

# %%
selector = ParetoFeatureSelector(max_features=20, max_evals=300, random_state=0)
report = assess(selector, X, y)
print(report)
plots.error_by_size(report).figure.savefig("lab_noise.png")

# %% [markdown]
# ## Exercises
#
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.

# %% [markdown]
# ### 1. Bring new rows
# Fit `model` on the columns of `best` in `X`, and give its error on the same columns of `X_new`.

# %%
best = result.masks[-1]
X_new, y_new = rng.normal(size=(1000, 1000)), np.arange(1000) % 2
new_error = None

check.new_error(new_error, model, best, (X, y), (X_new, y_new))

# %% [markdown]
# ### 2. Luck alone
# No search is needed. Let each of `n` classifiers toss a coin for each of the 60 rows, and return
# the lowest error among them. `rng.binomial` helps. How does it change from 10 to 10,000?


# %%
def luckiest(n):
    return None


check.luckiest(luckiest)

# %% [markdown]
# ### 3. Repair a leak
# A plain filter makes the same mistake. Build an estimator that chooses its 20 columns inside each
# fold, so that `cross_val_score` on the whole of `X` tells the truth.

# %%
leaked = SelectKBest(k=20).fit_transform(X, y)
print(f"Select, then cross-validate: error {1 - cross_val_score(model, leaked, y).mean():.2f}")
honest = None

check.honest(honest)

# %% [markdown]
# ### 4. Plant a signal
# Add `shift` to the first three columns of one class. Find a shift of at most 2 that `assess` can
# tell from chance. What happens to the stability, and to the gap between the two errors?

# %%
shift = None


def assess_with(shift):
    return assess(selector, X + shift * np.outer(y, np.arange(1000) < 3), y)


check.shift(shift, assess_with)
