"""The lookahead for a target of several outputs."""

from collections.abc import Sequence

import numpy as np

from deap_fs.data import Dataset, Fold
from deap_fs.ranking._lookahead import Lookahead

# Each output costs a lookahead's time and memory. The other orders and the search see all outputs.
_MAX_OUTPUTS = 6


def lookahead_for(
    data: Dataset, pool: np.ndarray, rows: np.ndarray, folds: Sequence[Fold] = ()
) -> Lookahead:
    """Return a `Lookahead` for any target."""
    outputs = data.outputs
    if len(outputs) == 1:
        return Lookahead(outputs[0], pool, rows, folds)
    # Prefer the outputs whose commonest value is rarest, as they carry the most information.
    outputs.sort(key=lambda each: np.unique_counts(each.target[rows]).counts.max())
    return _JointLookahead([Lookahead(each, pool, rows, folds) for each in outputs[:_MAX_OUTPUTS]])


class _JointLookahead(Lookahead):
    """Judges a column by its mean loss over the lookaheads of single outputs."""

    def __init__(self, parts: list[Lookahead]) -> None:
        self.parts, self.pool, self.rows = parts, parts[0].pool, parts[0].rows
        self._suggestions = {}

    def shortlist(
        self, subset: Sequence[int], places: np.ndarray, count: int, n_near: int = 48
    ) -> tuple[np.ndarray, np.ndarray]:
        if len(places) > count:
            share = max(1, 2 * count // len(self.parts))
            lists = [part.shortlist(subset, places, share, n_near)[0] for part in self.parts]
            places = np.unique(np.concatenate(lists))
        losses = [part.shortlist(subset, places, len(places), n_near)[1] for part in self.parts]
        return places, np.mean(losses, axis=0)
