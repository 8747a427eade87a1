import pickle

import numpy as np
import pandas as pd
import pytest
from deap import base
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import deap_fs
from deap_fs import FeatureSelectionProblem, KNNClassifier, Result
from deap_fs.engines.soft import _loss

X, y = load_wine(return_X_y=True)
SOFT = ["soft_error", "size"]
COLUMNS = [0, 6, 9, 10]
MASK = np.isin(np.arange(13), COLUMNS)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)


def make(model=None, X=X, y=y, **options):
    return FeatureSelectionProblem(X, y, model, **{"objectives": SOFT} | options)


def soft_vote_loss(problem, steps, X, y, weights=None):
    """The definition in plain NumPy, with the exact exponential."""
    losses, floor = [], _loss._VOTE_FLOOR
    for train, test in problem.folds:
        fitted = make_pipeline(*map(clone, steps), "passthrough").fit(X[train], y[train])
        trained, tested = fitted.transform(X[train]), fitted.transform(X[test])
        unit = _loss._TEMPERATURE * np.sqrt((trained.var(axis=0) ** 2).sum())
        votes = softmax(-cdist(tested, trained, "sqeuclidean") / unit, axis=1)
        own = (votes * (y[test, None] == y[train])).sum(axis=1)
        by_row = np.log((1 + floor) / (own + floor)) / np.log((1 + floor) / floor)
        losses.append(np.average(by_row, weights=None if weights is None else weights[test]))
    return np.mean(losses)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "steps",
    [[], [StandardScaler()], [MinMaxScaler()], [StandardScaler(), PCA(2)], [PCA(3)]],
    ids=str,
)
def test_neighbours_vote_softly_on_the_models_own_input(steps, weights):
    problem = make(make_pipeline(*steps, KNeighborsClassifier(3)), sample_weight=weights)
    expected = soft_vote_loss(problem, steps, X[:, COLUMNS], y, weights)
    assert problem(MASK) == pytest.approx((expected, 4), rel=0.03)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("room", [0, 10**6])
def test_the_loss_depends_on_neither_the_form_of_x_nor_memory_nor_the_batch(
    form, room, monkeypatch
):
    model = make_pipeline(StandardScaler(with_mean=False), KNNClassifier())
    table = X * (np.arange(13) != 3)
    table[0, 3] = 1
    masks = np.random.default_rng(0).random((70, 13)) < 0.6
    problem = make(model, table, fast_path=False)
    expected = [problem(mask) for mask in masks[-3:]]
    monkeypatch.setattr(_loss, "WORKING_VALUES", room)
    assert make(model, form(table)).evaluate_batch(masks)[-3:] == expected


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_unit_of_x_does_not_matter(scale):
    expected = make(KNNClassifier())(MASK)
    assert make(KNNClassifier(), X * scale)(MASK) == pytest.approx(expected, rel=1e-4)


def test_a_sample_of_many_rows_keeps_the_weight_of_each_class():
    labels = np.arange(1500) % 10 == 0
    noise = np.random.default_rng(0).normal(size=(1500, 1))
    folds = [(np.arange(400), np.arange(400, 1500))]
    problem = make(None, noise, labels, cv=folds)
    expected = soft_vote_loss(problem, [StandardScaler()], noise, labels)
    assert problem([1])[0] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("kind", ["groups", "copies", "category"])
def test_related_rows_do_not_vote_on_each_other(kind):
    rng, subjects = np.random.default_rng(0), np.tile(np.arange(40), 4)
    table, labels = rng.normal(size=(40, 12))[subjects], subjects % 2
    if kind == "groups":
        table += 0.01 * rng.normal(size=table.shape)
    elif kind == "category":
        table = pd.DataFrame({"subject": [f"s{each}" for each in subjects]})
    mask, groups = np.ones(table.shape[1], bool), None if kind == "copies" else subjects
    leaky = make(None, table, labels, cv=[(np.arange(120), np.arange(120, 160))])
    honest = make(None, table, labels, groups=groups)
    assert leaky(mask)[0] < 0.15 < 0.19 < honest(mask)[0]


