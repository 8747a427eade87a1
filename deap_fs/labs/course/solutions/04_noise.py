# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 4: the noise experiment

# %%
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, SparseNSGA2, assess

rng = np.random.default_rng(0)
X, y = rng.normal(size=(60, 1000)), np.arange(60) % 2
model = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
result = SparseNSGA2(FeatureSelectionProblem(X, y, model), max_evals=2000, seed=0).run()

# %% [markdown]
# ### 1. Bring new rows
# The subset suited 60 particular rows, and knows nothing of any others.

# %%
best = result.masks[-1]
X_new, y_new = rng.normal(size=(1000, 1000)), np.arange(1000) % 2
new_error = 1 - model.fit(X[:, best], y).score(X_new[:, best], y_new)

assert result.F[-1, 0] < 0.15
assert 0.45 < new_error < 0.55
print(f"1. Search error {result.F[-1, 0]:.2f}, error on new rows {new_error:.2f}")

# %% [markdown]
# ### 2. Luck alone
# The more candidates, the luckier the best. A search gets lower still, since it builds each
# candidate on the luck of the last.


# %%
def luckiest(n):
    return rng.binomial(60, 0.5, size=n).min() / 60


for n, expected in [(1, 0.5), (10, 0.401), (10_000, 0.257)]:
    lowest = np.mean([luckiest(n) for _ in range(200)])
    assert abs(lowest - expected) < 0.02
    print(f"2. The best of {n:,} errs {lowest:.2f}")

# %% [markdown]
# ### 3. Repair a leak
# Whatever looks at the labels is part of the model, and belongs in the pipeline.

# %%
honest = make_pipeline(SelectKBest(k=20), StandardScaler(), KNeighborsClassifier(3))

leaky_error = 1 - cross_val_score(model, SelectKBest(k=20).fit_transform(X, y), y).mean()
honest_error = 1 - cross_val_score(honest, X, y).mean()
assert leaky_error < 0.25
assert honest_error > 0.35
print(f"3. With the leak {leaky_error:.2f}, without it {honest_error:.2f}")

# %% [markdown]
# ### 4. Plant a signal
# The folds now agree on columns, so the stability rises and the gap narrows. The search error was
# low with and without the signal: it can't tell you whether there is one.

# %%
shift = 2

selector = ParetoFeatureSelector(max_features=20, max_evals=300, random_state=0)
report = assess(selector, X + shift * np.outer(y, np.arange(1000) < 3), y)
assert report.beats("chance")
print(f"4. Held-out error {report.error:.2f}, stability {report.stability:.2f}")
