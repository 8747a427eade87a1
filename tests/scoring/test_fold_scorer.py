"""Fitted models and stored outputs get the score that scikit-learn's scorer gives."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, get_scorer, make_scorer
from sklearn.model_selection import KFold

from deap_fs.data import Dataset, draw_folds
from deap_fs.scoring import CrossValidation, FoldScorer, responses_of

X, CODES = make_classification(90, 5, n_informative=3, n_classes=3, random_state=0)
LABELS = np.array(["a", "b", "c"])[CODES]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 90)
SETS = [np.arange(40), np.r_[20:90, 20:30]]


def reads_x(model, X, y, sample_weight):
    return np.average((model.predict(X) == y) * np.abs(X[:, 0]), weights=sample_weight)


def scorer_on(sets, scoring):
    data = Dataset(X, LABELS, sample_weight=WEIGHTS)
    validation = CrossValidation(data, LogisticRegression(), scoring, draw_folds(KFold(2), data))
    return FoldScorer(validation.on_tests(sets)), data


def expected(scoring, model, rows):
    return get_scorer(scoring)(model, X[rows], LABELS[rows], sample_weight=WEIGHTS[rows])


@pytest.mark.parametrize(
    "scoring",
    [
        "f1_macro",
        "roc_auc_ovr",
        "neg_log_loss",
        "top_k_accuracy",
        make_scorer(cohen_kappa_score),
        reads_x,
    ],
)
def test_models_and_their_outputs_score_alike_on_any_sets_of_rows(scoring):
    model = LogisticRegression().fit(X, LABELS)
    scorer, data = scorer_on(SETS, scoring)
    wanted = [expected(scoring, model, rows) for rows in SETS]
    stored = responses_of(model, X, data)
    assert scorer.of_responses(stored, np.concatenate(SETS)) == pytest.approx(wanted)
    scores = [scorer_on([rows], scoring)[0].of_model(model, X[rows]) for rows in SETS]
    assert scores == pytest.approx(wanted)


def test_a_predicted_label_that_y_lacks_is_left_to_the_scorer():
    model = LogisticRegression().fit(X, np.where(CODES == 1, "ab", LABELS))
    scorer, _ = scorer_on(SETS[:1], "f1_macro")
    assert scorer.of_model(model, X[SETS[0]]) == expected("f1_macro", model, SETS[0])


def test_outputs_that_the_scorer_refuses_get_no_score():
    scorer, _ = scorer_on(SETS[:1], "roc_auc_ovr")
    not_summing_to_one = {"predict_proba": np.full((90, 3), 0.5)}
    assert np.isnan(scorer.of_responses(not_summing_to_one, SETS[0])).all()
