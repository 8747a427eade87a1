"""The outer folds of an assessment, and the ``cv`` that the selector gets inside each."""

from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from deap_fs._checks import check_integer
from deap_fs._runtime.relay import recorded
from deap_fs.data import Dataset, Folds, draw_folds, is_a_count, most_folds
from deap_fs.scoring import needs_of

_OUTER_FOLDS, _INNER_FOLDS = 5, 3


def nested_splits(
    outer_cv: Any, inner_cv: Any, data: Dataset, seed: int, scoring: Any, min_train: int
) -> tuple[Folds, list[Any]]:
    """Return the outer folds, and an inner ``cv`` for each.

    If one of the two levels tests on later rows and the other is a number, both test on later rows.
    Folds that are drawn for that purpose leave an inner split at least ``min_train`` rows to train
    on, where they can.
    """

    def inner_folds(cv: Any, outer: Folds) -> Folds:
        """Split the smallest training set as the selector will, before any long work."""
        train = min((train for train, _ in outer), key=len)
        try:
            with recorded():  # The selector gives the same warnings when it is fitted.
                part = data.part(train)
                cv = min(_INNER_FOLDS, most_folds(part)) if cv is None else cv
                return draw_folds(cv, part, seed, needs=needs_of(scoring))
        except ValueError as error:
            raise ValueError(
                f"The inner split, the selector's cv={cv!r}, fails on the {len(train)} training "
                "rows of an outer fold. Give assess a cv with larger training sets, or the "
                f"selector a cv that needs fewer rows. The cause: {error}"
            ) from error

    if outer_cv is None:
        outer_cv = min(_OUTER_FOLDS, most_folds(data))
    candidates = [outer_cv]
    if is_a_count(outer_cv) and not is_a_count(inner_cv):
        with recorded():
            forward = draw_folds(inner_cv, data, seed).forward
        if forward:
            count = check_integer("cv", outer_cv, minimum=2)
            # Shorter test sets, and at last no window, leave more rows to the first inner split.
            sizes = [forward.test_size, *(max(1, data.n_rows // (k * count)) for k in (2, 4))]
            candidates = [
                TimeSeriesSplit(count, gap=forward.gap, max_train_size=window, test_size=size)
                for window, size in product(dict.fromkeys([forward.max_train_size, None]), sizes)
            ]
    for candidate in candidates[:-1]:
        with suppress(ValueError):
            outer = draw_folds(candidate, data, seed)
            if min(len(train) for train, _ in inner_folds(inner_cv, outer)) >= min_train:
                return outer, [inner_cv] * len(outer)

    outer = _held_out(candidates[-1], data, seed, scoring)
    inner = [inner_cv] * len(outer)
    if outer.forward and is_a_count(inner_cv):
        count, gap = inner_cv or _INNER_FOLDS, outer.forward.gap
        inner = [_forward_splitter(count, gap, len(train), min_train) for train, _ in outer]
    inner_folds(inner[np.argmin([len(train) for train, _ in outer])], outer)
    return outer, inner


def outer_folds(outer_cv: Any, inner_cv: Any, data: Dataset, seed: int, scoring: Any) -> Folds:
    """Return the outer folds for a selector that keeps its own ``cv``, and may have none."""
    if is_a_count(outer_cv) and not is_a_count(inner_cv):
        forward = None
        with suppress(ValueError), recorded():
            forward = draw_folds(inner_cv, data, seed).forward
        if forward:
            return nested_splits(outer_cv, inner_cv, data, seed, scoring, 2)[0]
    cv = min(_OUTER_FOLDS, most_folds(data)) if outer_cv is None else outer_cv
    return _held_out(cv, data, seed, scoring)


def _held_out(cv: Any, data: Dataset, seed: int, scoring: Any) -> Folds:
    """Return the outer folds. A number gives blocks if the order of the rows is ambiguous."""
    return held_apart(
        draw_folds(cv, data, seed, needs=needs_of(scoring), in_row_order=data.has_ambiguous_order),
        "cv",
    )


def shuffled_folds(outer: Folds, data: Dataset, seed: int, scoring: Any) -> Folds:
    """Return the shuffled folds that go beside blocks of an ambiguous order, or else none."""
    if outer.are_given or not data.has_ambiguous_order:
        return Folds()
    return draw_folds(len(outer), data, seed, needs=needs_of(scoring))


def held_apart(folds: Folds, argument: str) -> Folds:
    """Return outer folds, unless one of them trains on a row that it tests."""
    for number, (train, test) in enumerate(folds):
        if len(shared := np.intersect1d(train, test)):
            raise ValueError(
                f"Split {number} of {argument} both trains and tests on {len(shared)} row(s), such "
                f"as row {shared[0]}, so its test errors would not be held out: leave the test "
                "rows out of the training rows."
            )
    return folds


def _forward_splitter(n_folds: int, gap: int, n_rows: int, min_train: int) -> TimeSeriesSplit:
    """Return the usual ``TimeSeriesSplit``, or shorten its test sets if the gap leaves no room."""
    if n_rows - gap - n_folds * (n_rows // (n_folds + 1)) >= min_train:
        return TimeSeriesSplit(n_folds, gap=gap)
    n_tested = n_rows - gap - max(min_train, (n_rows - gap) // 2)
    # R² needs two test rows.
    n_folds = min(n_folds, max(2, n_tested // 2))
    return TimeSeriesSplit(n_folds, gap=gap, test_size=max(2, n_tested // n_folds))
