"""The folds that a number stands for.

They are scikit-learn's own wherever those are sound. If rows have copies or are tested in blocks of
time, or if a fold would lack a class that the scorer needs, the rows are dealt into folds here.
"""

from contextlib import suppress

import numpy as np
from sklearn import model_selection

from deap_fs._runtime.relay import recorded
from deap_fs.data._copies import first_equal, joined
from deap_fs.data._dataset import Dataset
from deap_fs.data._strata import LONGEST, Needs, describe_classes, needed_strata, strata_of

# At most this share of the rows is kept out of all test folds, so that every fold trains on them.
_MOST_UNTESTED = 0.1

Fold = tuple[np.ndarray, np.ndarray]


def default_folds(
    n_folds: int,
    data: Dataset,
    seed: int | None,
    needs: Needs | None,
    units: np.ndarray,
    times: np.ndarray | None,
) -> tuple[list[Fold], list[str]]:
    """Return at most ``n_folds`` folds, and sentences on how they depart from the usual ones.

    Rows with the same value in ``units`` stay together. With ``times``, so do rows of one time, and
    each fold tests a block of times. There are no folds if that leaves a class untrained.
    """
    strata, rows, notes = strata_of(data), np.arange(data.n_rows), list[str]()
    if times is not None:
        units = joined(first_equal(times), units)
    # In how many units, which are rows, groups or sets of copies, each stratum has a row.
    # Asking for the counts makes NumPy sort, which is quicker here than its hash table.
    pairs = np.unique_counts(strata * data.n_rows + units[:, None]).values
    n_units = np.bincount(pairs // data.n_rows, minlength=strata.max() + 1)
    splittable = n_units > 1

    # scikit-learn's splitters know of groups, but of no other rows that must stay together.
    known = rows if data.groups is None else first_equal(data.groups)
    are_sound = times is None and np.array_equal(units, known)
    plain = plain_folds(n_folds, data, seed) if are_sound else []
    if _are_usable(plain, strata, n_units > 0, splittable):
        return plain, notes
    needed, is_required = needed_strata(data, strata, needs)
    needed &= splittable
    trained = _always_trained(data, strata, units, n_units)
    if data.survival is not None:
        if not needed.any():
            raise ValueError(
                "y has too few events to cross-validate on: give at least two that are followed "
                "by longer times, in different groups if there are any."
            )
        # Without a seed, the folds are those of cross_val_score wherever each can be scored.
        if seed is None and _are_usable(plain, strata, needed, needed):
            return plain, notes
    elif is_required and not splittable.all():
        lone = describe_classes(data, ~splittable)
        if splittable.sum() < 2 or not data.is_single_output:
            raise ValueError(
                f"The scorer needs every class in each fold, but {lone} has a single row, "
                "group or set of copies: give more rows, or use another scoring."
            )
        rows = rows[splittable[strata[rows, 0]]]
        notes.append(f"The folds leave out {lone}: the scorer needs two rows of a class.")
    elif _are_usable(plain, strata, needed, trained):
        return plain, notes

    most = min(n_folds, len(np.unique(units[rows])), *n_units[needed])
    for count in range(most, 1, -1):
        # Blocks of the whole table leak least. Where they lack a class, each class has its own.
        for by_stratum in (False, True) if times is not None else (True,):
            places = _deal(units[rows], strata[rows], count, seed, times, by_stratum)
            if not data.is_single_output:
                _keep_for_training(places, strata[rows], units[rows], trained & ~needed)
            folds = [(rows[places != place], rows[places == place]) for place in range(count)]
            is_enough = by_stratum or data.survival is not None
            if _are_usable(
                folds, strata, needed if is_enough else needed | (n_units >= count), trained
            ):
                if count < n_folds:
                    notes.append(f"There are {count} folds, not {n_folds}: {_cause(data, needed)}.")
                if n_untested := int((places < 0).sum()):
                    notes.append(_untested_note(data, n_untested))
                return folds, notes
    return [], []


def plain_folds(n_folds: int, data: Dataset, seed: int | None) -> list[Fold]:
    """Return the folds of scikit-learn's usual splitter, or none if it refuses the rows."""
    groups, shuffle = data.groups, seed is not None
    seed = None if seed is None else seed % 2**32
    is_stratified = data.classification and data.is_single_output
    if groups is None:
        kind = model_selection.StratifiedKFold if is_stratified else model_selection.KFold
    elif not is_stratified:
        kind = model_selection.GroupKFold
    else:
        kind = model_selection.StratifiedGroupKFold
        if shuffle:
            # Its own shuffle loses the classes of the groups in scikit-learn 1.6. Renaming the
            # groups gives the folds of later versions.
            names, codes = np.unique(groups, return_inverse=True)
            groups = np.random.RandomState(seed).permutation(len(names)).argsort()[codes]
            shuffle, seed = False, None
    splitter = kind(n_folds, shuffle=shuffle, random_state=seed)
    rows = np.arange(data.n_rows)
    # It warns of a class with fewer rows than folds, which is routine in wide data.
    with suppress(ValueError), recorded():
        splits = splitter.split(rows, data.target, groups)
        return [(rows[train], rows[test]) for train, test in splits]
    return []


def _always_trained(
    data: Dataset, strata: np.ndarray, units: np.ndarray, n_units: np.ndarray
) -> np.ndarray:
    """Return the strata that every fold must train on.

    A model of several labels may refuse one that it has no row of, and a score that weighs by
    censoring refuses a time beyond its training rows. So a stratum of one unit counts too, unless
    such units have too many rows to leave untested.
    """
    trained = n_units > 1
    if data.is_single_output or data.task == "regression":
        return trained
    lone = n_units == 1
    if data.survival is not None:
        trained, lone = np.arange(len(lone)) < 0, np.arange(len(lone)) == LONGEST
    is_untested = np.isin(units, units[lone[strata].any(axis=1)])
    return trained | (lone & (is_untested.mean() <= _MOST_UNTESTED))


def _keep_for_training(
    places: np.ndarray, strata: np.ndarray, units: np.ndarray, flags: np.ndarray
) -> None:
    """Take a unit out of the tests wherever one fold would test all rows of a flagged stratum."""
    for stratum in np.flatnonzero(flags):
        own = np.flatnonzero((strata == stratum).any(axis=1))
        if np.ptp(places[own]) == 0:
            places[units == units[own[0]]] = -1


def _are_usable(
    folds: list[Fold], strata: np.ndarray, tested: np.ndarray, trained: np.ndarray
) -> bool:
    """Say whether every fold has rows, and tests and trains on the strata that are flagged."""
    return bool(folds) and all(
        len(rows) and np.bincount(strata[rows].ravel(), minlength=len(flags))[flags].all()
        for fold in folds
        for rows, flags in zip(fold, (trained, tested))
    )


def _deal(
    units: np.ndarray,
    strata: np.ndarray,
    n_folds: int,
    seed: int | None,
    times: np.ndarray | None,
    by_stratum: bool,
) -> np.ndarray:
    """Return the fold that tests each row.

    The units of each stratum are lined up, by time, in row order or shuffled, and the line is cut
    into parts with about equal numbers of rows.
    """
    firsts, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    # A unit with rows of several strata goes with the rarest of them.
    rarity = np.bincount(strata.ravel()).argsort(kind="stable").argsort()
    kinds = np.full(len(sizes), len(rarity))
    if by_stratum:
        np.minimum.at(kinds, units, rarity[strata].min(axis=1))
    line = np.arange(len(sizes)) if times is None else np.argsort(times[firsts], kind="stable")
    if seed is not None and times is None:
        line = np.random.default_rng(seed).permutation(line)
    places, loads = np.full(len(sizes), -1), np.zeros(n_folds)
    for kind in np.unique(kinds):
        own = line[kinds[line] == kind]
        if by_stratum and strata.shape[1] > 1 and times is None:
            # Rarer strata have already brought some units of this one into the folds.
            dealt = places[np.unique(units[(rarity[strata] == kind).any(axis=1)])]
            turns = np.bincount(dealt[dealt >= 0], minlength=n_folds) + np.c_[: len(own)]
            queue = np.lexsort((np.tile(loads, len(own)), turns.ravel()))
            places[own] = queue[: len(own)] % n_folds
        elif len(own) < n_folds:
            places[own] = loads.argsort(kind="stable")[: len(own)]
        else:
            middles = (sizes[own].cumsum() - sizes[own] / 2) / sizes[own].sum()
            steps = np.arange(n_folds)
            starts = np.searchsorted(middles, steps / n_folds)
            # A large unit must not leave the part beside it empty.
            starts = np.maximum.accumulate(starts - steps).clip(0, len(own) - n_folds) + steps
            places[own] = np.searchsorted(starts, np.arange(len(own)), "right") - 1
        loads += np.bincount(places[own], sizes[own], n_folds)
    return places[units]


def _cause(data: Dataset, needed: np.ndarray) -> str:
    if not needed.any() or len(needed) == 1:
        return "there are too few rows or groups for more"
    if data.survival is not None:
        return "more would leave a fold without an event"
    if data.classification:
        return "more would leave a fold without a class that the scorer needs"
    return "more would leave a fold in which the target never varies"


def _untested_note(data: Dataset, count: int) -> str:
    if data.survival is None:
        return (
            f"{count:,} row(s) were never tested, so that every fold trains on their rare labels."
        )
    return (
        f"{count:,} row(s) were never tested, so that every fold trains on the longest follow-up, "
        "which scores that weigh by censoring need."
    )
