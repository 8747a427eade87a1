"""Checkpoints that the selector and `assess` wrote in format 1 must stay readable."""

import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from deap_fs import ParetoFeatureSelector, assess

X, y = load_iris(return_X_y=True)


def run(call, path=None):
    if call == "assess":
        return repr(assess(ParetoFeatureSelector(random_state=0), X, y, cv=2, checkpoint=path))
    return repr(ParetoFeatureSelector(random_state=0, checkpoint=path).fit(X, y).subsets_)


@pytest.mark.parametrize(
    ("call", "stored"),
    [
        ("selector", "2         0.04333       0.035   x2, x3"),
        ("assess", "Held-out error 0.0933 ± 0.038"),
    ],
)
def test_a_sample_gives_its_result_without_new_work(call, stored, tmp_path, monkeypatch):
    path = shutil.copy(Path(__file__).with_name(f"format1.{call}.ckpt"), tmp_path)
    monkeypatch.delattr("deap_fs.search.base.Search.run")
    assert stored in run(call, path)
