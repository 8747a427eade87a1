"""The protocol of a study: splits, scores, methods, failures, workers and checkpoints."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from deap import tools
from scipy import sparse
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, make_scorer, mean_absolute_error, recall_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from deap_fs import (
    DAEA,
    NSGA2,
    FeatureSelectionProblem,
    KNNClassifier,
    SparseNSGA2,
    plots,
    study,
    tabular,
)
from deap_fs.indicators import hypervolume
from deap_fs.operators import mutFlipBit
from deap_fs.storage import StorageError

X, y = load_wine(return_X_y=True)
WINE = {"wine": (X, y)}
RATE, PENALTY = 0.2, 0.0


def small(methods=None, datasets=WINE, **options):
    options = {"n_runs": 2, "max_evals": 24, "pop_size": 8, "seed": 0} | options
    return study({"a": NSGA2} if methods is None else methods, datasets, **options)


def content(results):
    return [
        (run.train.tolist(), run.test.tolist(), run.history.tolist(), list(map(list, run.columns)))
        for by_method in results.runs.values()
        for runs in by_method.values()
        for run in runs
    ]


class OwnMutation(NSGA2):
    """DEAP's mutation follows the global stream."""

    def register(self, toolbox, rng=None):
        super().register(toolbox, rng)
        toolbox.register("mutate", tools.mutFlipBit, indpb=RATE)


def predictions(results, model, X, y):
    """Yield each subset's test objectives, with the targets and a refitted model's predictions."""
    ((by_method, splits),) = zip(results.runs.values(), results.splits.values())
    for run, (train, test) in zip(by_method["a"], splits):
        for columns, values in zip(run.columns, run.test):
            part = X.iloc[:, columns] if hasattr(X, "iloc") else X[:, columns]
            rows = getattr(part, "iloc", part)
            yield values, y[test], model.fit(rows[train], y[train]).predict(rows[test])


def raw_frame():
    frame = pd.DataFrame(X[:, :6]).add_prefix("c")
    frame["colour"] = np.where(X[:, 9] > 5, "dark", "pale")
    frame.iloc[::9, 0] = np.nan
    return frame


@pytest.mark.parametrize(
    ("table", "model"),
    [
        (X, make_pipeline(StandardScaler(), KNNClassifier())),
        (sparse.csr_matrix(X), make_pipeline(StandardScaler(with_mean=False), KNNClassifier())),
        (raw_frame(), tabular(KNNClassifier())),
    ],
    ids=["array", "sparse", "raw frame"],
)
def test_test_errors_are_those_of_the_model_fitted_on_the_training_rows(table, model):
    pairs = list(predictions(small(datasets={"d": (table, y)}), model, table, y))
    assert [values[0] for values, *_ in pairs] == pytest.approx(
        [1 - accuracy_score(*pair) for _, *pair in pairs]
    )


def test_regression_with_a_users_model_scorer_and_constraints():
    table, target = load_diabetes(return_X_y=True)
    options = {"estimator": Ridge(0.1), "scoring": "neg_mean_absolute_error", "max_features": 4}
    own = {"feature_names": list("abcdefghij"), "required": ["c"]}
    results = small(datasets={"d": (table, target, own)}, **options)
    for values, *pair in predictions(results, Ridge(0.1), table, target):
        assert values[0] == pytest.approx(mean_absolute_error(*pair))
    assert all(2 in s and len(s) <= 4 for run in results.runs["d"]["a"] for s in run.columns)
    volumes = results.values["test_hypervolume"]["d"]["a"]
    assert ((volumes > 0) & (volumes < 1)).all()


