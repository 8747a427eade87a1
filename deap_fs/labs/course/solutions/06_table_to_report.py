# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 6: from a raw table to a report
#
# Exercises 3 and 4 use the lab's fitted objects, so their answers are lines to type into the lab.
#
# ### 1. Too good to be true
# The length of the stay is known only afterwards, and an infection lengthens it. Held-out rows have
# the same column, so they score just as well. Only knowing how the table was made exposes it.

# %%
leak = "days_in_hospital"

# %% [markdown]
# ### 2. A test is withdrawn
# `crp` and `esr` both measure inflammation, and the selector keeps one because the second adds
# little. So a column that is left out may matter, and one that is picked may only be a marker.

# %%
stand_in = "esr"
print(f"1. {leak}\n2. {stand_in}")

# %% [markdown]
# ### 3. A new patient
# The columns of `predict_proba` follow `final.classes_`, which is sorted: "no", then "yes".
#
# ```python
# risk = final.predict_proba(patient)[0, 1]
# ```
#
# ### 4. The sentence in the paper
# Only `assess` scored rows that the selection had not seen. Its interval is wider than the standard
# error of five folds suggests, since the folds share most of their training rows.
#
# ```python
# claim = report.score, *report.interval
# ```
