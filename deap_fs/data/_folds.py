"""Turn any ``cv`` argument into folds, and judge the folds that the user gave by their rows."""

import copy
from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import zscore

from deap_fs._checks import check_integer
from deap_fs._runtime.relay import Relay, recorded
from deap_fs.data._copies import MIN_SHARE, highest_share
from deap_fs.data._dataset import Dataset
from deap_fs.data._default_folds import Fold, default_folds, plain_folds
from deap_fs.data._limits import check_fold_count
from deap_fs.data._strata import Needs, describe_classes

# Of many folds, as in leave-one-out, about this many are searched for leaks.
_JUDGED_FOLDS = 100
# A sample grows where less than this share of the rows lies outside the largest class.
_MINORITY_SHARE = 0.06
# More rows would show rarer faults in a trial, and lengthen the set-up of every tall problem.
_TRIAL_ROWS = 20_000
_SORTED = (
    "y follows a smooth trend in the order of the rows, so they were taken as sorted, and "
    "shuffled. To measure a forecast, pass cv=TimeSeriesSplit()."
)
_AMBIGUOUS = (
    "Neighbouring rows resemble each other, as those of a series or a panel do, and the search's "
    "folds were shuffled. If the order means time or subjects, pass a splitter as cv, or groups."
)


class Forward(NamedTuple):
    """The settings of folds that always test on later rows, named as in ``TimeSeriesSplit``."""

    gap: int
    max_train_size: int | None
    test_size: int | None


class Folds(list[Fold]):
    """The training and test rows of each fold.

    Attributes
    ----------
    notes : tuple of str
        How the folds were drawn, or how they leak, in sentences that results print.
    forward : Forward or None
        Set if the user's folds always test on later rows than they train on.
    copied_share : float
        The share of a class, or of a regression target's variance, that the user's folds test while
        they train on copies of it. It is 0 if it is negligible.
    are_given : bool
        Whether the user gave the folds, and not just their number.
    are_blocks : bool
        Whether the rows are in order, by dates or ambiguously, and each fold tests a block of them.
    """

    notes: tuple[str, ...] = ()
    forward: Forward | None = None
    copied_share = 0.0
    are_given = are_blocks = False


def is_a_count(cv: Any) -> bool:
    """Say whether ``cv`` leaves it to the library to draw the folds."""
    return cv is None or isinstance(cv, Integral)


def draw_folds(
    cv: Any,
    data: Dataset,
    seed: int | None = None,
    *,
    needs: Needs | None = None,
    in_row_order: bool = False,
) -> Folds:
    """Return the folds for any ``cv``.

    Parameters
    ----------
    cv : int, None, splitter or iterable of (train, test) rows
    data : Dataset
    seed : int, optional
        It shuffles the rows for a number of folds, and seeds a splitter that has no seed. The
        selector and `assess` give one. For them a number of folds follows telling dates, and the
        user's own folds are checked for leaks.
    needs : callable, optional
        From `deap_fs.scoring.needs_of`. A number of folds is lowered if the scorer needs a class
        that some fold would lack.
    in_row_order : bool
        Whether a number of folds tests blocks of consecutive rows, although there is a seed.
    """
    if isinstance(cv, Folds):
        return cv
    check_fold_count(cv, data.table.X, data.y, data.groups)
    if is_a_count(cv):
        return _drawn_folds(5 if cv is None else cv, data, seed, needs, in_row_order)
    folds = _given_folds(cv, data, seed)
    folds.are_given, folds.forward = True, _forward_settings(folds, data.n_rows)
    if data.groups is not None:
        _keep_groups_apart(folds, data.groups, cv)
    if seed is not None:
        note_copies_across(folds, data)
        _judge_order(folds, data)
        folds.notes += (*_oversampling(data),)
    return folds


