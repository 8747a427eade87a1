"""Refusing scorers that can't score the folds, before any subset is scored."""

import numpy as np

from deap_fs.scoring._probes import perfect_score
from deap_fs.scoring._validation import CrossValidation


def check_scorers(validation: CrossValidation) -> None:
    """Raise if a scorer is undefined on a fold, or if its positive class is not a label."""
    data = validation.data
    if data.has_records:
        return
    _check_folds(validation)
    labels = data.classes.tolist()
    if not data.is_single_output or len(labels) != 2 or 1 in labels:
        return
    for scorer in validation.scorers:
        error = scorer.refusal(data.classes, False) if isinstance(scorer.scoring, str) else ""
        if "pos_label" in error:  # Any other error comes again when a subset is scored.
            raise ValueError(
                f"The scorer {scorer.scoring!r} takes 1 for the positive class, but the classes "
                f"are {labels}. Name that class, as in make_scorer(metric, "
                f"pos_label={labels[1]!r}). It raised: {error}"
            )


def _check_folds(validation: CrossValidation) -> None:
    """Raise if even perfect predictions get no score on the fold with the fewest values of y."""
    data, tests = validation.data, [test for _, test in validation.folds]
    has_classes = data.classification and data.is_single_output
    counts = [len(np.unique(data.target[test]) if has_classes else test) for test in tests]
    if min(counts) >= (len(data.classes) if has_classes else 2):
        return
    train, poorest = validation.folds[int(np.argmin(counts))]
    used = np.r_[train, poorest]  # The folds may leave out a class altogether.
    classes = np.unique(data.y[used]) if has_classes else data.classes[:0]
    # A scorer without a metric may need more of the model or of X than a stand-in has.
    for scorer in (each for each in validation.scorers if each.metric is not None):
        scores = (perfect_score(scorer, data.y[rows], classes) for rows in (poorest, used))
        is_defined = [isinstance(score, float) and np.isfinite(score) for score in scores]
        if is_defined == [False, True]:
            lack = f", with {min(counts)} of the {len(classes)} classes" * has_classes
            raise ValueError(
                f"The scorer {scorer.name} is undefined on a fold of {len(poorest)} test "
                f"row(s){lack}: use a cv with larger or stratified test folds, or another scoring."
            )
