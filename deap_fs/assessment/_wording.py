"""A metric's name and its values, as a paper would give them."""

import math

_SPELLINGS = {"roc": "ROC", "auc": "AUC", "r2": "R²", "d2": "D²", "f1": "F1", "fbeta": "F-beta"}
_SPELLINGS |= {"ovr": "one-vs-rest", "ovo": "one-vs-one", "corrcoef": "correlation", "k": "k"}
_SPELLINGS |= {name: name.title() for name in ("brier", "cohen", "jaccard", "matthews", "poisson")}
# Beyond these powers of ten, numbers are written with an exponent.
_SMALLEST, _LARGEST = -5, 8


def metric_label(name: str, *, has_capital: bool = True) -> str:
    """Turn the name of a scorer or of its error, such as "1 - roc_auc", into words."""
    name = name.removeprefix("1 - ")
    if "." in name:  # a model's own score method
        return name
    words = " ".join(_SPELLINGS.get(word, word) for word in name.split("_") if word)
    return words[:1].upper() + words[1:] if has_capital else words


def number_format(error: float, is_loss: bool) -> str:
    """Return one format for a table of scores, which shows how those near this error differ."""
    power = math.floor(math.log10(abs(error))) if 0 < abs(error) < math.inf else -1
    if not is_loss:  # A score of 0.9996 must not read as 1.000.
        return f"z.{min(max(3, 1 - power), 1 - _SMALLEST)}f" if power < _LARGEST else ".2e"
    return f"z,.{max(0, 2 - power)}f" if _SMALLEST < power < _LARGEST else ".2e"


def rounded(value: float, low: float, high: float, *, keep_signs: bool = False) -> list[str]:
    """Write a value and its interval with the digits that the interval's width warrants.

    With ``keep_signs``, an interval that excludes 0 gets the digits that show it.
    """
    numbers, largest = (value, low, high), max(abs(value), abs(low), abs(high))
    if not 0 < high - low < math.inf:
        return [f"{number:z.3g}" for number in numbers]
    power = math.floor(math.log10(largest))
    # The last digit shown is between a fifth and a fiftieth of the width.
    last = max(math.floor(math.log10((high - low) / 5)), power - 5)
    last = min(last, power - 1)
    if keep_signs and (low > 0 or high < 0):
        last = min(last, math.floor(math.log10(min(abs(low), abs(high)))))
    form = f"z.{max(0, -last)}f" if _SMALLEST < power < _LARGEST else f".{power - last}e"
    return [format(number, form) for number in numbers]
