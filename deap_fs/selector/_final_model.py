"""The model to ship: the one that judged the subsets, behind a step that finds its columns."""

from collections.abc import Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_like_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from deap_fs._tables import name_list
from deap_fs.data import (
    Column,
    Dataset,
    Folds,
    as_table,
    check_labels,
    column_labels,
    each_column,
    is_frame,
    is_missing,
    read_columns,
    take_columns,
    with_text_labels,
    zoned_columns,
)
from deap_fs.preparation import Reading, respellings
from deap_fs.scoring import CrossValidation


def fit_final_model(
    data: Dataset, estimator: Any, scoring: Any, columns: Sequence[int]
) -> Pipeline:
    """Fit the estimator on some columns of all rows, as it was fitted in each fold."""
    rows, positions = np.arange(data.n_rows), np.array(columns)
    validation = CrossValidation(data, estimator, scoring, Folds([(rows, rows)]))
    model = validation.fit(validation.model_for(positions), validation.table_of(positions), rows)
    names = [data.table.names[column] for column in columns] if is_frame(data.X) else None
    step = PickedColumns(list(columns), data.n_columns, names).fit(data.X)
    if type(model) is not Pipeline:
        return make_pipeline(step, model)
    # In one flat Pipeline, the last step is the predictor itself.
    return model.set_params(steps=[("pickedcolumns", step), *model.steps])


