"""Which columns of X the output of a fitted Pipeline depends on."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from deap_fs._runtime.relay import recorded
from deap_fs.data import WORKING_VALUES, Table, mix_rows, take_rows
from deap_fs.preparation import is_columnwise, sources

# Each round cuts the suspected columns into this many parts. More parts need fewer rounds.
_PARTS = 16
# The most rows among which to look for a pair that differs in each output.
_ROWS = 2000


def columns_behind(
    steps: Sequence[Any], transform: Callable[[Any], Any], X: Any
) -> tuple[int, ...]:
    """Return the columns of X that the output of some fitted steps needs."""
    with suppress(Exception):  # A step that can't say where its outputs come from is tried below.
        origins, names = np.arange(X.shape[1]), [str(each) for each in range(X.shape[1])]
        for step in steps:
            if hasattr(step, "get_support") or hasattr(step, "support_"):
                support = step.get_support() if hasattr(step, "get_support") else step.support_
                origins = origins[support]
            elif is_columnwise(step):
                origins = origins[sources(step, [names[origin] for origin in origins])]
            else:
                break
        else:
            return tuple(np.unique(origins).tolist())
    with recorded():
        return _by_trying(transform, X)


def _by_trying(transform: Callable[[Any], Any], X: Any) -> tuple[int, ...]:
    """Give rows the values of other rows in some columns, and see whether the output changes."""

    def output(X: Any) -> np.ndarray:
        table = Table(transform(X))
        return table.dense(np.arange(table.n_columns)).T

    X = take_rows(X, np.random.default_rng(0).permutation(X.shape[0])[:_ROWS])
    whole = output(X)
    pairs, is_covered = [], np.zeros(whole.shape[1], dtype=bool)
    for place, values in enumerate(whole.T):
        if not is_covered[place] and (differs := ~_are_same(values, values[0])).any():
            pairs.append((0, int(differs.argmax())))
            is_covered |= ~_are_same(whole[0], whole[pairs[-1][1]])
    # Two rows may agree in a column by chance, so a few more pairs are tried.
    pairs += [(row - 1, row) for row in range(2, min(_PARTS, len(whole)))]
    own, other = np.vstack([pairs, np.fliplr(pairs)]).T
    needed, suspects = [], [np.arange(X.shape[1])]
    while suspects:
        parts = [part for each in suspects for part in np.array_split(each, min(_PARTS, len(each)))]
        if len(parts) * len(own) * X.shape[1] > WORKING_VALUES:
            break  # A step such as PCA mixes all columns, so all remaining suspects are needed.
        swapped = np.array([np.isin(np.arange(X.shape[1]), part) for part in parts])
        sources = np.where(swapped[:, None], other[:, None], own[:, None]).reshape(-1, X.shape[1])
        # The rows themselves come first, so that a step which names categories sees them all.
        mixed = mix_rows(X, np.vstack([np.tile(np.c_[: len(whole)], X.shape[1]), sources]))
        found = output(mixed)
        same = _are_same(found[len(whole) :].reshape(len(parts), len(own), -1), found[own])
        changing = [part for part, is_same in zip(parts, same) if not is_same.all()]
        needed += [part for part in changing if len(part) == 1]
        suspects = [part for part in changing if len(part) > 1]
    return tuple(sorted(int(column) for part in needed + suspects for column in part))


def _are_same(first: Any, second: Any) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
