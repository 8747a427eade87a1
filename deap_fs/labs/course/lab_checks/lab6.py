"""Checks of lab 6: from a raw table to a report."""

import numpy as np
from sklearn.metrics import roc_auc_score

from ._marking import Wrong, close, exercise, number, numbers, show


def _names(answer, columns):
    """Read one column name, or any collection of them."""
    is_one = isinstance(answer, str) or not np.iterable(answer)
    names = [answer] if is_one else list(answer)
    if not names or not all(isinstance(name, str) and name in columns for name in names):
        raise Wrong(f"Give the name of a column, such as 'age'. The answer is {show(answer)}.")
    return names


@exercise(1)
def leak(answer, raw):
    names = _names(answer, raw.columns)
    if "infection" in names:
        raise Wrong("That is the target itself. One of the other columns gives it away.")
    for name in names:
        if name != "days_in_hospital":
            raise Wrong(f"{name!r} is known before the operation. Which column is filled in later?")
    return "An infection lengthens the stay. No split of the rows can reveal such a leak."


@exercise(2)
def stand_in(answer, alternatives, X):
    replacements, picked = alternatives["crp"].replacements, [row.feature for row in alternatives]
    for name in _names(answer, X.columns):
        if name in picked:
            raise Wrong(f"{name!r} is in the pick already. Look among the replacements of 'crp'.")
        if name not in replacements:
            raise Wrong(f"{name!r} does not win back what is lost. Read the row of 'crp'.")
    return "Both measure inflammation. Being picked does not make a column the cause."


@exercise(3)
def risk(answer, final, patient):
    wanted = 'one probability: the column of `predict_proba` for "yes"'
    given, right = number(answer, wanted), final.predict_proba(patient)[0, 1]
    if close(given, right, 0.005):
        return f"The model gives this patient a risk of {right:.0%}."
    if close(given, 1 - right, 0.005):
        raise Wrong('That is the probability of "no". `final.classes_` has the order.')
    if close(given, 100 * right, 0.5):
        raise Wrong("Give a probability from 0 to 1, and not a percentage.")
    if close(given, final.decision_function(patient)[0], 0.005):
        raise Wrong("Those are the log-odds. Use `predict_proba`.")
    raise Wrong("Call `predict_proba` of `final` on `patient`.")


@exercise(4)
def claim(answer, report, selector, final, X, y):
    wanted = "three numbers: the ROC AUC, and the two ends of its interval"
    parts = answer if isinstance(answer, tuple | list) and answer else [answer]
    given = np.concatenate([numbers(part, wanted).ravel() for part in parts])
    if len(given) != 3:
        raise Wrong(f"Give {wanted}.")
    score, ends = given[0], np.sort(given[1:])
    if close(score, report.score, 0.005) and close(ends, report.interval, 0.005):
        return f"{report.headline}."
    too_high = "It is too high, since the subset was chosen by it."
    mistakes = {
        "The score is right. Its interval is `report.interval`, and not the spread of the folds.": (
            report.score
        ),
        "That is the held-out error. The ROC AUC is 1 - error.": report.error,
        f"That comes from the search error. {too_high}": 1 - selector.picked_.search_error,
        f"That comes from the folds' search errors. {too_high}": 1 - report.search_error,
        "That is the score on the training rows.": roc_auc_score(y, final.predict_proba(X)[:, 1]),
    }
    hint = min(mistakes, key=lambda hint: abs(mistakes[hint] - score))
    is_known = close(score, mistakes[hint], 0.005)
    raise Wrong(hint if is_known else "Take the score on held-out rows, from `report`.")