def test_any_objectives_are_scored_on_the_test_rows_and_scaled():
    recall = make_scorer(recall_score, labels=[1], average="macro")
    objectives = ["cost", ("last", lambda mask: -mask.nonzero()[0].max()), recall, "error"]
    results = small(estimator=GaussianNB(), objectives=objectives, costs=[2] * 13, log_size=True)
    for values, truth, predicted in predictions(results, GaussianNB(), X, y):
        errors = [np.mean(predicted[truth == 1] != 1), np.mean(predicted != truth)]
        assert values[2:] == pytest.approx(errors)
    run, scale = results.runs["wine"]["a"][0], results.scales["wine"]
    expected = [[2 * len(columns), -columns.max()] for columns in run.columns]
    assert run.train[:, :2].tolist() == run.test[:, :2].tolist() == expected
    assert (scale.low.tolist(), scale.high.tolist()) == ([0, -12, 0, 0], [26, 0, 1, 1])
    assert results.values["search_error"]["wine"]["a"][0] == run.train[:, 3].min()
    volume = hypervolume((run.test - scale.low) / [26, 12, 1, 1], [1.1] * 4) / 1.1**4
    assert results.values["test_hypervolume"]["wine"]["a"][0] == pytest.approx(volume)
    ax = plots.median_fronts(results)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("cost", "test error")
    assert ax.get_title().startswith("wine: test error against cost\n(not drawn: last, ")


def test_methods_share_a_runs_rows_folds_and_seed_but_no_cache():
    seen = {"a": {}, "b": {}}

    def spy(name, problem, **settings):
        folds = [test.tolist() for _, test in problem.folds]
        seen[name][settings["seed"]] = problem.data.X.tolist(), folds, problem.n_computed
        return NSGA2(problem, **settings)

    results = small({name: partial(spy, name) for name in seen})
    assert seen["a"] == seen["b"]
    assert list(seen["a"]) == results.seeds
    for (rows, _, n_computed), (train, test) in zip(seen["a"].values(), results.splits["wine"]):
        assert (rows, n_computed) == (X[train].tolist(), 0)
        assert sorted([*train, *test]) == list(range(178))
        assert np.bincount(y[test]).tolist() == [18, 21, 14]  # 30% of 59, 71 and 48
    assert len({test.tobytes() for _, test in results.splits["wine"]}) == 2
    assert content(results)[:2] == content(results)[2:]


def test_the_test_rows_have_no_effect_on_a_search():
    before = small({"a": SparseNSGA2}, n_runs=1)
    ((_, test),) = before.splits["wine"]
    changed = X.copy()
    changed[test] *= np.random.default_rng(0).lognormal(sigma=2, size=(len(test), 13))
    after = small({"a": SparseNSGA2}, {"wine": (changed, y)}, n_runs=1)
    ((train_1, test_1, *rest_1),), ((train_2, test_2, *rest_2),) = content(before), content(after)
    assert (train_1, rest_1) == (train_2, rest_2)
    assert test_1 != test_2


@pytest.mark.filterwarnings("error")
def test_a_class_of_two_rows_is_on_both_sides_without_a_warning():
    labels = y.copy()
    labels[[5, 100]] = 3
    for train, test in small(datasets={"d": (X, labels)}, n_runs=4).splits["d"]:
        assert (labels[train] == 3).sum() == (labels[test] == 3).sum() == 1


def test_a_missing_value_in_the_test_rows_alone():
    table, rows = X.copy(), np.arange(178)
    table[0] = np.nan
    split = rows[rows % 3 > 0], rows[::3]
    assert not small(datasets={"d": (table, y)}, outer_cv=iter([split])).failures


def test_groups_and_copies_stay_on_one_side():
    groups, rows = np.random.default_rng(0).permutation(178) % 20, np.tile(np.arange(0, 178, 2), 2)
    results = small(datasets={"groups": (X, y, {"groups": groups}), "copies": (X[rows], y[rows])})
    for name, units in ("groups", groups), ("copies", rows):
        assert all(not {*units[a]} & {*units[b]} for a, b in results.splits[name])
    assert "groups, copies: Each run tests on one of 3 folds." in repr(results)


def test_runs_take_a_splitters_splits_in_turn():
    splits = small(outer_cv=TimeSeriesSplit(2, test_size=20), n_runs=3).splits["wine"]
    assert [(train[-1], test[0]) for train, test in splits] == [(137, 138), (157, 158), (137, 138)]


def test_every_form_of_factory_gets_the_budget_and_the_seed():
    methods = {
        "class": NSGA2,
        "partial": partial(NSGA2, pc=0.9),
        "keywords": lambda problem, **settings: NSGA2(problem, **settings),
        "seed": lambda problem, seed: NSGA2(problem, seed=seed),
        "bare": lambda problem: NSGA2(problem),
        "own budget": partial(NSGA2, max_evals=40),
    }
    results = small(methods, n_runs=1)
    assert content(results)[:5] == content(results)[:1] * 5
    assert [runs[0].n_evals for runs in results.runs["wine"].values()] == [24] * 5 + [40]
    assert "bare 24, own budget 40." in repr(results)


