"""Refusing folds on which a scorer is undefined, before any subset is scored."""

import numpy as np

from deap_fs.data import predicting, predicting_rows, take_rows, try_scorer
from deap_fs.scoring import CrossValidation


def check_folds(validation: CrossValidation) -> None:
    """Raise if even perfect predictions get no score on the fold with the fewest values of y."""
    data = validation.data
    if data.has_records:
        return
    tests = [test for _, test in validation.folds]
    has_classes = data.classification and data.is_single_output
    counts = [len(np.unique(data.target[test]) if has_classes else test) for test in tests]
    if min(counts) >= (len(data.classes) if has_classes else 2):
        return
    train, poorest = validation.folds[int(np.argmin(counts))]
    used, classes, target = np.r_[train, poorest], data.classes, data.target
    if has_classes:  # The folds may leave out a class altogether.
        known = np.unique(target[used])
        classes, target = classes[known], known.searchsorted(target)

    def is_defined(scoring: object, rows: np.ndarray) -> bool:
        model = (
            predicting(classes, target[rows])
            if data.is_single_output
            else predicting_rows(data.y[rows])
        )
        return bool(np.isfinite(try_scorer(scoring, model, take_rows(data.given_y, rows))))

    for scorer in validation.scorers:
        # A scorer without a metric may need more of the model or of X than a stand-in has.
        if scorer.metric is None or is_defined(scorer.scoring, poorest):
            continue
        if is_defined(scorer.scoring, used):
            lack = f", with {min(counts)} of the {len(classes)} classes" * has_classes
            raise ValueError(
                f"The scorer {scorer.name} is undefined on a fold of {len(poorest)} test "
                f"row(s){lack}: use a cv with larger or stratified test folds, or another "
                "scoring."
            )
