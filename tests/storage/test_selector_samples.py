"""Checkpoints that the selector and `assess` wrote in earlier versions must stay readable."""

import shutil
from pathlib import Path

import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.naive_bayes import GaussianNB

from deap_fs import KNNClassifier, ParetoFeatureSelector, assess
from deap_fs.storage import read

X, y = load_iris(return_X_y=True)


def run(call, path=None):
    if call == "assess":
        return repr(assess(ParetoFeatureSelector(random_state=0), X, y, cv=2, checkpoint=path))
    return repr(ParetoFeatureSelector(random_state=0, checkpoint=path).fit(X, y).subsets_)


@pytest.mark.parametrize(
    ("call", "stored"),
    [
        (
            "selector",
            "1 *       0.04667       0.036   0.04667         x3\n2         0.04333       0.035",
        ),
        ("assess", "Held-out error 0.0933 ± 0.038"),
    ],
)
def test_a_sample_gives_its_result_without_new_work(call, stored, tmp_path, monkeypatch):
    path = shutil.copy(Path(__file__).with_name(f"format1.{call}.ckpt"), tmp_path)
    monkeypatch.delattr("deap_fs.selector._estimator.method_for")
    assert stored in run(call, path)


def test_an_unfinished_fit_of_format_1_keeps_its_model_and_the_front_of_its_search(tmp_path):
    for sample in Path(__file__).parent.glob("format1.unfinished.ckpt*"):
        shutil.copy(sample, tmp_path)
    path = tmp_path / "format1.unfinished.ckpt"
    selector = ParetoFeatureSelector(pop_size=6, random_state=0, checkpoint=path)
    first = list(selector.fit(*load_wine(return_X_y=True)).subsets_)
    assert isinstance(selector.estimator_[-1], KNNClassifier)
    found = read(path, "selector checkpoint").content["state"]["found"]
    assert found == [(4, 6, 10, 12), (9, 11, 12), (11, 12), (11,)]
    assert list(selector.fit(*load_wine(return_X_y=True)).subsets_) == first
    assert list(tmp_path.iterdir()) == [path]


def test_an_assessment_of_format_2_goes_on_from_within_its_first_fold(tmp_path):
    for sample in Path(__file__).parent.glob("format2.assess.ckpt*"):
        shutil.copy(sample, tmp_path)
    assert len(list(tmp_path.iterdir())) == 3
    selector = ParetoFeatureSelector(GaussianNB(), search="nsga2", pop_size=4, random_state=0)
    report = assess(selector, X, y, cv=2, checkpoint=tmp_path / "format2.assess.ckpt")
    assert report.fold_errors.tolist() == assess(selector, X, y, cv=2).fold_errors.tolist()


def test_a_fit_of_format_2_that_was_stopped_in_its_search_keeps_the_front_of_it(tmp_path):
    for sample in Path(__file__).parent.glob("format2.unfinished.ckpt*"):
        shutil.copy(sample, tmp_path)
    path, (X, y) = tmp_path / "format2.unfinished.ckpt", load_breast_cancer(return_X_y=True)
    selector = ParetoFeatureSelector(GaussianNB(), random_state=0, checkpoint=path)
    assert selector.fit(X[:300], y[:300]).picked_.search_error < 0.1
    assert read(path, "selector checkpoint").content["state"]["found"]
    assert list(tmp_path.iterdir()) == [path]