def test_the_global_streams_decide_only_without_a_seed():
    def outcome(global_seed, seed):
        random.seed(global_seed)
        np.random.seed(global_seed)
        return content(small({"own": OwnMutation}, seed=seed, n_runs=1))

    assert outcome(1, None) == outcome(1, None) != outcome(2, None)
    assert outcome(1, 0) == outcome(2, 0)
    assert random.random() == random.Random(2).random()
    assert np.random.random() == np.random.RandomState(2).random()


def test_runs_in_threads_repeat_and_leave_the_functions_of_random_alone():
    class Watching(OwnMutation):
        def run(self, **options):
            seen.append(dict(vars(random)))
            return super().run(**options)

    seen, before = [], dict(vars(random))
    expected = content(small({"a": Watching}))
    with joblib.parallel_config("threading"):
        assert content(small({"a": Watching}, n_jobs=2)) == expected
    with ThreadPoolExecutor(2) as pool:
        assert [*map(content, pool.map(small, [{"a": Watching}] * 2))] == [expected] * 2
    assert seen
    assert all(each == before for each in seen)


@pytest.mark.slow
def test_one_worker_two_workers_and_dask_agree():
    from distributed import Client, LocalCluster  # slow to import

    class Local(NSGA2):  # Like a notebook's, it can't be imported by a worker.
        def register(self, toolbox, rng=None):
            super().register(toolbox, rng)
            toolbox.register("mutate", tools.mutFlipBit, indpb=0.2)

    def outcome(n_jobs, own=Local):
        methods = {"own": own, "lambda": lambda problem, **rest: DAEA(problem, **rest)}
        tree = DecisionTreeClassifier(max_features=1)
        return content(small(methods, estimator=tree, max_evals=16, cv=2, n_jobs=n_jobs))

    class OnCluster(NSGA2):  # Dask's own threads draw from `random`, so this leaves it alone.
        def register(self, toolbox, rng=None):
            super().register(toolbox, rng)
            toolbox.register("mutate", mutFlipBit, indpb=0.2, rng=rng)

    assert outcome(2) == outcome(None)
    alone = outcome(None, OnCluster)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False}
    options |= {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        assert outcome(None, OnCluster) == alone


class Failing(NSGA2):
    """It raises ``error`` in the runs whose seeds are listed, and notes those that finish."""

    error, seeds, finished = ZeroDivisionError, (), None

    def run(self, **options):
        def note(state):
            if state.n_evals == self.max_evals:
                if self.seed in self.seeds:
                    raise self.error("unlucky")
                self.finished.append(self.seed)
            return options["callback"](state)

        return super().run(**options | {"callback": note})


@pytest.fixture
def failing(monkeypatch):
    """Make the last of three runs fail, and return the list of the runs that finish."""
    monkeypatch.setattr(Failing, "seeds", small(n_runs=3).seeds[2:])
    monkeypatch.setattr(Failing, "finished", [])
    return Failing.finished


def test_a_failed_run_is_reported_and_costs_no_other(failing):
    with pytest.warns(UserWarning, match="1 of 6 runs failed.* 1 of b on wine.*unlucky"):
        results = small({"a": NSGA2, "b": Failing}, n_runs=3)
    whole, broken = results.values["test_hypervolume"]["wine"].values()
    np.testing.assert_equal(broken, [*whole[:2], np.nan])
    assert list(results.failures) == [("wine", "b", 2)]
    assert "in note" in results.failures["wine", "b", 2].__notes__[0]
    assert "ZeroDivisionError: unlucky" in repr(results)


def test_if_every_run_fails_the_first_error_is_raised(failing):
    Failing.seeds = small().seeds
    with pytest.raises(ZeroDivisionError, match="unlucky"):
        small({"b": Failing})


def test_ctrl_c_keeps_the_finished_runs_and_no_unfinished_one(failing, tmp_path, monkeypatch):
    monkeypatch.setattr(Failing, "error", KeyboardInterrupt)
    call = partial(small, {"b": Failing}, n_runs=3, max_evals=40)
    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=tmp_path / "study")
    last, Failing.seeds = Failing.seeds, ()
    failing.clear()
    resumed = call(checkpoint=tmp_path / "study")
    assert failing == last
    assert content(resumed) == content(call())


