"""Checkpoints that the selector and `assess` wrote in earlier versions must stay readable."""

import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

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


def test_an_assessment_of_format_2_goes_on_from_within_its_first_fold(tmp_path):
    for sample in Path(__file__).parent.glob("format2.assess.ckpt*"):
        shutil.copy(sample, tmp_path)
    assert len(list(tmp_path.iterdir())) == 3
    selector = ParetoFeatureSelector(GaussianNB(), search="nsga2", pop_size=4, random_state=0)
    report = assess(selector, X, y, cv=2, checkpoint=tmp_path / "format2.assess.ckpt")
    assert report.fold_errors.tolist() == assess(selector, X, y, cv=2).fold_errors.tolist()
