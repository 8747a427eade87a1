"""Orders for trees and for models of unknown kind, from a small boosted model as a stand-in.

A fit of the stand-in takes a few milliseconds, so it can try what the user's model has no time for.
"""

from functools import cache

import numpy as np

from deap_fs.preparation import Bins
from deap_fs.ranking._boosting_kernel import N_BINS, boost
from deap_fs.ranking._forward import forward
from deap_fs.ranking._lookahead import sample_rows
from deap_fs.ranking._raw_columns import proxies
from deap_fs.ranking._sample import Sample, Subsets

# These keep an order to about half a second on a usual table.
_MAX_ROWS, _MAX_VALUES = 3000, 10_000_000
_DEPTH = 4
# The learning rate times the number of trees. More would begin to overfit a few hundred rows.
_TOTAL_RATE = 4.0
# Rows times trees, within bounds: with few rows, importances are noisy and trees are cheap.
_TREE_ROWS, _FEWEST_TREES, _MOST_TREES = 60_000, 30, 200
# The trees, folds and candidates of one forward step. Its time grows with their product.
_QUICK_TREES, _N_FOLDS, _SHORTLIST = 14, 3, 3
# Forward steps choose among the elimination's best columns, and after the last step follow it.
_FORWARD_POOL, _MOST_FORWARD_STEPS = 40, 20


def boosted_elimination_order(sample: Sample) -> Subsets:
    """Drop the columns whose splits gain least, many at first and then fewer, and fit again."""
    return sample.prefixes(sample.pool[sample.shared(_eliminated)])


def residual_order(sample: Sample) -> Subsets:
    """Add, at each step, the column that most lowers the stand-in's cross-validated loss.

    A few trees on the out-of-fold residuals name the candidates, so a near-copy of a chosen column,
    which elimination would keep, gives way to one that adds something.
    """
    booster = sample.shared(_Booster)
    ranked = sample.shared(_eliminated)[: max(_FORWARD_POOL, 2 * sample.max_size)]
    place_of = {column: place for place, column in enumerate(booster.columns.tolist())}
    fitted = cache(booster.cross_validated)

    def step(chosen: list[int], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = [place_of[column] for column in chosen if column in place_of]
        if len(chosen) >= len(sample.required) + _MOST_FORWARD_STEPS:
            return places, places
        start = fitted(frozenset(own))[0] if own else None
        candidates = ranked[places[:_FORWARD_POOL]]
        gains = booster.fit(np.r_[candidates, own], 8, 0.5, start=start, depth=3, total_rate=1.0)[1]
        by_gain = places[np.argsort(-gains[candidates], kind="stable")]
        shortlist = np.array(list(dict.fromkeys([places[0], *by_gain]))[:_SHORTLIST])
        return shortlist, np.array([fitted(frozenset([*own, ranked[p]]))[1] for p in shortlist])

    return forward(sample, sample.pool[ranked], step)


def _eliminated(sample: Sample) -> np.ndarray:
    """Return places in the pool, those that elimination keeps longest first."""
    booster = sample.shared(_Booster)
    places, required = np.split(np.arange(len(booster.columns)), [booster.n_candidates])
    n_trees = int(np.clip(_TREE_ROWS / len(booster.weights), _FEWEST_TREES, _MOST_TREES))
    dropped, gains = places[:0], np.zeros(len(booster.columns))
    while len(places) > 1:
        # As in a forest, trees that see only some columns spread the credit more steadily.
        share = 0.3 if len(places) > 10 else 0.6 if len(places) > 2 else 1.0
        gains = gains / 2 + booster.fit(np.r_[places, required], n_trees, share)[1]
        ranked = places[np.argsort(-gains[places], kind="stable")]
        n_kept = int(len(places) * (0.4 if len(places) > 60 else 0.7))
        places, dropped = ranked[:n_kept], np.r_[ranked[n_kept:], dropped]
    return np.r_[places, dropped]


class _Booster:
    """Boosted trees on the pool and then the required columns, with log loss for two classes."""

    def __init__(self, sample: Sample) -> None:
        data = sample.data
        limit = int(np.clip(_MAX_VALUES // len(sample.pool), 1000, _MAX_ROWS))
        rows = sample_rows(data, sample.rows, limit)
        self.n_candidates = min(len(sample.pool), _MAX_VALUES // len(rows))
        self.columns = np.r_[sample.pool[: self.n_candidates], sample.required]
        blocks = (
            proxies(data, each, rows) for each in data.table.column_blocks(len(rows), self.columns)
        )
        self.bins = np.concatenate([Bins(b, N_BINS).transform(b).astype(np.uint8) for b in blocks])
        self.weights, self.target = sample.weights(rows), sample.target(rows).T.copy()
        self.is_logistic, self.start = sample.has_two_classes, 0.0
        if self.is_logistic:
            self.target = (self.target > 0).astype(np.float64)
            self.start = float(np.log(self.target.mean() / (1 - self.target.mean())))
        self.rows_per_leaf = float(np.clip(len(rows) / 20, 2, 20))

    def fit(
        self,
        places: np.ndarray,
        n_trees: int,
        share: float = 1.0,
        *,
        trained: np.ndarray | bool = True,
        start: np.ndarray | None = None,
        depth: int = _DEPTH,
        total_rate: float = _TOTAL_RATE,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs for all rows, and each column's gain. A tree sees a share of them."""
        allowed = np.tile(places.astype(np.intp), (n_trees, 1))
        if share < 1:
            allowed = np.random.default_rng(0).permuted(allowed, axis=1)
            allowed = allowed[:, : int(np.ceil(share * len(places)))].copy()
        outputs = np.full(self.target.shape, self.start) if start is None else start.copy()
        gains, weights = np.zeros(len(self.bins)), self.weights * trained
        if weights.any():
            settings = depth, total_rate / n_trees, self.rows_per_leaf
            data = self.target, weights, self.is_logistic
            boost(self.bins, allowed, data, settings, outputs, gains)
        return outputs, gains

    def cross_validated(self, places: frozenset[int]) -> tuple[np.ndarray, float]:
        """Return the out-of-fold outputs with some columns, and their loss."""
        folds = np.random.default_rng(0).permutation(len(self.weights)) % _N_FOLDS
        held_out = np.empty(self.target.shape)
        for fold in range(_N_FOLDS):
            outputs, _ = self.fit(np.array(sorted(places)), _QUICK_TREES, trained=folds != fold)
            held_out[:, folds == fold] = outputs[:, folds == fold]
        if self.is_logistic:
            losses = np.logaddexp(0, held_out) - self.target * held_out
        else:
            losses = (held_out - self.target) ** 2
        return held_out, float(losses.sum(axis=0) @ self.weights)
