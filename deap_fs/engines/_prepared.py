"""Fast engines behind column-wise steps: each fold gets an engine on its prepared table."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from deap_fs._runtime.pauses import pause
from deap_fs.data import WORKING_VALUES, Table, trial_fold
from deap_fs.engines._base import Engine, FastEngine, Subsets, cut_batches
from deap_fs.engines._choice import FAST_ENGINES, fast_engine_for
from deap_fs.engines._general import GeneralEngine
from deap_fs.engines._pace import Pace
from deap_fs.engines._scaling import is_affine
from deap_fs.engines.linear import LinearEngine, NewtonEngine
from deap_fs.preparation import PreparedFold, as_scaler, scaler_and_model
from deap_fs.scoring import CrossValidation

# A table that is too large to keep is prepared again for each batch, so batches are long.
_BATCH = 256
# The most by which added columns are taken to slow an engine, as sparse dummies cost little.
_WIDEST = 4
# The sizes of the subsets on which an engine is checked against an iterative solver.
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

    def is_fast(self) -> bool:
        """Say whether the first fold has a fast engine. A sample of a tall one is asked first."""
        folds = self.validation.folds
        tables = map(self.preparation.of, (trial_fold(folds, self.validation.data), folds[0]))
        return any(prepared is not None and self._engine(prepared) for prepared in tables)

    @cached_property
    def pace(self) -> Pace:
        """The pace of the first fold's engine, for all folds."""
        folds = self.validation.folds
        prepared = self.preparation.of(folds[0])
        if prepared is None or (engine := self._engine(prepared)) is None:
            return Pace()
        widening = max(1, prepared.X.shape[1] / self.validation.data.table.n_columns)
        is_large = len(folds) * prepared.size > WORKING_VALUES
        return engine.pace.times(len(folds) * min(widening, _WIDEST), grows=is_large)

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
        outputs = list(map(prepared.outputs, subsets))
        scores = np.full((len(subsets), len(self.validation.scorers)), np.nan)
        if engine := self._engine(prepared):
            places = [place for place, own in enumerate(outputs) if len(own)]
            for place, result in zip(places, engine.fold_scores([outputs[at] for at in places])):
                if not isinstance(result, Exception):
                    scores[place] = result
        return scores

    def _engine(self, prepared: PreparedFold) -> FastEngine | None:
        if self.n_jobs not in prepared.engines:
            prepared.engines[self.n_jobs] = self._new_engine(prepared)
        return prepared.engines[self.n_jobs]

    def _new_engine(self, prepared: PreparedFold) -> FastEngine | None:
        # A linear model has the same optimum on a sparse matrix as on an array.
        is_linear = (
            type(self.validation.prepared_model) in LinearEngine.models + NewtonEngine.models
        )
        if prepared.format_varies and not is_linear:
            return None
        try:
            validation = self.validation.on_prepared(Table(prepared.X, copy=False), prepared)
        except ValueError:  # The steps made no column, or an infinite value.
            return None
        checked = list(filter(len, map(prepared.outputs, self.checked)))
        return fast_engine_for(validation, self.n_jobs, checked or None)

    def close(self) -> None:
        for prepared in self.preparation.kept():
            for engine in filter(None, prepared.engines.values()):
                engine.close()
