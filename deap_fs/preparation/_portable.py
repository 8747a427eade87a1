"""A fitted `TableEncoder`, restated in scikit-learn's steps and NumPy's functions.

`tabular` is not built from these steps, as they take many times as long to fit, and can neither
read untidy columns nor refuse a column that has changed its form.
"""

from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler
from sklearn.utils import check_array

from deap_fs._runtime.relay import recorded
from deap_fs.data import Column, Table, column_labels, is_frame, read_columns, take_columns
from deap_fs.preparation._encoder import TableEncoder
from deap_fs.preparation._encodings import respellings

# How Python, NumPy and pandas print a missing value.
_MISSING = "None", "nan", "<NA>", "NaT"


def chain(*steps: Any) -> Pipeline:
    """Return a Pipeline of transformers and plain functions, which passes arrays along."""
    wrapped = (FunctionTransformer(step) if callable(step) else step for step in steps)
    return make_pipeline(*wrapped).set_output(transform="default")


def portable_steps(encoder: Any, table: Table, columns: list[int]) -> list[tuple[str, Any]]:
    """Return fitted steps that find some columns, and do the work of ``encoder`` if there is one.

    Raises
    ------
    ValueError
        If the steps can't read a column as the encoder does.
    """
    # scikit-learn takes labels that are not text for positions.
    by_name = is_frame(table.X) and all(isinstance(x, str) for x in column_labels(table.X))
    keys: list[Any] = [table.names[column] if by_name else column for column in columns]
    X = table.given(columns) if by_name else table.X
    if encoder is None or encoder._for_sparse is not None:
        finder = ColumnTransformer(
            [("picked", "passthrough", keys)], sparse_threshold=1.0, verbose_feature_names_out=False
        )
        library = nw.from_native(X).implementation.value if is_frame(X) else "default"
        finder.set_output(transform=library)
        return [("columns", finder.fit(X)), *(encoder._for_sparse.steps if encoder else ())]
    parts = []
    for at, column in enumerate(read_columns(table.given(columns))):
        reader = _reader(encoder, at, column, take_columns(table.X, [columns[at]]))
        if reader is None:
            raise ValueError(
                f"scikit-learn's steps can't read {table.describe([columns[at]])} as tabular does, "
                "so the model can't be portable: convert it to plain numbers, dates or text labels "
                "with empty cells for missing values, both here and in new rows."
            )
        parts.append((f"column{at}", reader, [keys[at]]))
    finder = ColumnTransformer(parts).set_output(transform="default")
    return [("columns", finder.fit(X)), *_number_steps(encoder)]


def _reader(encoder: TableEncoder, at: int, column: Column, X: Any) -> Pipeline | None:
    """Return steps from a raw column to its unscaled outputs, or None if they misread X."""
    if categories := encoder.categories_.get(at):
        steps = _lookup(categories.places, categories.outputs.T)
        expected = categories.transform(column).T
    elif encoder.numbers_.empty[at]:
        return _lookup({}, np.zeros((2, 1)))
    else:
        steps, expected = _numbers(column), column.numbers(column.origin)[:, None]
    with suppress(TypeError, ValueError), recorded():
        if np.allclose(steps.fit_transform(X), expected, rtol=1e-15, atol=0, equal_nan=True):
            flagged = encoder.numbers_.flagged[at]
            return (
                chain(steps, make_union(chain(np.asarray), chain(np.isnan))) if flagged else steps
            )
    return None


def _numbers(column: Column) -> Pipeline:
    if not column.is_time:
        return chain(partial(check_array, dtype="float64", ensure_all_finite="allow-nan"))
    zero = np.zeros(1, "M8[us]" if column.is_date else "m8[us]")
    return chain(
        partial(np.asarray, dtype=zero.dtype.str),
        methodcaller("__sub__", zero),
        methodcaller("__truediv__", np.ones(1, "m8[s]")),
    )


def _lookup(places: dict[Any, int], outputs: np.ndarray) -> Pipeline:
    """Return steps that give each label its row of ``outputs``, and unknown labels the last row.

    Values are looked up as they print, so it does not matter which dtype holds them.
    """
    known = {label: place for label, place in places.items() if label is not None}
    numbers = []
    for label in known:
        with suppress(ValueError, OverflowError):
            numbers += [str(float(label)), str(int(float(label)))]
    spellings = known | {new: known[old] for new, old in respellings(numbers, known).items()}
    # Only its quotes tell the label "None" from a missing value.
    needs_quotes = not known.keys().isdisjoint(_MISSING)
    if needs_quotes:
        spellings |= {repr(kind(x)): at for x, at in spellings.items() for kind in (str, np.str_)}
    spellings |= dict.fromkeys(_MISSING, places.get(None, -1))
    return chain(
        partial(np.asarray, dtype="object"),
        partial(np.char.mod, "%r" if needs_quotes else "%s"),
        OrdinalEncoder(
            categories=[list(spellings)],
            dtype=np.int64,
            handle_unknown="use_encoded_value",
            unknown_value=-1,
        ),
        np.ravel,
        partial(np.take, outputs[[*spellings.values(), -1]], axis=0),
    )


def _number_steps(encoder: TableEncoder) -> list[tuple[str, Any]]:
    """Return the fitted steps that impute, scale and bin all outputs."""
    numbers, widths = encoder.numbers_, encoder.widths()
    is_number = ~numbers.empty
    is_number[list(encoder.categories_)] = False
    means, shifts, divisors = np.full((3, widths.sum()), [[0.0], [0.0], [1.0]])
    for outputs, values in zip((means, shifts, divisors), (numbers.means, *numbers.scaling())):
        outputs[(widths.cumsum() - widths)[is_number]] = values[is_number]
    steps = {"imputer": SimpleImputer()} if encoder.impute else {}
    steps["scaler"] = scaler = StandardScaler()
    if encoder.bins_:
        parts = [(f"output{at}", _bins(cuts), [at]) for at, cuts in enumerate(encoder.bins_.cuts)]
        steps["bins"] = ColumnTransformer(parts)
    for step in steps.values():
        step.set_output(transform="default").fit(means[None])
    # A fit on the training rows would round otherwise, which can move a value across a split.
    scaler.mean_, scaler.scale_ = shifts, divisors
    return list(steps.items())


def _bins(cuts: np.ndarray) -> Pipeline:
    """Return a staircase that rises just after each cut. KBinsDiscretizer would refuse NaN."""
    edges = np.c_[cuts, np.nextafter(cuts, np.inf)].ravel() if len(cuts) else np.arange(2.0)
    heights = np.minimum(np.arange(1, len(edges) + 1) // 2, len(cuts))
    return chain(partial(np.interp, xp=edges, fp=heights))