class PickedColumns(TransformerMixin, BaseEstimator):
    """Take some columns out of any table that has them, in the form that they had in ``fit``.

    A frame is read by name, so it may lack the other columns, have new ones, and be in any order.
    An array is read by position, and must be as wide as the whole table.

    Parameters
    ----------
    positions : list of int
        The places of the columns in the whole table.
    n_columns : int
        The width of the whole table.
    names : list of str, optional
        The names of the columns, if the whole table was a frame. Otherwise they are x0, x1 and so
        on, by their positions.

    Examples
    --------
    >>> PickedColumns([0, 2], n_columns=3).fit_transform([[1, 2, 3]]).tolist()
    [[1, 3]]
    """

    def __init__(self, positions: list[int], n_columns: int, names: list[str] | None = None):
        self.positions = positions
        self.n_columns = n_columns
        self.names = names

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the kind of table, and the dtypes of the columns."""
        picked = self._picked(X)
        self.kind_, self.is_sparse_ = type(picked), sparse.issparse(picked)
        self.library_, self.dtypes_ = None, {}
        if is_frame(picked):
            frame = nw.from_native(picked)
            self.library_ = frame.implementation
            self.dtypes_ = dict(picked.dtypes if is_pandas_like_dataframe(picked) else frame.schema)
        # Only these columns are checked later. The model may parse the others in its own way.
        self.readings_ = {
            place: reading
            for place, column in enumerate(() if self.is_sparse_ else read_columns(picked))
            if (reading := Reading(column)).needs_digits or column.is_time
        }
        validate_data(self, with_text_labels(as_table(X)), skip_check_array=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return the columns, in the order and the kind of table that the next step knows."""
        check_is_fitted(self)
        picked = self._picked(X)
        if self.is_sparse_:
            return picked if sparse.issparse(picked) else self.kind_(np.asarray(picked))
        picked = picked.toarray() if sparse.issparse(picked) else picked
        if self.readings_:
            names, columns = self.get_feature_names_out(), list(read_columns(picked))
            for place, reading in self.readings_.items():
                reading.check(columns[place], names[place])
        if self.library_ is None:
            return np.asarray(picked)
        if type(picked) is not self.kind_ or column_labels(picked) != list(self.dtypes_):
            picked = _in_library(picked, list(self.dtypes_), self.library_)
        restore = _with_pandas_dtypes if is_pandas_like_dataframe(picked) else _with_arrow_dtypes
        return restore(picked, self.dtypes_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns."""
        return np.array(self.names or [f"x{place}" for place in self.positions], dtype=object)

    def _picked(self, X: Any) -> Any:
        X = with_text_labels(as_table(X))
        names = self.get_feature_names_out().tolist()
        if is_frame(X) and not self._is_unnamed_whole(X):
            labels = column_labels(X)
            wanted, present = set(names), set(labels)
            if lacking := [repr(name) for name in names if name not in present]:
                raise ValueError(
                    f"X lacks the picked column{'s' * (len(lacking) > 1)} {name_list(lacking)}: "
                    f"the model needs {name_list(list(map(repr, names)))}."
                )
            X = take_columns(X, [place for place, label in enumerate(labels) if label in wanted])
            check_labels(X)
            return take_columns(X, list(map(column_labels(X).index, names)))
        if len(X.shape) != 2 or X.shape[1] != self.n_columns:
            raise ValueError(
                f"X has the shape {X.shape}, but an array must have rows of all {self.n_columns} "
                "columns. To give only the picked ones, pass a frame with columns named "
                f"{name_list(list(map(repr, names)))}."
            )
        X = take_columns(X, self.positions)
        return X.tocsr() if sparse.issparse(X) else X

    def _is_unnamed_whole(self, frame: Any) -> bool:
        """Say whether the fit had an array, and this frame is all of it under other names."""
        if self.names is not None or frame.shape[1] != self.n_columns:
            return False
        return set(column_labels(frame)) != {f"x{place}" for place in range(self.n_columns)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        takes = tags.input_tags
        takes.allow_nan = takes.sparse = takes.string = takes.categorical = True
        return tags


def _in_library(X: Any, names: list[str], library: Any) -> Any:
    """Return any dense table as a frame of one library, with the same values."""
    columns = {name: _plain(values, library) for name, (values, _) in zip(names, each_column(X))}
    frame = nw.from_dict(columns, backend=library)
    zoned = (frame[names[place]].dt.replace_time_zone("UTC") for place in zoned_columns(X))
    return frame.with_columns(*zoned).to_native()


def _plain(values: np.ndarray, library: Any) -> Any:
    """Turn objects into a list, from which any library infers a dtype."""
    if values.dtype != object:
        return values
    items = [None if is_absent else value for value, is_absent in zip(values, is_missing(values))]
    if Column(values, is_declared=False, has_dtype=True).has_long_integers:
        # Inference would round them, or overflow.
        if library.is_pandas_like():
            return np.array(items, dtype=object)
        known = np.array([item for item in items if item is not None], dtype=object)
        if not isinstance(known[0], str) and known.max() > np.iinfo(np.int64).max:
            return nw.new_series("", items, nw.UInt64, backend=library).to_native()
    return items


def _with_arrow_dtypes(X: Any, dtypes: dict[str, Any]) -> Any:
    """Give a polars or Arrow table the categories and the time zones that it had in ``fit``."""
    frame, categorical = nw.from_native(X), (nw.Categorical, nw.Enum)
    lost = [n for n in dtypes if dtypes[n] in categorical and frame[n].dtype not in categorical]
    casts = [frame[name].cast(nw.String).cast(nw.Categorical) for name in lost]
    for name in (frame.columns[place] for place in zoned_columns(X)):
        if zone := getattr(dtypes[name], "time_zone", None):
            casts.append(frame[name].dt.convert_time_zone(zone))
    return frame.with_columns(*casts).to_native()


def _with_pandas_dtypes(X: Any, dtypes: dict[str, Any]) -> Any:
    """Restore the dtypes of the fit, which pandas can't infer from a few new rows."""
    X = X.copy(deep=False)
    for name, dtype in dtypes.items():
        if dtype == "category":
            # A model may read the codes, so each known label keeps its own, and new ones follow.
            column, known = X[name].astype("category").cat, dtype.categories.tolist()
            given = column.categories.tolist()
            spelled = respellings(given, set(known))
            given = [spelled.get(label, label) for label in given]
            places = {label: place for place, label in enumerate(dict.fromkeys(known + given))}
            codes = np.array([*map(places.get, given), -1])[column.codes]
            labels = list(places) if len(places) > len(known) else dtype.categories
            X[name] = get_pandas().Categorical.from_codes(codes, labels, dtype.ordered)
        elif hasattr(dtype, "tz") and hasattr(X[name].dtype, "tz"):
            X[name] = X[name].dt.tz_convert(dtype.tz)  # A model may read the local hour.
        elif X[name].dtype != dtype and X[name].isna().all():
            X[name] = X[name].astype(np.float64 if dtype.kind in "biu" else dtype)
    return X
