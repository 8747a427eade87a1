"""How `TableEncoder` encodes numbers and categories. Outputs have a row per output column."""

from collections import Counter
from collections.abc import Collection, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from deap_fs.data import Column, category_effects, cross_fitted_effects

# A column that varies by less than this share of its size differs only by rounding.
_FLAT = 1e-14
# Trees compute in float32. There, a column that varies by less than this share of its size would
# have under 256 distinct values per standard deviation, so it is centred even if it is not scaled.
_BLURRED = 2.0**-16


class Numbers:
    """Imputes and standardises all columns of numbers at once.

    Attributes
    ----------
    means, deviations : ndarray
    flagged : ndarray of bool
        The columns that get a second output, which says where they are missing.
    """

    def __init__(self, values: np.ndarray, impute: bool, scale: bool) -> None:
        self.impute, self.scale = impute, scale
        missing = np.isnan(values)
        n_known = np.count_nonzero(~missing, axis=1)
        self.empty = n_known == 0
        self.flagged = impute & missing.any(axis=1) & ~self.empty
        known = np.where(missing, 0.0, values)
        # Dividing by a power of two is exact, and keeps squares from overflowing.
        exponents = np.frexp(np.maximum(known.max(axis=1), -known.min(axis=1)))[1]
        np.ldexp(known, -exponents[:, None], out=known)
        means = known.sum(axis=1) / np.maximum(n_known, 1)
        np.subtract(known, means[:, None], out=known, where=~missing)
        deviations = np.sqrt(np.vecdot(known, known) / np.maximum(n_known, 1))
        self.means = np.ldexp(means, exponents)
        self.deviations = np.where(deviations > _FLAT, np.ldexp(deviations, exponents), 1.0)
        self.centred = (deviations > 0) & (deviations < _BLURRED)

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what `transform` subtracts from each column, and what it then divides by."""
        shifts = np.where(self.scale | self.centred, self.means, 0.0)
        return shifts, np.where(self.scale, self.deviations, 1.0)

    def transform(self, values: np.ndarray, categories: dict[int, np.ndarray]) -> np.ndarray:
        """Return all outputs, given the categories' blocks. It overwrites ``values``."""
        flags = np.isnan(values[self.flagged])
        if self.impute:
            np.copyto(values, self.means[:, None], where=np.isnan(values))
        if self.scale:
            values -= self.means[:, None]
            values /= self.deviations[:, None]
        else:
            values[self.centred] -= self.means[self.centred, None]
        values[self.empty] = 0.0  # The model has learned nothing about such a column.
        outputs, widths = with_blocks(values, categories, 1 + self.flagged)
        outputs[widths.cumsum()[self.flagged] - 1] = flags
        return outputs


class Categories:
    """Encodes one column of labels as dummies or, if they are many, by their mean targets.

    Labels are taken in the order in which they first appear, so their spelling changes nothing.
    A label that training never saw is read as the known one that spells the same number, if any.

    Attributes
    ----------
    places : dict
        The place of each label in ``outputs``. None stands for a missing value.
    outputs : ndarray of shape (output columns, labels + 1)
        The last column, which is all 0, serves labels that training never saw.
    suffixes : list of str
        What the name of each output column ends in.
    """

    def __init__(self, max_dummies: int) -> None:
        self.max_dummies = max_dummies

    def fit_transform(self, column: Column, targets: np.ndarray | None) -> np.ndarray:
        """Learn each label's outputs, and return the outputs of the training rows."""
        codes, labels = column.categories()
        seen = [*labels, None] if codes.min() < 0 else labels
        self.places = {label: place for place, label in enumerate(dict.fromkeys(seen))}
        codes, names = self._codes(codes, labels), list(self.places)
        counts = np.bincount(codes)
        if len(names) > self.max_dummies and targets is not None:
            self.outputs = category_effects(codes, len(names) + 1, targets).T
            self.suffixes = [f"_effect{number}" for number in range(len(self.outputs))]
            return cross_fitted_effects(codes, len(names), targets).T
        if len(names) <= 2:  # One centred dummy tells two labels apart.
            kept = np.array([len(names) - 1])
            dummy = (np.arange(len(names)) == kept) - counts[-1] / len(codes)
            self.outputs = np.append(dummy, 0)[None]
        else:
            kept = np.sort(np.argsort(-counts, kind="stable")[: self.max_dummies])
            self.outputs = (kept[:, None] == np.arange(len(names) + 1)).astype(np.float64)
        self.suffixes = [f"_{names[place]}" for place in kept]
        return self.outputs.take(codes, axis=1)

    def transform(self, column: Column) -> np.ndarray:
        """Return the outputs of any rows."""
        codes, labels = column.categories()
        known = respellings(labels, self.places)
        return self.outputs.take(self._codes(codes, [known.get(x, x) for x in labels]), axis=1)

    def _codes(self, codes: np.ndarray, labels: list[str]) -> np.ndarray:
        unknown = len(self.places)
        return np.array([self.places.get(label, unknown) for label in [*labels, None]])[codes]


def with_blocks(
    values: np.ndarray, blocks: dict[int, np.ndarray], repeats: np.ndarray | int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Replace some rows by blocks of rows, and repeat the others. It may overwrite ``values``.

    Also return how many rows each one became.
    """
    widths = np.full(len(values), repeats)
    widths[list(blocks)] = list(map(len, blocks.values()))
    joined, stops = values.repeat(widths, axis=0) if widths.max() > 1 else values, widths.cumsum()
    for at, block in blocks.items():
        joined[stops[at] - len(block) : stops[at]] = block
    return joined, widths


def respellings(labels: Iterable[Any], known: Collection[Any]) -> dict[Any, Any]:
    """Map each unknown label to the known one that spells the same number, if just one does.

    A trip through a CSV file turns "01" into 1, and one through a form turns 4.0 into "4.0".
    """
    new = {x: number for x in labels if x not in known and (number := _number(x)) is not None}
    if not new:
        return {}
    numbers = list(map(_number, known))
    counts, spellings = Counter(numbers), dict(zip(numbers, known))
    return {label: spellings[number] for label, number in new.items() if counts[number] == 1}


def _number(label: Any) -> Decimal | None:
    try:
        number = Decimal(str(label))  # As floats, long codes would be equal to their neighbours.
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


class Bins:
    """Bins of equal counts or, for a column of few values, a bin for each. NaN stays NaN."""

    def __init__(self, values: np.ndarray, max_bins: int) -> None:
        ranked, self.cuts = np.sort(values, axis=1), []
        ends = ranked[:, 1:] > ranked[:, :-1]  # NaN sorts last, and ends no run of equal values.
        for column, is_end, count in zip(ranked, ends, np.sum(~np.isnan(ranked), axis=1)):
            if np.count_nonzero(is_end) >= max_bins:
                self.cuts.append(np.unique(column[np.arange(1, max_bins) * count // max_bins]))
            else:
                self.cuts.append(column[:-1][is_end] / 2 + column[1:][is_end] / 2)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Transform the values in place, and return them."""
        for column, cuts in zip(values, self.cuts):
            np.copyto(column, cuts.searchsorted(column), where=~np.isnan(column))
        return values
