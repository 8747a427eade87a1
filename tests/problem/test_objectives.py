import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

from deap_fs import NSGA2, FeatureSelectionProblem, Mask
from deap_fs.data import Folds

X, y = load_breast_cancer(return_X_y=True)
X, y = X[::4, :5], y[::4]
COSTS = [1, 2, 4, 8, 16]
MASK = [1, 0, 1, 1, 0]


def last_column(mask):
    return mask.nonzero()[0].max()


def make(objectives, model=None, **options):
    return FeatureSelectionProblem(X, y, model or GaussianNB(), objectives=objectives, **options)


def error(scoring):
    return 1 - cross_val_score(GaussianNB(), X[:, [0, 2, 3]], y, cv=3, scoring=scoring).mean()


@pytest.mark.parametrize("seed", range(8))
def test_any_objectives_in_any_order(seed):
    known = [
        ("error", "search error", "error", error("f1")),
        ("precision", "search error (1 - precision)", "error", error("precision")),
        ("size", "features", "size", 3),
        ("cost", "cost", "cost", 13),
        (("last", last_column), "last", "function", 3),
    ]
    order = np.random.default_rng(seed).permutation(5)[: 2 + seed % 4]
    objectives, names, kinds, values = zip(*(known[i] for i in order))
    problem = make(objectives, costs=COSTS, scoring="f1" if "error" in objectives else None)
    assert (problem.objective_names, problem.objective_kinds) == (names, kinds)
    assert problem.known(MASK) is None
    assert problem(MASK) == pytest.approx(values)
    assert problem(MASK) == problem.known(MASK) == problem.recompute([MASK])[0]
    assert problem([0] * 5) == (np.inf,) * len(order)
    assert problem.fitness_class.weights == (-1,) * len(order)


def test_the_scorer_of_error_gives_the_fold_errors_wherever_it_stands():
    problem = make(["precision", "size", "error"], scoring="f1")
    assert problem.fold_errors([MASK]).mean() == pytest.approx(error("f1"))
    assert problem.scorer.name == "f1"


def test_a_front_can_be_scored_on_other_rows():
    problem = make(["recall", "roc_auc", ("last", last_column)])
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    model = GaussianNB().fit(X[train][:, [0, 2, 3]], y[train])
    recall = recall_score(y[test], model.predict(X[test][:, [0, 2, 3]]))
    found = problem.on_folds(Folds([(train, test)]), 1)(MASK)
    assert (found[0], found[2]) == pytest.approx((1 - recall, 3))


def test_names_tell_scorers_apart():
    specificity = make_scorer(recall_score, pos_label=0)
    own = [lambda model, X, y: 0.5, lambda model, X, y: 0.25]
    problem = make(["recall", specificity, *own, ("brier", "neg_brier_score"), ("n", "size")])
    assert problem.objective_names == (
        *("search error (1 - recall)", "search error (1 - recall, pos_label=0)"),
        *("search error (1 - score)", "search error (1 - score) 2", "brier", "n"),
    )
    assert problem.objective_kinds == ("error",) * 5 + ("size",)
    assert problem(MASK)[1:4] == pytest.approx((error(specificity), 0.5, 0.75))


def test_size_counts_named_groups_beside_their_cost():
    problem = make(["cost", "size"], costs=COSTS, feature_groups={"pair": [2, 3]}, max_cost=13)
    assert problem.evaluate_batch([MASK, [1] * 5]) == [(13, 2), (np.inf, np.inf)]


def test_without_a_scorer_nothing_is_fitted():
    class Unfit(GaussianNB):
        def fit(self, X, y):
            raise AssertionError

    assert make(["size", ("last", last_column)], Unfit())(MASK) == (3, 3)


