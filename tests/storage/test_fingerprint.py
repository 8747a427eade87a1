"""Descriptions differ when the inputs do, and only then."""

import enum
import functools
import random
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deap import base
from scipy import sparse
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from deap_fs.storage import describe


def long_vector(middle):
    """Its repr leaves the middle out."""
    vector = np.zeros(5000)
    vector[2500] = middle
    return vector


def enclosing(k):
    def inner():
        return [k for _ in range(2)]

    return inner


def toolbox_with(k):
    toolbox = base.Toolbox()
    toolbox.register("mutate", random.gauss, k)
    toolbox.register("mate", lambda: toolbox.mutate(1))
    return toolbox


MAKERS = {
    "array": long_vector,
    "list": lambda k: long_vector(k).tolist(),
    "dict": lambda k: dict(enumerate(long_vector(k))),
    "set": lambda k: {"a", "b", str(k)},
    "text": lambda k: pd.DataFrame({"t": ["a", "bc"[k - 1], None], "n": [1, 2, np.nan]}),
    "column names": lambda k: pd.DataFrame({k: [1]}),
    "polars": lambda k: pl.DataFrame({"n": [2**60 + k, None], "x": [0.5, 1.0], "t": ["a", None]}),
    "null": lambda k: pl.DataFrame({"x": [0.5, [None, np.nan][k - 1]]}),
    "arrow": lambda k: pa.table({"t": ["a", "bc"[k - 1], None], "n": [1, 2, None]}),
    "arrow names": lambda k: pa.table({f"x{k}": [1]}),
    "labels": lambda k: pd.Series([1.0], index=[f"x{k}"]),
    "dates": lambda k: pd.DataFrame({"t": pd.to_datetime([f"202{k}"]), "s": ["a"]}),
    "records": lambda k: np.array([(k, "a")], dtype="i4,O"),
    "masked": lambda k: np.ma.masked_equal([1, 2], k),
    "sparse": lambda k: sparse.csc_array(np.eye(3, k=k)),
    "parameter": lambda k: make_pipeline(Ridge(alpha=long_vector(k))),
    "frozen": lambda k: FrozenEstimator(Ridge().fit([[0], [1]], [0, k])),
    "splitter": lambda k: KFold(3, shuffle=True, random_state=np.random.RandomState(k)),
    "given folds": lambda k: PredefinedSplit(long_vector(k)),
    "scorer": lambda k: make_scorer(fbeta_score, beta=k),
    "lambda": lambda k: lambda x, step=k: x + step,
    "closure": enclosing,
    "cached": lambda k: functools.cache(enclosing(k)),
    "ufunc": lambda k: [np.sin, np.cos][k - 1],
    "enum": lambda k: enum.Enum("Colour", "red green")(k),
    "generator": np.random.default_rng,
    "random": random.Random,
    "toolbox": toolbox_with,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_equal_inputs_match_and_others_do_not(make):
    first = describe(make(1))
    random.random()
    assert first == describe(make(1)) == describe(first)
    assert first != describe(make(2))
    assert " at 0x" not in repr(first)


def test_without_state_using_a_value_does_not_change_it():
    def settings(k):
        folds = KFold(3, shuffle=True, random_state=np.random.RandomState(0))
        return [folds, Ridge(k, random_state=folds.random_state), make_scorer(fbeta_score, beta=2)]

    used = settings(1)
    list(used[0].split(range(9)))
    assert describe(used) != describe(settings(1))
    first, second = (describe(settings(k), with_state=False) for k in (1, 2))
    assert describe(used, with_state=False) == first != second


def test_what_has_no_effect_is_left_out():
    def model(n_jobs):
        return BaggingClassifier(KNeighborsClassifier(n_jobs=n_jobs), n_jobs=n_jobs)

    X = np.arange(6.0).reshape(2, 3)
    assert describe(model(1)) == describe(model(2))
    assert describe(X) == describe(np.asfortranarray(X))
    assert describe(sparse.csr_array(X)) == describe(sparse.coo_matrix(X))
    assert describe(enclosing([])) == describe(enclosing(["a log"]))
    for make in np.random.default_rng, random.SystemRandom, threading.Lock, lambda: float("nan"):
        assert describe(make()) == describe(make())
