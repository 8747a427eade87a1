"""The fast engine for k nearest neighbours: ours, and scikit-learn's."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler

from deap_fs.data import WORKING_VALUES
from deap_fs.engines._base import FastEngine, Subsets, cut_batches
from deap_fs.engines._pace import Pace
from deap_fs.engines._scaling import ScaledColumns
from deap_fs.engines.neighbours._estimators import KNNClassifier, KNNRegressor
from deap_fs.engines.neighbours._search import PER_SECOND, STEP_COLUMNS, NearestNeighbours
from deap_fs.engines.neighbours._settle import Rounding
from deap_fs.scoring import CrossValidation

# Planning a batch takes time that is cubic in its size.
_MAX_BATCH = 100
# A batch unpacks at most this many values of a sparse matrix, which is 16 MB.
_MAX_UNPACKED_VALUES = 2_000_000


class NeighboursEngine(FastEngine):
    """Euclidean neighbours with uniform weights or, in scikit-learn's, weights by distance.

    In our estimators, tied neighbours share the vote, and the kernel computes that. scikit-learn
    picks among them by its search algorithm, so a fold is fitted where the pick could matter.
    """

    models = KNNClassifier, KNNRegressor, KNeighborsClassifier, KNeighborsRegressor
    response_methods = "predict", "predict_proba"

    @staticmethod
    def supports(validation: CrossValidation, scaler: Any, model: Any) -> bool:
        fewest_rows = min(len(train) for train, _ in validation.folds)
        if model.n_neighbors is None or model.n_neighbors > fewest_rows:
            return False
        if type(model) in (KNNClassifier, KNNRegressor):
            return True
        is_minkowski_2 = model.metric == "minkowski" and model.p == 2
        return (
            (is_minkowski_2 or model.metric in ("euclidean", "l2"))
            and not model.metric_params
            and model.weights in ("uniform", "distance", None)
        )

    def __init__(
        self, validation: CrossValidation, columns: ScaledColumns, n_jobs: int | None
    ) -> None:
        super().__init__(validation, columns, n_jobs)
        table, folds, scaler = validation.data.table, validation.folds, columns.scaler
        self.max_columns = table.n_columns
        if table.is_sparse:
            self.max_columns = max(32, _MAX_UNPACKED_VALUES // table.n_rows)
        # Scaling in float32 rounds too coarsely to imitate: many folds would have to be fitted. If
        # memory allows, the scaler itself is run, and the kernel reads the model's own input.
        is_prescaled = (
            scaler is not None
            and columns.dtype == np.float32
            and not table.is_sparse
            and len(folds) * columns.values.size <= WORKING_VALUES
        )
        is_ours = type(self.model) in (KNNClassifier, KNNRegressor)
        unit = float(np.finfo(columns.dtype).eps) / 2
        uses_tree = is_ours or (self.model.algorithm.endswith("tree") and not table.is_sparse)
        rounding = Rounding(
            ties=unit if is_ours else 0.0,
            scaling=0.0 if scaler is None or is_prescaled else unit,
            scales_first=type(scaler) is MinMaxScaler and not is_prescaled,
            products=0.0 if uses_tree else unit if table.is_sparse else 2.0**-53,
        )
        if is_prescaled:
            X = columns.values.T.astype(np.float32)
            scaler = clone(scaler).set_output(transform="default")
            values = [scaler.fit(X[train]).transform(X).T for train, _ in folds]
            self.search = NearestNeighbours(np.array(values, np.float64), folds, rounding)
        else:
            scaling = None if scaler is None else (columns.origins, columns.factors)
            self.search = NearestNeighbours(columns.values, folds, rounding, scaling)
        per_column = self.search.n_pairs / PER_SECOND
        self.pace = Pace([STEP_COLUMNS * per_column, per_column], grows=True)

    def batches(self, subsets: Subsets) -> Iterator[Subsets]:
        limit = (lambda batch: self.max_columns) if self.validation.data.table.is_sparse else None
        return cut_batches(subsets, min(_MAX_BATCH, self.batch_size), limit)

    def responses(self, batch: Subsets) -> np.ndarray:
        data, wants_shares = self.validation.data, self.response_method == "predict_proba"
        if len(batch[0]) > self.max_columns:  # Too much of a sparse matrix would be unpacked.
            shape = (1, len(self.validation.tested.rows), len(data.classes))
            return np.full(shape if wants_shares else shape[:2], np.nan)
        vote = int(self.model.n_neighbors), data.target, len(data.classes)
        by_distance = getattr(self.model, "weights", None) == "distance"
        return self.search.responses(batch, *vote, wants_shares, self.n_jobs, by_distance)
