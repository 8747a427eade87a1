# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 6: from a raw table to a report
#
# **Aim.** Take a table as it comes, with text, dates and missing values, to a small model and a
# report. By the end you can say which number to publish, and what that number cannot protect you
# from.
#
# A hospital wants to know *before* an operation who will get an infection, from at most four
# measurements. Its 400 patients are made up, so at the end we can fetch more and test our claim.

# %%
from lab_checks import lab6 as check
from lab_checks.hospital import patients
from matplotlib import pyplot
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import deap_fs
from deap_fs import plots

raw = patients(400)
print(raw.head().to_string())
print(raw["infection"].value_counts().to_dict())

# %% [markdown]
# ## A first try
#
# Don't impute, encode or scale the table yourself. Each of those steps learns from the rows, so it
# belongs inside the folds. `tabular` puts them in a Pipeline before the model. The classes are
# unequal and we want to rank patients by risk, so the scorer is ROC AUC, where chance is 0.5.

# %%
X, y = raw.drop(columns="infection"), raw["infection"]
model = deap_fs.tabular(LogisticRegression())
selector = deap_fs.ParetoFeatureSelector(model, scoring="roc_auc", max_features=4, random_state=0)
print(selector.fit(X, y).subsets_)

# %% [markdown]
# ### Exercise 1: too good to be true
# Name the column that the hospital cannot use. Would held-out rows have exposed it?
#
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.

# %%
leak = None

check.leak(leak, raw)

# %% [markdown]
# ## Select, and ask what else would do
#
# We start again with what is known on admission. `alternatives` then drops each picked column in
# turn, and tries others in its place.

# %%
X = raw[["age", "sex", "smoker", "surgery", "date", "bmi", "pulse", "sodium", "crp", "esr"]]
print(selector.fit(X, y).subsets_)
alternatives = selector.alternatives(X, y)
print(alternatives)

# %% [markdown]
# ### Exercise 2: a test is withdrawn
# The laboratory stops measuring `crp`. Name a column that can take its place. What does that say
# about calling the picked columns "the causes"?

# %%
stand_in = None

check.stand_in(stand_in, alternatives, X)

# %% [markdown]
# ## The model to hand over
#
# `final_model` fits the model on the picked columns of all rows. It needs no other column.
#
# ### Exercise 3: a new patient
# Give this patient's probability of an infection.

# %%
final = selector.final_model(X, y)
patient = patients(1, seed=3)[selector.get_feature_names_out()]
print(patient)
risk = None

check.risk(risk, final, patient)

# %% [markdown]
# ## The report
#
# All errors so far were search errors, and lab 4 showed that those are too low. `assess` repeats
# the selection inside each of five folds, and scores it on the rows that it has not seen. A *rival*
# runs on the same folds, so that the comparison is paired.

# %%
rfe = RFE(LogisticRegression(), n_features_to_select=5, step=2)  # it counts dummies
report = deap_fs.assess(selector, X, y, rivals={"RFE": rfe})
print(report)
report.to_html("lab_report.html")  # open it in a browser

figure, axes = pyplot.subplots(1, 3, figsize=(13, 4), layout="constrained")
plots.roc_curve(report, ax=axes[0])
plots.calibration(report, ax=axes[1])
plots.selection_frequency(report, ax=axes[2])
figure.savefig("lab_report.png")

# %% [markdown]
# The ROC curve shows how well patients are ranked, and the calibration curve whether a risk of 30%
# comes true three times in ten. The third picture shows which columns the folds agree on. "No
# better" is a finding too: with 400 rows, good methods are hard to tell apart. Ten columns
# leave little room for luck, so here the search error was nearly right. Only `assess` can show it.
#
# ### Exercise 4: the sentence in the paper
# "On new patients the model has a ROC AUC of ... (95% interval ... to ...)." Give the three
# numbers.

# %%
claim = None  # ROC AUC, low, high

check.claim(claim, report, selector, final, X, y)

# %% [markdown]
# ## Was the claim true?
#
# A real study ends above. We can admit 20,000 more patients. The interval should hold their score
# in about 19 of 20 studies, provided that the new patients are like the old.

# %%
later = patients(20_000, seed=1)
later_score = roc_auc_score(later["infection"], final.predict_proba(later[X.columns])[:, 1])
print(f"ROC AUC on 20,000 new patients: {later_score:.3f}")