def test_a_resumed_study_keeps_its_seed_and_may_grow(tmp_path):
    path, datasets = tmp_path / "study", WINE | {"half": (X[:, :6], y)}
    first = small(seed=None, checkpoint=path)
    grown = small({"b": DAEA, "a": NSGA2}, datasets, seed=None, n_runs=3, checkpoint=path)
    times = [results.values["seconds"]["wine"]["a"].tolist() for results in (first, grown)]
    assert (grown.seeds[:2], times[1][:2]) == (first.seeds, times[0])
    assert grown.to_frame().notna().all(axis=None)


def penalised(truth, predicted):
    return accuracy_score(truth, predicted) - PENALTY


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"datasets": {"wine": (X + 1, y)}}, r"datasets\['wine'\]\.X"),
        ({"datasets": {"other": (X, y)}}, r"datasets\['wine'\]"),
        ({"max_evals": 32}, "max_evals was 24"),
        ({"seed": 1}, "seed was 0"),
        ({"test_size": 0.5}, "test_size"),
        ({"outer_cv": 4}, "split otherwise"),
        ({"cv": 4}, "folds"),
        ({"estimator": GaussianNB()}, "estimator"),
        ({"PENALTY": 0.1}, "the same subsets of 'wine'"),
    ],
)
def test_a_checkpoint_refuses_other_data_or_settings(change, cause, tmp_path, monkeypatch):
    options = {"methods": {"a": OwnMutation}, "n_runs": 1, "checkpoint": tmp_path / "study"}
    if "PENALTY" in change:
        options["scoring"] = make_scorer(penalised)
    small(**options)
    stored = options["checkpoint"].read_bytes()
    for name, value in change.items():
        monkeypatch.setitem(globals() if name.isupper() else options, name, value)
    with pytest.raises(StorageError, match=cause):
        small(**options)
    assert options["checkpoint"].read_bytes() == stored


@pytest.mark.parametrize("edits_a_global", [False, True])
def test_a_changed_method_loses_only_its_own_runs(edits_a_global, tmp_path, monkeypatch):
    methods, path = {"kept": DAEA, "changed": OwnMutation}, tmp_path / "study"
    first, stored = small(methods, checkpoint=path), path.read_bytes()
    if edits_a_global:
        monkeypatch.setitem(globals(), "RATE", 0.4)
    else:
        methods["changed"] = partial(OwnMutation, pc=0.1)
    with pytest.warns(UserWarning, match="The runs of 'changed' start anew"):
        second = small(methods, checkpoint=path)
    assert content(second) == content(small(methods)) != content(first)
    assert (tmp_path / "study.previous").read_bytes() == stored
    before, after, again = (
        {name: seconds.tolist() for name, seconds in each.values["seconds"]["wine"].items()}
        for each in (first, second, small(methods, checkpoint=path))
    )
    assert (before["kept"], again) == (after["kept"], after)


def test_a_method_that_is_left_out_keeps_its_runs_for_a_later_call(tmp_path, monkeypatch):
    def seconds(methods):
        results = small(methods, checkpoint=tmp_path / "study")
        return {name: each.tolist() for name, each in results.values["seconds"]["wine"].items()}

    first = seconds(both := {"a": DAEA, "b": OwnMutation})
    assert seconds({"a": DAEA}) == {"a": first["a"]}
    assert seconds(both) == first
    seconds({"a": DAEA})
    monkeypatch.setitem(globals(), "RATE", 0.4)
    with pytest.warns(UserWarning, match="The runs of 'b' start anew"):
        assert seconds(both)["a"] == first["a"]