@pytest.mark.parametrize("model", [None, LogisticRegression(), RidgeClassifier()], ids=str)
def test_it_falls_when_the_error_is_zero(model):
    labels = np.arange(60) % 2
    table = np.random.default_rng(0).normal(size=(60, 8)) + 6 * labels[:, None]
    problem = make(model, table, labels, objectives=["error", "soft_error"])
    errors, losses = np.transpose([problem(np.arange(8) < size) for size in (2, 4, 8)])
    assert not errors.any()
    assert losses[0] > losses[1] > losses[2] > 0


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model", [GaussianNB(), RidgeClassifier(), LogisticRegression(tol=1e-8), SVC()], ids=str
)
def test_other_classifiers_have_the_log_loss(model, n_classes, fast_path):
    table, labels = StandardScaler().fit_transform(X), np.array(list("abc"))[y % n_classes]
    problem = make(model, table, labels, sample_weight=WEIGHTS, fast_path=fast_path)
    assert problem.uses_fast_path == (fast_path and not isinstance(model, SVC))
    losses, table = [], table[:, COLUMNS]
    for train, test in problem.folds:
        fitted = clone(model).fit(table[train], labels[train], sample_weight=WEIGHTS[train])
        if hasattr(model, "predict_proba"):
            shares = fitted.predict_proba(table[test])
        else:
            margins = fitted.decision_function(table[test])
            shares = softmax(np.c_[0 * margins, margins] if n_classes == 2 else margins, axis=1)
        losses.append(log_loss(labels[test], shares, sample_weight=WEIGHTS[test]))
    assert problem(MASK)[0] == pytest.approx(np.mean(losses), rel=1e-5)


@pytest.mark.parametrize("model", [LinearDiscriminantAnalysis(), RidgeClassifier()], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_folds_may_lack_a_class_on_either_side(model, n_classes):
    labels, rows = np.r_[9, y[1:] % n_classes], np.arange(len(y))
    folds = [(rows[1::2], rows[::2]), (rows[::2], rows[1::2])]
    fast, fitted = (make(model, y=labels, cv=folds, fast_path=way)(MASK) for way in (True, False))
    assert np.isfinite(fast[0])
    assert fast == pytest.approx(fitted)


def test_for_regression_it_is_the_error():
    table, target = load_diabetes(return_X_y=True)
    options = {"scoring": "neg_mean_absolute_error"}
    expected = FeatureSelectionProblem(table, target, **options)(MASK[:10])
    assert make(None, table, target, **options)(MASK[:10]) == expected


@pytest.mark.parametrize("model", [None, GaussianNB()], ids=str)
def test_it_mixes_with_other_objectives(model):
    objectives = [("count", np.sum), "f1_macro", ("smooth", "soft_error"), "error"]
    errors = make(model, objectives=["f1_macro", "error"])(MASK)
    expected = 4, errors[0], make(model)(MASK)[0], errors[1]
    assert make(model, objectives=objectives)(MASK) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (OutputCodeClassifier(GaussianNB()), y, "OutputCodeClassifier has no predict_proba"),
        (SVC(decision_function_shape="ovo"), y, "a value for each class"),
        (None, np.c_[y == 0, y == 1], "one column of classes"),
    ],
)
def test_a_model_without_a_smooth_loss_is_refused(model, target, message):
    with pytest.raises(ValueError, match=f"'soft_error'.*{message}.*use 'error'"):
        make(model, y=target)


def test_a_subset_on_which_a_step_fails_ranks_last():
    problem = make(make_pipeline(FunctionTransformer(lambda X: X[:, [0, 1]]), KNNClassifier()))
    assert np.isfinite(problem(MASK)[0])
    with pytest.warns(FitFailedWarning, match="out of bounds"):
        assert problem(np.arange(13) == 0) == (np.inf, np.inf)


def test_text_that_no_subset_holds_does_no_harm():
    frame = pd.DataFrame(X).rename(columns=str).assign(id=[f"row {i}" for i in range(len(y))])
    steps = make_column_transformer((StandardScaler(), list(frame)[:13]), remainder="passthrough")
    problem = make(make_pipeline(steps, KNNClassifier()), frame)
    assert problem([*MASK, 0]) == pytest.approx(make()(MASK))


