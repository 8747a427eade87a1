"""The fast engine that the manual builds as an example works once it is listed."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import FeatureSelectionProblem
from deap_fs.engines import _choice


def test_one_class_and_one_line_make_a_fast_model(monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (code,) = (b for b in re.findall(r"```python\n(.*?)```", page, re.S) if "FastEngine" in b)
    names = {"np": np}
    exec(code, names)
    monkeypatch.setattr(_choice, "FAST_ENGINES", [*_choice.FAST_ENGINES, names["CentroidEngine"]])
    X, y = load_wine(return_X_y=True)
    model, masks = make_pipeline(StandardScaler(), NearestCentroid()), np.tri(13, dtype=bool)[1::4]
    problem = FeatureSelectionProblem(X, y, model, scoring="f1_macro")
    expected = [1 - cross_val_score(model, X[:, m], y, cv=3, scoring="f1_macro") for m in masks]
    assert problem.fold_errors(masks) == pytest.approx(np.array(expected))
    assert problem.uses_fast_path
    assert "_fitter" not in vars(problem._engine.general)