def test_a_copy_of_a_checkpoint_never_overwrites_an_earlier_one(tmp_path):
    small({"a": NSGA2}, checkpoint=(path := tmp_path / "study"))
    stored = {}
    for pc, copy in (0.1, "study.previous"), (0.2, "study.previous2"), (0.3, "study.previous3"):
        stored[copy] = path.read_bytes()
        with pytest.warns(UserWarning, match=rf"kept in .*{copy}\.$") as caught:
            small({"a": partial(NSGA2, pc=pc)}, checkpoint=path)
        assert caught[0].filename == __file__
    assert {each.name: each.read_bytes() for each in tmp_path.glob("study.prev*")} == stored


def undefined_on_the_test_rows(model, X, y):
    return np.nan if len(y) == 53 else 1.0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": [NSGA2]}, "methods must be a dict"),
        ({"datasets": (X, y)}, "datasets must be a dict"),
        ({"datasets": {}}, "datasets must be a dict"),
        ({"also": "NSGA2"}, r"methods\['also'\]: A method must be a search class"),
        ({"also": lambda problem, budget: None}, "must take a problem.*'budget'"),
        ({"also": lambda problem: None}, "must return a search"),
        ({"also": lambda _: NSGA2(FeatureSelectionProblem(X, y))}, "the problem that it is given"),
        ({"also": partial(NSGA2, pc=2)}, r"methods\['also'\]: pc must be"),
        ({"also": lambda problem: NSGA2(problem, pop_size=30)}, "below pop_size=30"),
        ({"datasets": WINE | {"d": X}}, r"datasets\['d'\]: A data set must be \(X, y\)"),
        ({"datasets": WINE | {"d": (X, y[1:])}}, r"datasets\['d'\]: X and y"),
        ({"datasets": WINE | {"d": (X, y, {"group": y})}}, "'group' is no option"),
        ({"scorer": "f1"}, "'scorer' is no option"),
        ({"scoring": undefined_on_the_test_rows}, r"datasets\['wine'\]: The scorer gave"),
        (
            {"datasets": {"d": (X, np.isin(np.arange(178), (3, 99)))}, "scoring": "roc_auc"},
            "In the 124 training rows of a run: The scorer needs every class",
        ),
        ({"cv": [([0], [1])]}, "Pass lists of rows as outer_cv"),
        ({"outer_cv": [(np.arange(100), np.arange(99, 178))]}, "tests on 1 row.*row 99"),
        ({"outer_cv": [(np.arange(178) > 50, [0, -1])]}, "tests on 1 row.*row 177"),
        ({"objectives": ["size", "cost"], "costs": [1] * 13}, "add 'error' or a scorer"),
        ({"objectives": ["size", ("first", np.argmax)]}, "add 'error' or a scorer"),
        ({"test_size": 30}, "test_size must be a share"),
        ({"n_runs": 0}, "n_runs must be"),
        ({"seed": "one"}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"checkpoint": 3}, "checkpoint must be"),
    ],
)
def test_bad_input_is_refused_before_any_run(options, message, monkeypatch):
    monkeypatch.setattr(NSGA2, "run", lambda *_, **__: pytest.fail("A search was run."))
    options = dict(options)
    if "also" in options:
        options["methods"] = {"a": NSGA2, "also": options.pop("also")}
    with pytest.raises((TypeError, ValueError), match=message):
        small(**options)


def test_a_methods_own_setting_stays_even_if_it_equals_the_default():
    made = {}

    def assigned(problem):
        search = DAEA(problem)
        search.pop_size = 60
        return search

    def spy(name, factory):
        def make(problem):
            made[name] = factory(problem)
            return made[name]

        return make

    factories = {
        "open": SparseNSGA2,
        "keyword": lambda problem: NSGA2(problem, pop_size=60),
        "positions": lambda problem: DAEA(problem, 60, 20_000),
        "assigned": assigned,
    }
    methods = {name: spy(name, factory) for name, factory in factories.items()}
    small(methods, {"d": (X[:, :4], y)}, n_runs=1, max_evals=120)
    settings = [(search.pop_size, search.max_evals) for search in made.values()]
    assert settings == [(8, 120), (60, 120), (60, 20_000), (60, 120)]


def test_a_runs_subsets_are_names():
    frame = pd.DataFrame(X).add_prefix("c")
    (run,) = small(datasets={"d": (frame, y)}, n_runs=1).runs["d"]["a"]
    assert run.subsets == [list(frame.columns[columns]) for columns in run.columns]