@pytest.mark.parametrize("name", ["NSGA2", "SparseNSGA2", "MOFSRFGA", "SparseEA", "DAEA"])
def test_every_search_shows_the_ordinary_errors_on_a_raw_table(name):
    frame = pd.DataFrame(X).rename(columns=str).assign(text=np.array(list("abcd"))[y + (y > 1)])
    frame.iloc[::9, 0] = np.nan
    options = {"feature_groups": {"pair": ["1", "2"]}, "scoring": "f1_macro"}
    result = getattr(deap_fs, name)(make(None, frame, **options), 10, 40, seed=0).run()
    plain = FeatureSelectionProblem(frame, y, **options).evaluate_batch(result.masks)
    assert np.c_[result.search_errors, result.F[:, 1]].tolist() == list(map(list, plain))
    assert (np.diff(result.F[:, 0]) < 0).all()


def test_a_result_shows_picks_and_stores_both_errors(tmp_path):
    original = deap_fs.NSGA2(make(), 10, 60, seed=0).run()
    original.save(tmp_path / "result")
    result = Result.load(tmp_path / "result")
    assert repr(result) == repr(original)
    assert "features soft error search error names" in " ".join(repr(result).split())
    assert result.to_frame()["search error"].tolist() == original.search_errors.tolist()
    assert result.pick("error") == result.search_errors.argmin()
    assert result.pick("soft_error") == len(result.F) - 1
    assert result.pick("size", at_most={"error": result.search_errors[0]}) == 0


def test_ordinary_errors_outlast_the_cache():
    problem = make()
    result = deap_fs.NSGA2(problem, 10, 30, seed=0).run(callback=lambda _: problem.cache.clear())
    plain = FeatureSelectionProblem(X, y)
    assert result.search_errors.tolist() == [plain(mask)[0] for mask in result.masks]


@pytest.mark.parametrize("model", [None, GaussianNB()], ids=str)
def test_a_checkpoint_resumes_exactly_and_knows_the_objective(model, tmp_path):
    def run(objectives=SOFT, **options):
        return deap_fs.SparseNSGA2(make(model, objectives=objectives), 10, 60, 0).run(**options)

    def interrupt(state):
        if state.gen == 2:
            raise KeyboardInterrupt

    path = tmp_path / "run"
    assert run(checkpoint=path, callback=interrupt).interrupted
    assert repr(run(checkpoint=path)) == repr(run(checkpoint=path)) == repr(run())
    with pytest.raises(ValueError, match="objectives"):
        run(["error", "size"], checkpoint=path)


def test_a_toolbox_takes_it_after_pickling():
    problem, toolbox = make(), base.Toolbox()
    problem(MASK)
    deap_fs.register_nsga2(toolbox, pickle.loads(pickle.dumps(problem)), seed=0)
    population, _ = deap_fs.eaMuPlusLambda(
        toolbox.population(8), toolbox, 8, 8, 0.9, 1.0, ngen=2, verbose=False
    )
    assert [each.fitness.values for each in population] == problem.evaluate_batch(population)


def test_a_study_scores_the_true_error_on_test_rows():
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    options = {"objectives": SOFT, "outer_cv": [(train, test)], "n_runs": 1, "max_evals": 60}
    results = deap_fs.study({"search": deap_fs.NSGA2}, {"wine": (X, y)}, **options)
    (run,) = results.runs["wine"]["search"]
    model = make_pipeline(StandardScaler(), KNNClassifier())
    for columns, (error, _) in zip(run.columns, run.test, strict=True):
        model.fit(X[train][:, columns], y[train])
        assert error == pytest.approx(1 - model.score(X[test][:, columns], y[test]))
    assert deap_fs.plots.median_fronts(results).get_ylabel() == "test error"


def test_plots_name_it():
    result = deap_fs.NSGA2(make(), 10, 30, seed=0).run()
    ax = deap_fs.plots.fronts(result)
    assert "soft error" in (ax.get_xlabel(), ax.get_ylabel())
    assert deap_fs.plots.indicator_history(result, "soft error").get_ylabel() == "soft error"


@pytest.mark.parametrize("model", [None, GaussianNB()], ids=str)
def test_a_method_of_a_study_may_search_on_it_alone(model):
    def soft(problem):
        return deap_fs.NSGA2(problem.with_objectives(SOFT))

    options = {"estimator": model, "scoring": "f1_macro", "n_runs": 1, "max_evals": 60}
    (run,) = deap_fs.study({"soft": soft}, {"wine": (X, y)}, **options).runs["wine"]["soft"]
    assert run.n_evals == 60
    assert run.sizes[run.pick] == run.sizes.max()
