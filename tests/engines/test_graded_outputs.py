"""Probabilities and decision values of the exact engines, and their scorers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn import datasets, metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from deap_fs import FeatureSelectionProblem, KNNClassifier
from deap_fs.data import Dataset, draw_folds
from deap_fs.engines._choice import fast_engine_for
from deap_fs.engines._probabilities import softmax
from deap_fs.scoring import CrossValidation, FoldScorer
from deap_fs.scoring._stand_ins import StandIn
from tests.engines.test_fast_models import assert_matches, behind, some_masks, table

pytestmark = pytest.mark.filterwarnings("ignore")

LDA = LinearDiscriminantAnalysis


def of_shares(metric, **arguments):
    return make_scorer(metric, response_method="predict_proba", **arguments)


BINARY = ["roc_auc", "average_precision", "neg_log_loss", "neg_brier_score", "roc_auc_ovo"]
BINARY += [of_shares(metrics.average_precision_score, pos_label=0)]
BINARY += [of_shares(metrics.brier_score_loss, pos_label=0)]
BINARY += [
    make_scorer(metrics.average_precision_score, response_method="decision_function", pos_label=0)
]
MULTICLASS = [f"roc_auc_{s}{a}" for s in ("ovr", "ovo") for a in ("", "_weighted")]
MULTICLASS += ["average_precision", "neg_log_loss", "neg_brier_score", "roc_auc"]
MULTICLASS += [of_shares(metrics.average_precision_score, average="weighted")]
LOGITS = {
    "continuous": lambda z: z,
    "few values": np.round,
    "one value": np.zeros_like,
    "saturated": lambda z: 60 * z,
    "heavy tails": lambda z: z**7 / 9,
    "one outlier": lambda z: np.where(z == z.max(), 1e25, z / 1e3),
}


def scorer_for(labels, scoring, weights=None, tie=0.0):
    data = Dataset(np.arange(len(labels))[:, None], labels, sample_weight=weights)
    validation = CrossValidation(data, LogisticRegression(), scoring, draw_folds(KFold(2), data))
    return FoldScorer(validation, tie), validation


@settings(max_examples=120)
@given(
    st.sampled_from([(2, s) for s in BINARY] + [(4, s) for s in MULTICLASS]),
    st.sampled_from(list(LOGITS)),
    st.sampled_from([16, 70, 600]),
    st.booleans(),
    st.randoms(),
)
def test_vectorised_scorers_equal_scikit_learns(case, kind, n_rows, weighted, random):
    (n_classes, scoring), rng = case, np.random.default_rng(random.getrandbits(32))
    y = np.where(np.arange(n_rows) % (n_rows // 2) < 4, np.arange(n_rows), rng.poisson(1, n_rows))
    y %= n_classes
    weights = np.where(np.arange(n_rows) % (n_rows // 2) < 4, 0.3, rng.integers(0, 4, n_rows) / 3)
    weights = weights if weighted else None
    scorer, validation = scorer_for(y, scoring, weights)
    responses = LOGITS[kind](rng.normal(size=(n_rows, n_classes)) + np.eye(n_classes)[y])
    if (method := validation.scorer.response_method) == "predict_proba":
        responses = special.softmax(responses, axis=1)
    elif n_classes == 2:
        responses = responses[:, 1]
    for score, (_, test) in zip(scorer(responses[None])[0], validation.folds):
        model = StandIn(np.arange(n_classes), {method: responses[test]})
        options = {"sample_weight": weights[test]} if weighted else {}
        try:
            expected = get_scorer(scoring)(model, None, y[test], **options)
        except ValueError:
            expected = np.nan
        assert score == pytest.approx(expected, abs=1e-12, nan_ok=True)
        assert (scorer.vectorised is None) == np.isnan(expected)


def test_a_ranking_that_rounding_decides_is_in_doubt():
    values = np.array([[0.1, 0.3, 0.3, 0.7, 0.1, 0.3, 0.1 + 0.2, 0.7]])
    for scoring, worked in ("roc_auc", 3.5 / 4), ("average_precision", (1 + 2 / 3) / 2):
        scores = scorer_for([0, 0, 1, 1] * 2, scoring, tie=1e-10)[0](values)[0]
        assert scores == pytest.approx([worked, np.nan], nan_ok=True)


def test_a_ranking_of_nothing_but_near_ties_is_in_doubt():
    y = np.arange(16) % 2
    scorer = scorer_for(y, "roc_auc", tie=1e-10)[0]
    assert np.isnan(scorer(np.array([0.3 + 1e-13 * y, 0.3 - 1e-13 * y]))).all()


def test_probabilities_are_exact_from_underflow_to_saturation():
    z = np.r_[np.linspace(-760, 760, 4001), np.linspace(-1, 1, 999)]
    found = softmax(z[None, None], np.float64)[0, :, 1]
    assert found == pytest.approx(special.expit(z), rel=2e-15, abs=0)
    for n_classes in 2, 4:
        logits = np.array([z, -z / 2, np.zeros_like(z), np.full_like(z, -np.inf)])[:n_classes]
        expected = pytest.approx(special.softmax(logits, axis=0).T, rel=2e-15, abs=1e-323)
        assert softmax(logits[None], np.float64)[0] == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("log_base", [0.0, 1.0])
def test_shares_of_many_close_classes_are_not_taken_for_saturated(dtype, log_base):
    logits = np.random.default_rng(0).normal(0, 0.3, size=(8, 50))
    expected = special.softmax(logits, axis=0).T
    assert softmax(logits[None], dtype, log_base)[0] == pytest.approx(expected, rel=1e-6)


def own_metric(y, shares, sample_weight=None):
    return np.average(np.reshape(shares, (len(y), -1))[:, -1] ** 3, weights=sample_weight)


CLASSIFIERS = [GaussianNB(), LDA(), KNNClassifier(5), KNeighborsClassifier(4, weights="distance")]
OWN = make_scorer(own_metric, response_method=("decision_function", "predict_proba"))


@pytest.mark.parametrize("model", [*CLASSIFIERS, RidgeClassifier()], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_every_output_of_every_exact_engine(model, n_classes):
    X, y = table(model, n_classes=n_classes)
    y = np.unique(y, return_inverse=True)[1]  # Average precision looks for the label 1.
    scorings = [OWN, "accuracy", "roc_auc" if n_classes == 2 else "average_precision"]
    scorings += ["neg_log_loss", "roc_auc_ovr"] * hasattr(model, "predict_proba")
    for scaled, scoring in enumerate(scorings):
        assert_matches(X, y, behind(model, scaled % 2), some_masks(8, 1), scoring=scoring)


@pytest.mark.parametrize("model", [GaussianNB(), LDA()], ids=repr)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_saturated_probabilities_tie_and_are_clipped(model, dtype, scoring):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = (rng.normal(size=(600, 4)) + 5 * y[:, None]).astype(dtype)
    y[:200:15] ^= 1  # Only test rows are mislabelled, so the model is sure and wrong.
    options = {"cv": [(np.arange(200, 600), np.arange(200))], "scoring": scoring}
    masks, tolerance = np.tri(4, dtype=bool), 1e-8 if dtype == np.float64 else 1e-4
    assert_matches(X, y, model, masks, tolerance=tolerance, **options)


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()], ids=repr)
def test_categories_that_tie_by_symmetry_are_ranked_by_the_estimator(model):
    X = np.eye(3)[np.arange(72) % 3]
    y = np.r_[np.tile([1, 1, 0, 0, 0, 0, 1, 1, 1], 4), np.tile([1, 0, 0, 1, 0, 1], 6)]
    problem = FeatureSelectionProblem(
        X, y, model, cv=[(range(36), range(36, 72))], scoring="roc_auc"
    )
    assert np.isnan(problem._engine.batch_scores([np.arange(3), np.arange(1)])[:, 0]).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("n_classes", [3, 4])
def test_outputs_for_a_class_missing_from_a_training_fold(model, n_classes):
    X, y = table(model, n_classes=n_classes)
    order = y.argsort()
    assert_matches(X[order], y[order], model, some_masks(8, 1), cv=KFold(3), scoring=OWN)


def one_hot_table(n_rows=300):
    rng = np.random.default_rng(0)
    blocks = [np.eye(n)[rng.geometric(3 / n, n_rows).clip(max=n) - 1] for n in (4, 12, 30)]
    X = np.hstack([rng.normal(size=(n_rows, 2)), *blocks, np.zeros((n_rows, 1))])
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=n_rows)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), RidgeClassifier(), LDA()], ids=repr)
def test_one_hot_blocks_with_rare_and_empty_columns(model):
    X, y = one_hot_table()
    is_regressor = type(model) in (LinearRegression, Ridge)
    masks, scoring = [[1] * 49, [1] * 6 + [0] * 43], None if is_regressor else "roc_auc"
    assert_matches(X, y if is_regressor else y > np.median(y), model, masks, scoring=scoring)


@pytest.mark.parametrize("model", [LDA(priors=[0.2, 0.7, 0.1]), LDA(tol=0.3)], ids=repr)
def test_the_settings_of_discriminant_analysis(model):
    X, y = datasets.load_wine(return_X_y=True)
    assert_matches(X, y, model, some_masks(13), fits=model.tol > 0.1, scoring="neg_log_loss")


def test_discriminants_that_hang_on_the_solvers_cutoffs_are_fitted():
    X, y = table(LDA(), n_rows=30, n_columns=40)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0] + 1e-4 * X[:, 1], 0.1, y == "a"
    masks = [np.isin(range(40), own) for own in ([0, 1], [0, 2], [0, 3], range(4, 23), range(40))]
    assert_matches(X, y, LDA(), masks, fits=True, scoring="neg_log_loss")
    assert_matches(X, y, LDA("lsqr", shrinkage="auto"), masks[:1], fast=False)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree"])
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_weights_by_distance_with_copies_and_ties(kind, algorithm):
    model = kind(4, weights="distance", algorithm=algorithm)
    X, y = table(model, n_rows=90)
    X[60:80], X[:, 0] = X[:20], X[:, 0].round()
    masks = [*some_masks(8, 2), np.arange(8) == 0]
    assert_matches(X, y, model, masks, fits=True, tolerance=1e-7)
    if algorithm == "kd_tree":  # A tree measures the distance of a copy as exactly 0.
        cv = [(np.arange(60), np.arange(60, 90))]
        assert_matches(X, y, model, masks[:2], cv=cv)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), RidgeClassifier()], ids=repr)
@pytest.mark.parametrize("unpacks", [True, False])
def test_sparse_tables_give_the_optimum_of_dense_ones(model, unpacks, monkeypatch):
    monkeypatch.setattr("deap_fs.engines._scaling.WORKING_VALUES", 10**6 * unpacks)
    X, y = one_hot_table()
    y, masks = y > 0 if type(model) is RidgeClassifier else y, [[1] * 49, [1] * 6 + [0] * 43]
    options = {
        "sample_weight": np.random.default_rng(0).uniform(0.5, 2, len(y)),
        "scoring": "roc_auc" if type(model) is RidgeClassifier else "r2",
    }
    dense, packed = (
        FeatureSelectionProblem(form(X), y, model, **options)
        for form in (np.asarray, sparse.csr_matrix)
    )
    assert packed.fold_errors(masks) == pytest.approx(dense.fold_errors(masks), abs=1e-9)
    assert_matches(sparse.csr_matrix(X), y, model, masks, tolerance=1e-3, **options)


def test_a_sparse_solver_that_stops_far_off_is_fitted():
    X, y = one_hot_table()
    assert_matches(sparse.csr_matrix(X), y, Ridge(tol=0.3), [[1] * 49], fast=False)
    X[:, 0] *= 1e5
    validation = FeatureSelectionProblem(sparse.csr_matrix(X), y, Ridge())._validation
    easy, hard = np.arange(1, 49), np.arange(49)
    scores = fast_engine_for(validation, 1, [easy]).batch_scores([easy, hard])
    assert np.isnan(scores).tolist() == [[False] * 3, [True] * 3]
