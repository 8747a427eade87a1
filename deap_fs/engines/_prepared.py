"""Any fast engine behind column-wise preparation: each fold has one for its own prepared table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from deap_fs._runtime.pauses import pause
from deap_fs.data import WORKING_VALUES, Table, take_columns
from deap_fs.engines._base import Engine, FastEngine, Subsets, cut_batches
from deap_fs.engines._choice import FAST_ENGINES, fast_engine_for
from deap_fs.engines._general import GeneralEngine
from deap_fs.engines._pace import Pace
from deap_fs.engines._scaling import is_affine
from deap_fs.preparation import PreparedFold, as_scaler, scaler_and_model
from deap_fs.scoring import CrossValidation

# A table that is too large to keep is prepared again for each batch, so batches are long.
_BATCH = 256
# Preparation adds columns, but the many of a sparse encoding cost little. So many count at most.
_WIDEST = 4
# An engine for an iterative solver is checked on subsets of so many columns of the data.
_CHECKED_SIZES = 3, 10, 20


def engine_for(validation: CrossValidation, n_jobs: int | None, fast_path: bool) -> Engine:
    """Return the quickest engine that gives the estimator's own scores."""
    return (fast_path and _fast(validation, n_jobs)) or GeneralEngine(validation, n_jobs)


def _fast(validation: CrossValidation, n_jobs: int | None) -> Engine | None:
    table, estimator = validation.data.table, validation.estimator
    if validation.preparation is None:
        return fast_engine_for(validation, n_jobs)
    if not (table.text | table.missing & ~table.constant).any():
        # Fast engines apply a plain scaler themselves, without a copy of the table for each fold.
        (name, first), *others = estimator.steps
        estimator = Pipeline([(name, as_scaler(first, table)), *others])
        scaler, model = scaler_and_model(estimator)
        if not isinstance(model, Pipeline) and is_affine(scaler, table):
            return fast_engine_for(validation.with_estimator(estimator), n_jobs)
    model = scaler_and_model(validation.prepared_model)[1]
    if not any(type(model) in kind.models for kind in FAST_ENGINES):
        return None
    engine = PreparedEngine(validation, n_jobs)
    return engine if engine.is_fast() else None


class PreparedEngine:
    """Maps each subset to its prepared columns, and hands those to the fold's fast engine."""

    def __init__(self, validation: CrossValidation, n_jobs: int | None) -> None:
        assert validation.preparation is not None
        self.validation, self.preparation, self.n_jobs = validation, validation.preparation, n_jobs
        self.general = GeneralEngine(validation, 1)
        columns = np.random.default_rng(0).permutation(np.flatnonzero(self.preparation.covered))
        self.checked = [np.sort(np.roll(columns, -size)[:size]) for size in _CHECKED_SIZES]
        self.pace = Pace()

    def is_fast(self) -> bool:
        """Say whether the first fold has a fast engine for some usual subset, and take its pace."""
        folds = self.validation.folds
        if (prepared := self.preparation.of(folds[0])) is None:
            return False
        for columns in self.checked:
            if engine := self._engine(prepared, prepared.gives_sparse(prepared.outputs(columns)))[
                0
            ]:
                widening = max(1, prepared.X.shape[1] / self.validation.data.table.n_columns)
                is_large = len(folds) * prepared.X.size > WORKING_VALUES
                self.pace = engine.pace.times(len(folds) * min(widening, _WIDEST), grows=is_large)
                return True
        return False

    def fold_scores(self, subsets: Subsets) -> Iterator[Any]:
        folds, covered = self.validation.folds, self.preparation.covered
        for batch in self.pace.cut(cut_batches(subsets, _BATCH)):
            scores = np.full((len(batch), len(self.validation.scorers), len(folds)), np.nan)
            own = [place for place, columns in enumerate(batch) if covered[columns].all()]
            for number, fold in enumerate(folds):
                pause()
                if own and (prepared := self.preparation.of(fold)) is not None:
                    scores[own, :, number] = self._scores(prepared, [batch[place] for place in own])
            rows = scores.reshape(len(batch), -1)
            for columns, row, is_sure in zip(batch, rows.tolist(), np.isfinite(rows).all(axis=1)):
                yield row if is_sure else self.general.completed(columns, row)

    def _scores(self, prepared: PreparedFold, subsets: Subsets) -> np.ndarray:
        """Return each subset's scores on one fold, or NaN where the estimator must decide."""
        outputs, unknown = (
            list(map(prepared.outputs, subsets)),
            [np.nan] * len(self.validation.scorers),
        )
        scores = np.full((len(subsets), len(unknown)), np.nan)
        by_format: dict[bool, list[int]] = {}
        for place, own in enumerate(outputs):
            if len(own):
                by_format.setdefault(prepared.gives_sparse(own), []).append(place)
        for is_sparse, places in by_format.items():
            engine, held = self._engine(prepared, is_sparse)
            if engine is not None:
                results = engine.fold_scores([held.searchsorted(outputs[at]) for at in places])
                scores[places] = [unknown if isinstance(r, Exception) else r for r in results]
        return scores

    def _engine(
        self, prepared: PreparedFold, is_sparse: bool
    ) -> tuple[FastEngine | None, np.ndarray]:
        """Return the engine for the subsets that get one format, and the outputs that it holds."""
        if (key := (is_sparse, self.n_jobs)) not in prepared.engines:
            X, engine = prepared.X, None
            held = np.arange(X.shape[1]) if is_sparse else prepared.dense_outputs()
            if prepared.is_sparse and not is_sparse:
                has_room = len(held) * X.shape[0] <= WORKING_VALUES
                X = take_columns(X, held).toarray(order="F") if has_room else None
            checked = [np.flatnonzero(np.isin(held, prepared.outputs(c))) for c in self.checked]
            try:
                validation = self.validation.on_prepared(Table(X, copy=False), prepared)
            except ValueError:  # There is no table, or the steps made an infinite value.
                pass
            else:
                engine = fast_engine_for(
                    validation, self.n_jobs, list(filter(len, checked)) or None
                )
            prepared.engines[key] = engine, held
        return prepared.engines[key]

    def close(self) -> None:
        for prepared in self.preparation.kept():
            for engine, _ in prepared.engines.values():
                if engine is not None:
                    engine.close()
