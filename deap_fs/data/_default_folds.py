"""The folds that a number stands for.

They are scikit-learn's own wherever those are sound. If rows have copies or follow one another in
time, or if a fold would lack a class that the scorer needs, the rows are dealt into folds here.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer
from sklearn.tree import DecisionTreeClassifier

from deap_fs._runtime.relay import recorded
from deap_fs._tables import name_list
from deap_fs.data._dataset import Dataset

Fold = tuple[np.ndarray, np.ndarray]


def default_folds(
    n_folds: int, data: Dataset, seed: int | None, scoring: Any
) -> tuple[list[Fold], list[str]]:
    """Return at most ``n_folds`` folds, and sentences on how they depart from the usual ones.

    There are no folds if groups and copies can't be kept together while every class is trained on.
    """
    structure, strata = data.structure, _strata(data)
    rows, notes = structure.originals, _notes(data)
    if structure.order == "sorted" and seed is None:
        seed = 0  # Consecutive folds would test only on values that they never train on.
        notes.append("The rows are sorted, so they were shuffled before they were split.")
    # In how many units, which are rows, groups or sets of copies, each stratum has a row.
    pairs = np.unique(strata[rows] * data.n_rows + structure.units[rows])
    n_units = np.bincount(pairs // data.n_rows, minlength=strata.max() + 1)
    splittable = n_units > 1

    # Without a seed and without groups, scikit-learn's folds are blocks of rows.
    are_blocks = seed is None and data.groups is None
    are_sound = not structure.has_copies and (are_blocks or structure.order != "time")
    plain = plain_folds(n_folds, data, seed) if are_sound else []
    if _are_usable(plain, strata, n_units > 0, splittable):
        return plain, notes
    needed = _needed(data, scoring, splittable)
    if not splittable.all() and _fails_without_a_class(data, scoring):
        lone = name_list(list(map(repr, data.classes[~splittable].tolist())), 5)
        if splittable.sum() < 2:
            raise ValueError(
                f"The scorer needs every class in each fold, but class {lone} has a single row, "
                "group or set of copies: give more rows, or use another scoring."
            )
        rows = rows[splittable[strata[rows]]]
        notes.append(f"The folds leave out class {lone}: the scorer needs two rows of a class.")
    elif _are_usable(plain, strata, needed, splittable):
        return plain, notes

    most = min(n_folds, len(np.unique(structure.units[rows])), *n_units[needed])
    for count in range(most, 1, -1):
        # Blocks of the whole table leak least. Where they lack a class, each class has its own.
        for by_stratum in (False, True) if structure.order == "time" else (True,):
            places = _deal(data, rows, strata, count, seed, by_stratum)
            folds = [_fold(data, rows, places == place, strata) for place in range(count)]
            tested = needed if by_stratum else needed | (n_units >= count)
            if _are_usable(folds, strata, tested, splittable):
                if count < n_folds:
                    notes.append(f"There are {count} folds, not {n_folds}: {_cause(data, needed)}.")
                return folds, notes
    return [], []


def plain_folds(n_folds: int, data: Dataset, seed: int | None) -> list[Fold]:
    """Return the folds of scikit-learn's usual splitter, or none if it refuses the rows."""
    groups, shuffle = data.groups, seed is not None
    seed = None if seed is None else seed % 2**32
    if groups is None:
        kind = model_selection.StratifiedKFold if data.classification else model_selection.KFold
    elif not data.classification:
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


