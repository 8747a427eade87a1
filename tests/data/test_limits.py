"""Jobs that can't fit are refused from their shapes alone."""

import math
import os

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import LeaveOneOut, LeavePOut

from deap_fs import FeatureSelectionProblem
from deap_fs.data import _limits as limits


@pytest.fixture
def one_gigabyte(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000000000\n")
    monkeypatch.setattr(limits, "_CONTAINER_LIMIT", tmp_path / "memory.max")


def test_memory_is_unbounded_where_nothing_tells_it(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sysconf", raising=False)
    monkeypatch.setattr(limits, "_CONTAINER_LIMIT", tmp_path / "absent")
    assert limits.memory_bytes() == math.inf


@pytest.mark.usefixtures("one_gigabyte")
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.broadcast_to(1.0, (10**6, 10**5)), "800.0 GB, over half of this machine's 1.0 GB"),
        (sparse.coo_matrix((5, 10**9)), "1,000,000,000 columns, and the limit is 10,000,000"),
        (sparse.coo_matrix((10**9, 5)), "1,000,000,000 rows, and the limit is 100,000,000"),
    ],
)
def test_a_table_that_is_too_large(X, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelectionProblem(X, [0, 1])


@pytest.mark.usefixtures("one_gigabyte")
@pytest.mark.parametrize("cv", [LeaveOneOut(), LeavePOut(3), 10_000], ids=repr)
def test_too_many_folds(cv):
    with pytest.raises(ValueError, match=r"splits of cv.*use fewer folds"):
        FeatureSelectionProblem(np.arange(20_000)[:, None], np.arange(20_000) % 2, cv=cv)


@pytest.mark.usefixtures("one_gigabyte")
def test_sparse_tables_count_by_their_values_and_by_their_folds():
    X, y = sparse.eye(400, 100_000), np.arange(400) % 2
    assert FeatureSelectionProblem(X, y).n_features == 100_000
    with pytest.raises(ValueError, match="100,000 columns in each of 400 folds"):
        FeatureSelectionProblem(X, y, cv=LeaveOneOut())


@pytest.mark.usefixtures("one_gigabyte")
def test_a_population_that_is_too_large():
    limits.check_population_size(1000, 100_000)
    with pytest.raises(ValueError, match="lower pop_size"):
        limits.check_population_size(10**7, 100)