def _drawn_folds(
    cv: Any, data: Dataset, seed: int | None, needs: Needs | None, in_row_order: bool
) -> Folds:
    n_folds, times, notes = check_integer("cv", cv, minimum=2), None, []
    if n_folds > data.n_rows:
        raise ValueError(f"cv={cv} asks for more folds than the {data.n_rows} rows: lower it.")
    if seed is None:
        if not data.classification and data.structure.order == "sorted" and not data.dates:
            # Consecutive folds would test only on targets that they never train on.
            seed, notes = 0, [_SORTED]
    elif in_row_order:
        times = np.arange(data.n_rows)
    elif data.dates:
        times = data.dates.values
        notes = [f"y is autocorrelated along {data.dates.name!r}, so folds test blocks of dates."]
    else:
        notes = {"sorted": [_SORTED], "ambiguous": [_AMBIGUOUS], "none": []}[data.structure.order]
    drawn, departures = default_folds(n_folds, data, seed, needs, data.units, times)
    folds = Folds(drawn or plain_folds(n_folds, data, seed if times is None else None))
    if not folds or not all(len(test) for _, test in folds):
        raise ValueError(
            "The rows can't be split so that groups stay together and each fold trains on "
            "every class: give more groups, or pass folds of your own as cv."
        )
    folds.notes, folds.are_blocks = (*notes, *departures), times is not None
    note_copies_across(folds, data)
    if (copies := data.structure.copies) is not None and not folds.copied_share:
        folds.notes += (
            f"{data.n_rows - len(np.unique(copies)):,} rows are copies or near-copies of other "
            "rows, and were kept on the same side of every split as those. If they are "
            "independent, pass a splitter as cv.",
        )
    if seed is not None:
        folds.notes += (*_oversampling(data),)
    return folds


def most_folds(data: Dataset) -> int:
    """Return how many folds the rows can fill."""
    is_stratified = data.classification and data.is_single_output
    most = np.bincount(data.target).max() if is_stratified else data.n_rows // 2
    if data.groups is not None:
        most = min(most, len(np.unique(data.groups)))
    if most < 2:
        raise ValueError(
            f"{data.n_rows} sample(s) are too few to cross-validate on: give at least two groups, "
            "and two rows of some class, or four rows for regression."
        )
    return int(most)


def _given_folds(cv: Any, data: Dataset, seed: int | None) -> Folds:
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")
    if hasattr(cv, "split"):
        cv = copy.deepcopy(cv)  # It may own a generator.
        is_unseeded = getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True)
        if seed is not None and is_unseeded:
            cv.random_state = seed % 2**32
        with recorded() as log:
            cv = list(cv.split(data.table.X, data.y, data.groups))
        # A splitter may warn that it ignores groups, but its folds are checked against them.
        Relay().pass_on({kind: each for kind, each in log.items() if "groups" not in kind})
    rows, folds = np.arange(data.n_rows), Folds()
    for train, test in cv:
        folds.append((rows[train], rows[test]))
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    return folds