def _strata(data: Dataset) -> np.ndarray:
    """Return the classes, or for regression which rows differ from a value that most rows have."""
    if data.classification:
        return data.target
    differs = data.target != np.sort(data.target)[data.n_rows // 2]
    return (differs & (differs.mean() < 0.5)).astype(np.intp)


def _are_usable(
    folds: list[Fold], strata: np.ndarray, tested: np.ndarray, trained: np.ndarray
) -> bool:
    """Say whether every fold has rows, and tests and trains on the strata that are flagged."""
    return bool(folds) and all(
        len(rows) and np.bincount(strata[rows], minlength=len(flags))[flags].all()
        for fold in folds
        for rows, flags in zip(fold, (trained, tested))
    )


def _needed(data: Dataset, scoring: Any, splittable: np.ndarray) -> np.ndarray:
    """Return which strata every test fold must have, for its score to mean what it should."""
    if not data.classification:  # R² is undefined on a constant target.
        return splittable
    every = np.arange(len(data.classes))
    if len(every) == 2:
        # On one class, only a mean over rows, such as accuracy, still measures the same thing.
        scores = _trial_scores(data, scoring, DummyClassifier(), [0, 0, 0, 1], [0, 1, 1, 1])
        return splittable & (not np.allclose(scores, [0.75, 0.25]))
    whole, part = _trial_scores(data, scoring, DecisionTreeClassifier(), every, every[1:])
    return splittable & (np.isfinite(whole) and not np.isclose(whole, part))


def _fails_without_a_class(data: Dataset, scoring: Any) -> bool:
    if not data.classification:
        return False
    every = np.arange(len(data.classes))
    whole, part = _trial_scores(data, scoring, DecisionTreeClassifier(), every, every[1:])
    return bool(np.isfinite(whole) and not np.isfinite(part))


def _trial_scores(data: Dataset, scoring: Any, model: Any, *samples: Any) -> list[float]:
    """Score on samples of class numbers a model that is fitted on the first, with them as X."""
    scores = [np.nan] * len(samples)
    with recorded():
        model.set_params(random_state=0).fit(np.c_[samples[0]], data.classes[samples[0]])
        for place, sample in enumerate(samples):
            with suppress(Exception):
                scorer = get_scorer("accuracy" if scoring is None else scoring)
                scores[place] = float(scorer(model, np.c_[sample], data.classes[sample]))
    return scores


def _deal(
    data: Dataset,
    rows: np.ndarray,
    strata: np.ndarray,
    n_folds: int,
    seed: int | None,
    by_stratum: bool,
) -> np.ndarray:
    """Return the fold that tests each of ``rows``.

    The units of each stratum are lined up, in row order or shuffled, and the line is cut into parts
    with about equal numbers of rows.
    """
    _, units, sizes = np.unique(data.structure.units[rows], return_inverse=True, return_counts=True)
    # A unit with rows of several strata goes with the rarest of them.
    rarity = np.bincount(strata[rows]).argsort(kind="stable").argsort()
    kinds = np.full(len(sizes), len(rarity))
    if by_stratum:
        np.minimum.at(kinds, units, rarity[strata[rows]])
    line = np.arange(len(sizes))
    if seed is not None and data.structure.order != "time":
        line = np.random.default_rng(seed).permutation(line)
    places, loads = np.empty(len(sizes), dtype=np.intp), np.zeros(n_folds)
    for kind in np.unique(kinds):
        own = line[kinds[line] == kind]
        if len(own) < n_folds:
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


def _fold(data: Dataset, rows: np.ndarray, is_tested: np.ndarray, strata: np.ndarray) -> Fold:
    """Return the tested rows, and for training all rows of their strata that are unrelated."""
    structure, test = data.structure, rows[is_tested]
    others = np.isin(strata, strata[rows]) & ~np.isin(structure.units, structure.units[test])
    train = np.flatnonzero(others)
    return train[~structure.related(train, test)], test


def _cause(data: Dataset, needed: np.ndarray) -> str:
    if not needed.any() or len(needed) == 1:
        return "there are too few rows or groups for more"
    if data.classification:
        return "more would leave a fold without a class that the scorer needs"
    return "more would leave a fold in which the target never varies"


def _notes(data: Dataset) -> list[str]:
    structure, notes = data.structure, []
    if structure.copies is not None:
        count = data.n_rows - len(np.unique(structure.copies))
        notes.append(
            f"{count:,} rows are copies or near-copies of other rows, and were kept on the same "
            "side of every split as those. If they are independent, pass a splitter as cv."
        )
    if structure.parents is not None:
        notes.append(
            f"{data.n_rows - len(structure.originals):,} rows lie between two other rows, as "
            "SMOTE's do. They were never tested, nor trained on while one of the two was tested."
        )
    if structure.order == "time":
        notes.append(
            "Neighbouring rows resemble each other, as rows in time order do, so they were tested "
            "in blocks of consecutive rows. If their order means nothing, shuffle them first."
        )
    return notes