def test_a_scorer_after_the_first_can_decide_the_task():
    X, y = load_diabetes(return_X_y=True)
    assert FeatureSelectionProblem(X, y // 100).task == "classification"
    assert FeatureSelectionProblem(X, y // 100, objectives=["error", "r2"]).task == "regression"
    with pytest.raises(ValueError, match="both classification and regression"):
        FeatureSelectionProblem(X, y // 100, objectives=["accuracy", "r2"])


def test_a_function_may_change_its_mask_and_is_called_once_for_each():
    seen = []

    def wipes(mask):
        seen.append(mask.tolist())
        mask[:] = False
        return (7,)

    problem, mask = make([("wipes", wipes), ("last", last_column), "size"]), Mask(MASK)
    assert problem.evaluate_batch([mask, mask]) == [problem(mask)] * 2 == [(7, 3, 3)] * 2
    assert seen == [list(mask)] == [MASK]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: np.nan, "finite number, got nan"),
        (lambda: -np.inf, "finite number, got -inf"),
        (lambda: None, "one number, got None"),
    ],
)
def test_a_function_that_fails_on_some_masks_ranks_those_last(bad, message):
    problem = make(["error", "size", ("mine", lambda mask: bad() if mask[0] else 1)])
    with pytest.warns(FitFailedWarning, match=f"on 16 of .*{message}.*'mine'") as caught:
        result = NSGA2(problem).run()
    assert len(caught) == 1
    assert len(result.F) > 0
    assert not result.masks[:, 0].any()


def test_a_function_that_always_fails_raises_after_one_subset():
    problem = make(["error", ("mine", lambda mask: mask.no_such_thing)])
    for attempt in 1, 2:
        with pytest.raises(AttributeError, match="the objective 'mine'"):
            NSGA2(problem).run()
        assert problem.n_computed == attempt


def test_a_scorer_that_the_model_cannot_serve_is_named():
    with pytest.raises(AttributeError, match=r"(?s)predict_proba.*log_loss"):
        make(["error", "neg_log_loss"], RidgeClassifier())(MASK)


@pytest.mark.parametrize(
    ("objectives", "options", "message"),
    [
        ("error", {}, "must be a list"),
        ({"error", "size"}, {}, "must be a list"),
        (("last", last_column), {}, "must be a list"),
        (["error"], {}, "at least two"),
        (["error", "sizes"], {}, "'sizes', which is neither"),
        (["error", "cost"], {}, "needs costs"),
        (["recall", "size", "recall"], {}, "'recall' twice"),
        (["recall", "size"], {"scoring": "f1"}, "add 'error'"),
        (["error", last_column], {}, "give it a name"),
        (["error", recall_score], {}, "make_scorer"),
        (["error", (last_column, "last")], {}, "Each of objectives"),
        (["size", ("missed", lambda model, X, y: 1)], {}, "'missed'.*greater_is_better=False"),
        (["error", 3], {}, "Each of objectives"),
        (["size", ("features", last_column)], {}, "called 'features'"),
        (["size", ("size", last_column)], {}, "called 'size'"),
    ],
)
def test_a_bad_list_is_refused_at_once(objectives, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(objectives, **options)


def test_pickles_keep_the_objectives_and_the_fitness():
    problem = make(["error", "size", ("last", last_column), "recall"])
    assert pickle.loads(pickle.dumps(problem))(MASK) == problem(MASK)
    mask = problem.space.mask([1])
    mask.fitness.values = 1, 2, 3, 4
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).fitness.values)"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(mask))
    assert printed.strip() == b"(1.0, 2.0, 3.0, 4.0)"


def test_workers_give_the_same_values():
    objectives = ["recall", "neg_log_loss", ("first", lambda mask: mask.argmax())]
    masks = np.tri(5, dtype=bool).T
    one, two = (make(objectives, fast_path=False, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert two.evaluate_batch(masks) == one.evaluate_batch(masks)
    two.close()


def test_both_ways_to_give_a_loss_minimise_it():
    def missed(truth, predicted):
        return np.sum((predicted == 1) & (truth == 0))

    def negated(model, X, y):
        return -missed(y, model.predict(X))

    problem = make([("missed", make_scorer(missed, greater_is_better=False)), negated])
    assert problem(MASK) == pytest.approx([1 - error(make_scorer(missed))] * 2)


@pytest.mark.parametrize("name", ["recall", "f1", "average_precision"])
def test_a_scorer_without_its_positive_class_is_named(name):
    labels = np.array(["bad", "good"])[y]
    with pytest.raises(ValueError, match=f"'{name}' takes 1 .*make_scorer.*pos_label='good'"):
        FeatureSelectionProblem(X, labels, GaussianNB(), objectives=["roc_auc", name])
    named = make_scorer(recall_score, pos_label="good")
    problem = FeatureSelectionProblem(X, labels, GaussianNB(), objectives=["roc_auc", named])
    assert problem(MASK) == pytest.approx((error("roc_auc"), error("recall")))