def _forward_settings(folds: Folds, n_rows: int) -> Forward | None:
    if not all(train.max() < test.min() for train, test in folds):
        return None
    gap = min(int(test.min() - train.max()) - 1 for train, test in folds)
    slides = any(train.min() > 0 for train, _ in folds)
    window = max(len(train) for train, _ in folds) if slides else None
    horizon = max(len(test) for _, test in folds)
    return Forward(gap, window, horizon if horizon < n_rows // (len(folds) + 1) else None)


def _keep_groups_apart(folds: Folds, groups: np.ndarray, cv: Any) -> None:
    """Refuse folds that split a group, but let a forward splitter skip the groups that it tests."""
    codes, is_splitter = np.unique(groups, return_inverse=True)[1], hasattr(cv, "split")
    for number, (train, test) in enumerate(folds):
        shared = np.isin(codes[train], codes[test])
        if not shared.any():
            continue
        if not (is_splitter and folds.forward):
            name = f"cv={type(cv).__name__}" if is_splitter else "The list of splits in cv"
            raise ValueError(
                f"{name} ignores groups: split {number} both trains and tests on group "
                f"{groups[train[shared]].tolist()[0]!r}. Use a number of folds, or a group "
                "splitter such as GroupKFold."
            )
        if shared.all():
            raise ValueError(
                "With these groups, cv has no earlier rows outside the groups that it tests on: "
                "drop groups to predict their own future, or use a group splitter."
            )
        folds[number] = train[~shared], test


def _judged(folds: Folds) -> list[Fold]:
    return folds[:: 1 + len(folds) // _JUDGED_FOLDS]


def note_copies_across(folds: Folds, data: Dataset) -> None:
    """Set ``copied_share`` and add a note, if the folds train on copies of their test rows."""
    if (copies := data.structure.copies) is None:
        return
    tested = np.concatenate([test for _, test in _judged(folds)])
    leaks = np.concatenate([np.isin(copies[test], copies[train]) for train, test in _judged(folds)])
    classes = data.target[tested] if data.classification else np.zeros_like(tested)
    share = highest_share(leaks, classes)
    if not data.classification and len(np.unique(target := data.target[tested])) > 1:
        share = max(share, np.average(leaks, weights=zscore(target / abs(target).max()) ** 2))
    if share >= MIN_SHARE:
        folds.copied_share = share
        folds.notes += (
            f"With the folds of cv, {leaks.mean():.0%} of the test rows have a copy or a "
            "near-copy among the training rows, which makes errors too low. Drop the copies, "
            "or let a number as cv keep them together, which it does where groups allow.",
        )


def _judge_order(folds: Folds, data: Dataset) -> None:
    """Set ``are_blocks`` for the user's folds, or add a note if they mix telling dates."""
    if not (data.dates or data.has_ambiguous_order):
        return
    ranks = np.unique_inverse(data.dates.values)[1] if data.dates else np.arange(data.n_rows)
    # In a block, only the first and the last row have a training row beside them.
    beside = [np.isin(ranks[test], ranks[train, None] + [-1, 1]) for train, test in _judged(folds)]
    folds.are_blocks = bool(folds.forward or np.concatenate(beside).mean() <= 0.5)
    if data.dates and not folds.are_blocks:
        folds.notes += (
            f"y is autocorrelated along {data.dates.name!r}, but the folds of cv train on the "
            "neighbours in time of test rows, so their errors are too low for new dates. A number "
            "as cv tests blocks of dates.",
        )


def _oversampling(data: Dataset) -> Iterator[str]:
    if data.is_single_output and (classes := data.structure.interpolated):
        flags = np.isin(np.arange(len(data.classes)), classes)
        yield (
            f"Many rows of {describe_classes(data, flags)} lie between two others, as SMOTE's do, "
            "which makes errors too low. Pass the original rows, and oversample inside the model."
        )


def trial_fold(folds: Folds, data: Dataset) -> Fold:
    """Return the first fold or, if it is tall, a fixed sample of it on which to try a model."""
    train, test = folds[0]
    if len(train) <= 2 * _TRIAL_ROWS or not data.is_single_output:
        return folds[0]
    is_in = np.random.default_rng(0).random(len(train)) < _TRIAL_ROWS / len(train)
    if data.classification:  # No class may be lost.
        is_in[_first_of_each_class(data, train)] = True
    return train[is_in], test[:: 1 + len(test) // _TRIAL_ROWS]


def sampled_folds(folds: Folds, data: Dataset, n_rows: int) -> Folds:
    """Return the folds cut to a fixed sample of about ``n_rows``, unless that is half of the rows.

    A sample holds more rows if it would otherwise have few outside the largest class.
    """
    target, has_classes = data.target, data.classification
    if has_classes:
        n_rows *= max(1, round(_MINORITY_SHARE / (1 - np.bincount(target).max() / len(target))))
    if 2 * n_rows >= len(target) or not data.is_single_output:
        return folds
    is_in = np.random.default_rng(0).permutation(len(target)) < n_rows
    for train, test in folds if has_classes else ():  # No fold may lose a class.
        for rows in train, test:
            is_in[rows[_first_of_each_class(data, rows)]] = True
    return Folds((train[is_in[train]], test[is_in[test]]) for train, test in folds)


def _first_of_each_class(data: Dataset, rows: np.ndarray) -> np.ndarray:
    # NumPy sorts narrow integers in linear time.
    labels = data.target[rows].astype(np.min_scalar_type(len(data.classes)))
    return np.unique(labels, return_index=True)[1]
