"""Reading a column of new rows as that of the training rows was read."""

import warnings
from typing import Any

import numpy as np

from deap_fs.data import Column

# A column with no number and more different words than this holds labels, not missing values.
_MAX_MARKS = 3


class Reading:
    """What a column held in training, so that new values can't silently mean something else.

    If training had a column of objects, the new rows may be the rest of that untidy column. Odd
    text in them then counts as missing, provided that some of their values can be read.

    Attributes
    ----------
    origin : int
        What is subtracted from the column's numbers.
    needs_digits : bool
        Whether it held whole numbers so long that floats could not tell them apart.
    """

    def __init__(self, column: Column) -> None:
        self.held_objects, self.held = not column.is_plain, " and ".join(column.forms)
        # Any value is a valid label, so only dates restrict the form of a category.
        self.forms = None if column.is_category and not column.is_date else column.comparable_forms
        self.marks = set() if column.is_category else set(column.words)
        self.origin = column.origin
        self.needs_digits = column.has_long_integers and (
            column.is_category or column.merges_as_floats
        )

    def check(self, column: Column, name: Any) -> None:
        """Refuse values that are on another scale than those of the training rows."""
        if self.needs_digits and column.has_long_floats:
            raise ValueError(
                f"X has floats in column {name!r}, which have lost the last digits of its long "
                "whole numbers: read it as text, or as integers that may be missing (Int64)."
            )
        for form in self._other_forms(column):
            if not (column.forms[form] and self._is_untidy(column)):
                raise ValueError(self._refusal(form, name))

    def numbers(self, column: Column, name: Any) -> np.ndarray:
        """Return the column as floats, or raise an error that says why it can't be read."""
        self.check(column, name)
        if not self._is_untidy(column):
            words = [word for word in column.words if word not in self.marks]
            if column.forms or len(words) <= _MAX_MARKS:
                words = [word for word in column.unread_values if word not in self.marks]
            if words:
                raise ValueError(self._refusal(repr(words[0]), name))
        if others := self._other_forms(column):
            message = f"{self._refusal(others[0], name)} These rows were read as missing."
            warnings.warn(message, UserWarning, stacklevel=2)
        return column.numbers(self.origin, self.forms if others else None)

    def _other_forms(self, column: Column) -> list[str]:
        return [form for form in column.forms if form not in self.forms] if self.forms else []

    def _is_untidy(self, column: Column) -> bool:
        return self.held_objects and len(self._other_forms(column)) < len(column.forms)

    def _refusal(self, found: str, name: Any) -> str:
        return (
            f"X has {found} in column {name!r}, which held {self.held} in training: convert the "
            "column to the form that it had then."
        )
