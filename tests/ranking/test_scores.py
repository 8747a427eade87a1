import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_selection import f_classif, f_regression

from deap_fs import f_statistic, mutual_information, relieff
from deap_fs.data import Dataset
from deap_fs.ranking import _relief as relief
from deap_fs.ranking import f_scores


def relieff_by_definition(X, y, k):
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    share, weights = np.bincount(y) / len(y), np.zeros(X.shape[1])
    for i, own in enumerate(y):
        for label in set(y):
            gaps = sorted((abs(X[j] - X[i]) for j in np.flatnonzero(y == label) if j != i), key=sum)
            if gaps:
                factor = -1 if label == own else share[label] / (1 - share[own])
                weights += factor * np.mean(gaps[:k], axis=0) / len(y)
    return weights


@given(st.integers(0, 10**6), st.integers(1, 10))
def test_relieff_follows_its_definition(seed, k):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(25, rng.integers(1, 70))), np.r_[rng.integers(3, size=24), 3]
    assert relieff(X, y, n_neighbors=k) == pytest.approx(relieff_by_definition(X, y, k))


@pytest.mark.parametrize("as_target", [np.sign, np.asarray], ids=["classes", "quantity"])
def test_relieff_sees_joint_effects_in_a_sample_of_rows(as_target, monkeypatch):
    monkeypatch.setattr(relief, "_MAX_ROWS", 300)
    X = np.random.default_rng(0).uniform(-1, 1, (500, 8))
    assert set(np.argsort(relieff(X, as_target(X[:, 2] * X[:, 5])))[-2:]) == {2, 5}


def test_a_sample_of_rows_keeps_a_rare_class():
    labels = np.r_[np.zeros(995, dtype=int), np.ones(5, dtype=int)]
    assert np.bincount(labels[relief.representative_rows(labels, True, 50)]).tolist() == [45, 5]


def test_f_is_scikit_learns_even_at_an_offset():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(60, 5)), rng.normal(size=60)
    assert f_statistic(X, y) == pytest.approx(f_regression(X, y)[0])
    assert f_statistic(X + 1e9, y > 0) == pytest.approx(f_classif(X, y > 0)[0], rel=1e-3)


def test_f_is_scikit_learns_on_rows_that_lack_some_of_many_classes():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(900, 5)), rng.integers(300, size=900)
    rows = np.flatnonzero(y % 7)
    found = f_scores(Dataset(X, y, task="classification"), rows)
    assert found == pytest.approx(f_classif(X[rows], y[rows])[0])


@pytest.mark.parametrize("score", [relieff, f_statistic, mutual_information])
@pytest.mark.parametrize("classification", [True, False])
def test_text_gaps_constants_and_sparse_input_are_scored(score, classification):
    rng = np.random.default_rng(2)
    y, noise = np.arange(80) % 2, rng.normal(size=80)
    gaps = np.where(rng.random(80) < 0.2, np.nan, noise)
    frame = pd.DataFrame({"gaps": gaps, "text": np.array(["u", "v"])[y], "flat": 1.0})
    scores = score(frame, y, classification=classification)
    assert np.isfinite(scores).all()
    assert scores.argmax() == 1
    X = np.c_[noise, noise + y]
    assert score(sparse.csr_matrix(X), y) == pytest.approx(score(X, y))
