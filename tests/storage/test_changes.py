"""What resuming does about edits: to the objective, to an operator, and to their variables."""

import collections
import gc
import itertools
import pickle
import random
import weakref

import numpy as np
import polars as pl
import pytest
from deap import base, benchmarks, tools
from deap.benchmarks import movingpeaks
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import deap_fs
from deap_fs import EMNA, NSGA2, FeatureSelectionProblem, Vector
from deap_fs.storage import StorageError, _files, _journal, _tracker

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, y = load_wine(return_X_y=True)


class Crash(Exception):
    pass


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(_journal, "_SHARE", 1e9)  # every generation is written
    return tmp_path / "run.ckpt"


def script(source, **variables):
    """Return the globals of a script that has just started."""
    names = {"__name__": "script", "np": np, "random": random, "GaussianNB": GaussianNB}
    exec(source, names)
    names.update(variables)
    return names


def restart():
    """Forget what a new process would not know."""
    _tracker._left_behind.clear()
    _journal._assigned.clear()


def crash_at(gen):
    def callback(state):
        if state.gen == gen:
            raise Crash

    return callback


def toolbox_for(objective, mutate=None):
    strategy, toolbox = EMNA([3.0] * 3, 1.0, 4, 12, seed=0), base.Toolbox()
    toolbox.register("generate", strategy.generate, Vector)
    toolbox.register("update", strategy.update)
    toolbox.register("evaluate", objective)
    if mutate:
        toolbox.register("generate", lambda: [*map(mutate, strategy.generate(Vector))])
    return toolbox


def run(toolbox, ngen=8, **options):
    population, _ = deap_fs.eaGenerateUpdate(toolbox, ngen, verbose=False, **options)
    return [(each.tolist(), each.fitness.values) for each in population]


def search(estimator=None, scoring=None, **options):
    problem = FeatureSelectionProblem(X, y, estimator, scoring=scoring, n_jobs=1)
    result = NSGA2(problem, 6, 24, seed=0).run(**options)
    return result.F.tolist(), result.n_evals, problem.n_computed


EDITED_OBJECTIVES = {
    "number": "def f(v): return (sum(v) * W,)",
    "near the optimum": "def f(v): return (sum(v) + W * (sum(v) < 6.5),)",
    "in a helper": "def g(): return W\ndef f(v): return (sum(v) + g(),)",
    "tiny units": "def f(v): return (1e-20 * (sum(v) + W),)",
    "counting": "n = 0\ndef f(v):\n global n; n += 1\n return (sum(v) * W,)",
    "logging": "log = []\ndef f(v):\n log.append(v)\n return (sum(v) * W,)",
    "method": "class F:\n n = 0\n def __call__(self, v):\n  self.n += 1\n  return (v[0] * W,)\n",
    "repairing": "def f(v):\n v[0] = 1\n return (sum(v) * W,)",
}


@pytest.mark.parametrize("ngen", [8, 12], ids=["finished", "extended"])
@pytest.mark.parametrize("source", EDITED_OBJECTIVES.values(), ids=EDITED_OBJECTIVES)
def test_an_edited_global_of_the_objective_is_refused_by_name(source, ngen, path):
    def start(weight):
        names = script(source, W=weight)
        return toolbox_for(names["f"] if "f" in names else names["F"]())

    run(start(1.0), checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=r"objective has changed.*W was 1\.0 and is now 1\.001"):
        run(start(1.001), ngen, checkpoint=path)
    assert path.read_bytes() == before
    assert run(start(1.0), ngen, checkpoint=path) == run(start(1.0), ngen)


def test_an_edit_beside_a_count_is_refused_with_the_same_toolbox(path):
    names = script("S = {'n': 0, 'w': 1}\ndef f(v):\n S['n'] += 1\n return (sum(v) * S['w'],)")
    toolbox = toolbox_for(names["f"])
    run(toolbox, checkpoint=path)
    names["S"]["w"] = 2
    with pytest.raises(StorageError, match="objective has changed"):
        run(toolbox, 10, checkpoint=path)
    assert names["S"] == {"n": 8 * 12, "w": 2}
    names["S"]["w"] = 1
    found = run(toolbox, 10, checkpoint=path)
    assert names["S"]["n"] == 10 * 12
    assert found == run(toolbox_for(names["f"]), 10)


def test_rounding_is_tolerated(path):
    source = EDITED_OBJECTIVES["number"]
    expected = run(toolbox_for(script(source, W=1.0)["f"]), checkpoint=path)
    assert run(toolbox_for(script(source, W=1 + 1e-9)["f"]), checkpoint=path) == expected


SCORER = """
n = 0
def metric(truth, predicted):
    global n
    n += 1
    return np.mean(truth == predicted) - W
def scorer(model, X, y):
    return model.score(X, y) - W * X.shape[1]
"""


@pytest.mark.parametrize("estimator", [GaussianNB(), SVC()], ids=["plain", "draws a seed"])
@pytest.mark.parametrize("form", [lambda s: s["scorer"], lambda s: make_scorer(s["metric"])])
def test_an_edited_global_of_the_scorer_is_refused(estimator, form, path):
    names = script(SCORER, W=0.01)
    expected = search(estimator, form(names), checkpoint=path)
    names["W"] = 0.02
    with pytest.raises(StorageError, match=r"W was 0\.01 and is now 0\.02"):
        search(estimator, form(names), checkpoint=path)
    names["W"] = 0.01
    assert search(estimator, form(names), checkpoint=path) == expected


def test_an_edited_class_of_the_estimator_is_refused(path):
    source = "class Model(GaussianNB):\n def predict(self, X): return super().predict(X * {})"
    search(make_pipeline(script(source.format(1))["Model"]()), checkpoint=path)
    with pytest.raises(StorageError, match="estimator's class"):
        search(make_pipeline(script(source.format(2))["Model"]()), checkpoint=path)


def test_the_cache_of_a_wrapped_problem_hides_no_edit(path):
    names = script(SCORER, W=0.01)
    problem = FeatureSelectionProblem(X, y, GaussianNB(), scoring=names["scorer"])
    toolbox = base.Toolbox()
    deap_fs.register_nsga2(toolbox, problem, seed=0)
    toolbox.register("evaluate", lambda mask: problem(mask))
    arguments = toolbox.population(6), toolbox, 6, 6, 0.5, 0.5, 2
    deap_fs.eaMuPlusLambda(*arguments, verbose=False, checkpoint=path)
    names["W"], computed = 0.02, problem.n_computed
    with pytest.raises(StorageError, match="objective has changed"):
        deap_fs.eaMuPlusLambda(*arguments, verbose=False, checkpoint=path)
    assert problem.n_computed == computed


def test_an_edit_is_refused_if_the_first_population_came_evaluated(path):
    def start(weight):
        scorer, toolbox = script(SCORER, W=weight)["scorer"], base.Toolbox()
        problem = FeatureSelectionProblem(X, y, GaussianNB(), scoring=scorer)
        deap_fs.register_nsga2(toolbox, problem, seed=0)
        population = toolbox.population(6)
        for mask in population:
            mask.fitness.values = problem(mask)
        deap_fs.eaMuPlusLambda(population, toolbox, 6, 6, 1, 1, 2, verbose=False, checkpoint=path)
        return population

    assert start(0.01) == start(0.01)
    with pytest.raises(StorageError, match="objective has changed"):
        start(0.02)


def test_a_scorer_may_count_its_calls_in_a_closure(path):
    calls = 0

    def scorer(model, X, y):
        nonlocal calls
        calls += 1
        return model.score(X, y)

    expected = search(GaussianNB(), scorer)
    search(GaussianNB(), scorer, checkpoint=path, callback=lambda state: state.gen == 1)
    restart()
    assert search(GaussianNB(), scorer, checkpoint=path) == expected


def drifting(period):
    return lambda: movingpeaks.MovingPeaks(3, random=random.Random(0), period=period)


class Alternating:
    """Its landscape changes with every generation, and its state is large."""

    def __init__(self):
        self.counts = np.zeros(20_000)

    def __call__(self, point):
        self.counts[-1] += 1
        return (sum(point) + (self.counts[-1] - 1) // 12 % 2,)


def from_script(source):
    return lambda: script(source)["f"]


NOISY_OBJECTIVES = {
    "random": lambda: lambda v: (sum(v) + random.random(),),
    "numpy": lambda: lambda v: (sum(v) + np.random.normal(),),
    "rare": lambda: lambda v: (sum(v) - 9 * (random.random() < 0.02),),
    "own generator": from_script(
        "r = np.random.default_rng(0)\nf = lambda v: (v[0] + r.random(),)"
    ),
    "peaks": drifting(30),
    "peaks that move at a write": drifting(48),
    "alternating": Alternating,
    "by batch": lambda: deap_fs.vectorized(lambda points: points[:, 0] - points[:, 0].mean()),
    "improving": from_script("def f(v):\n before = sum(v)\n v *= 0.9\n return (before,)"),
}


@pytest.mark.parametrize("make", NOISY_OBJECTIVES.values(), ids=NOISY_OBJECTIVES)
def test_a_noisy_or_stateful_objective_resumes_exactly(make, path):
    def seeded(seed, **options):
        random.seed(seed)
        np.random.seed(seed)
        return run(toolbox_for(make()), **options)

    expected, draws = seeded(0), (random.random(), np.random.random())
    for gen in 2, 4:
        with pytest.raises(Crash):
            seeded(0, checkpoint=path, callback=crash_at(gen))
        restart()
    for _ in range(2):
        assert seeded(0, checkpoint=path) == expected
        assert (random.random(), np.random.random()) == draws


@pytest.mark.parametrize(
    "source",
    [
        "t = 0\ndef f(v):\n global t; t += 1\n return (sum(v) + (t - 1) // 48,)",
        "def f(v):\n f.t += 1\n return (sum(v) + (f.t - 1) // 48,)\nf.t = 0",
        "def f(v, seen=[]):\n seen.append(1)\n return (sum(v) + (len(seen) - 1) // 48,)",
    ],
    ids=["global", "attribute", "default"],
)
def test_an_objectives_own_variables_are_left_as_they_were(source, path):
    toolbox = toolbox_for(script(source)["f"])
    run(toolbox, 4, checkpoint=path)
    assert run(toolbox, checkpoint=path) == run(toolbox_for(script(source)["f"]))


def test_an_objective_may_follow_the_state_of_an_operator(path):
    source = """
S = {"n": 0}
def mutate(v):
    S["n"] += 1
    return v
def f(v):
    return (sum(v) + S["n"],)
"""

    def start(ngen, **options):
        names = script(source)
        return run(toolbox_for(names["f"], names["mutate"]), ngen, **options)

    start(3, checkpoint=path)
    assert start(8, checkpoint=path) == start(8)


@pytest.mark.parametrize("max_features", [1, None], ids=["noisy", "nearly deterministic"])
def test_an_unseeded_estimator_resumes_exactly(max_features, path):
    def seeded(**options):
        np.random.seed(0)
        return search(DecisionTreeClassifier(max_features=max_features), **options)

    seeded(checkpoint=path, callback=lambda state: state.gen == 1)
    assert seeded(checkpoint=path) == seeded()


def test_resuming_costs_few_evaluations(path):
    counter = itertools.count()

    def objective(point):
        next(counter)
        return benchmarks.sphere(point)

    run(toolbox_for(objective), checkpoint=path)
    run(toolbox_for(objective), checkpoint=path)
    assert 0 < next(counter) - 8 * 12 <= 6


OPERATOR = """
import types
SETTINGS = {"shift": 0.1, "calls": 0, "inner": {"scale": 1.0}, "tags": {"a", "b"}}
OPTIONS, STEPS, OFFSET, decay = types.SimpleNamespace(gain=1.0), [0.0], 0.0, 1.0
def mutate(v):
    global decay
    decay *= 0.99
    SETTINGS["calls"] += 1
    if SETTINGS["calls"] == 50:
        STEPS[0] = 0.5
    v += SETTINGS["shift"] * SETTINGS["inner"]["scale"] * OPTIONS.gain * decay + OFFSET + STEPS[0]
    return v
"""
EDITS = {
    "SETTINGS['shift'] = 0.3": r"SETTINGS\['shift'\] was 0.1 and is now 0.3",
    "SETTINGS['new'] = 1": r"SETTINGS\['new'\] was 'absent'",
    "SETTINGS['inner']['scale'] = 2.0": r"\['scale'\] was 1.0",
    "SETTINGS['tags'].add('c')": "SETTINGS.* has changed",
    "OPTIONS.gain = 2.0": r"OPTIONS\.gain was 1.0",
    "OFFSET = 0.2": "OFFSET was 0.0",
    "decay = 0.5": "decay was 1.0 and is now 0.5",
    "SETTINGS['calls'] = 7": r"SETTINGS\['calls'\] was 0",
}


def with_operator(names):
    return toolbox_for(benchmarks.sphere, names["mutate"])


@pytest.mark.parametrize("how", ["new process", "new toolbox", "same toolbox"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_setting_or_starting_state_is_refused_by_name(edit, how, path):
    names = script(OPERATOR)
    toolbox = with_operator(names)
    run(toolbox, 3, checkpoint=path)
    before = path.read_bytes()
    if how == "new process":
        restart()
        names = script(OPERATOR)
    exec(edit, names)
    edited = repr([names[key] for key in ("SETTINGS", "OPTIONS", "OFFSET", "decay")])
    with pytest.raises(StorageError, match=f"{EDITS[edit]}.*Repeat the original call"):
        run(toolbox if how == "same toolbox" else with_operator(names), checkpoint=path)
    assert repr([names[key] for key in ("SETTINGS", "OPTIONS", "OFFSET", "decay")]) == edited
    assert path.read_bytes() == before
    expected = run(with_operator(script(OPERATOR)))
    assert run(with_operator(script(OPERATOR)), checkpoint=path) == expected


@pytest.mark.parametrize("same_toolbox", [True, False])
@pytest.mark.parametrize(
    "update",
    ["S = S * 0.9", "S = np.append(S, 0.1)", "S = [*S, 0.1]", "S = S * 0.9 if v[0] < 2 else S"],
)
def test_an_object_that_the_run_replaced_is_no_edit(update, same_toolbox, path):
    source = f"S = [1.0] if '*S' in {update!r} else np.ones(1)\n"
    source += f"def mutate(v):\n global S\n {update}\n return v.__iadd__(sum(S))"
    toolbox = with_operator(names := script(source))
    for gen in 2, 4:
        with pytest.raises(Crash):
            run(toolbox, checkpoint=path, callback=crash_at(gen))
        toolbox = toolbox if same_toolbox else with_operator(names)
    run(toolbox, 6, checkpoint=path)
    restart()
    assert run(with_operator(script(source)), checkpoint=path) == run(with_operator(script(source)))


@pytest.mark.parametrize("same_toolbox", [True, False])
def test_a_global_that_only_shares_its_name_with_an_attribute_is_no_setting(same_toolbox, path):
    source = "def mutate(v):\n return v.__isub__(v.mean() / v.size)"
    toolbox = with_operator(names := script(source, mean=[1]))
    run(toolbox, 3, checkpoint=path)
    names["mean"].append(2)
    names["size"] = 3
    found = run(toolbox if same_toolbox else with_operator(names), checkpoint=path)
    assert (found, names["mean"], names["size"]) == (run(with_operator(names)), [1, 2], 3)


def test_an_edited_attribute_of_the_objective_is_not_undone(path):
    class Weighted:
        def __init__(self):
            self.weight = 1

        def __call__(self, point):
            return (self.weight * sum(point),)

    run(toolbox := toolbox_for(objective := Weighted()), 3, checkpoint=path)
    objective.weight = 2
    with pytest.raises(StorageError, match="weight was 1 and is now 2"):
        run(toolbox, checkpoint=path)
    assert objective.weight == 2


@pytest.mark.parametrize("same_toolbox", [True, False])
def test_what_the_run_did_after_its_last_write_is_no_edit(same_toolbox, path):
    names = script(OPERATOR)
    toolbox = with_operator(names)
    with pytest.raises(Crash):
        run(toolbox, checkpoint=path, callback=crash_at(4))
    assert names["STEPS"] == [0.5]
    seen = []
    toolbox = toolbox if same_toolbox else with_operator(names)
    found = run(toolbox, checkpoint=path, callback=lambda state: seen.append(state.gen))
    assert (seen[0], found) == (4, run(with_operator(script(OPERATOR))))


def test_the_order_of_a_dict_is_state(path):
    source = "def mutate(v):\n Q.move_to_end(k := next(iter(Q)))\n return v.__iadd__(Q[k])"

    def start(ngen, **options):
        queue = collections.OrderedDict(zip("abcde", range(5)))
        return run(with_operator(script(source, Q=queue)), ngen, **options)

    start(1, checkpoint=path)
    assert start(4, checkpoint=path) == start(4)


def test_an_objective_may_follow_what_the_callback_changes(path):
    class Penalised:
        weight = 0

        def __call__(self, point):
            return (sum(point) + self.weight,)

    def start():
        objective = Penalised()
        return toolbox_for(objective), lambda state: setattr(objective, "weight", state.gen + 1)

    toolbox, callback = start()
    run(toolbox, 4, checkpoint=path, callback=callback)
    found = run(toolbox, checkpoint=path, callback=callback)
    toolbox, callback = start()
    assert found == run(toolbox, callback=callback)


def test_a_refusal_names_another_version_that_wrote_the_file(path, monkeypatch):
    run(toolbox_for(benchmarks.sphere), checkpoint=path)
    monkeypatch.setattr(_files, "versions", lambda: {"deap-fs": "9.0", "python": "cpython 4.0"})
    with pytest.raises(StorageError, match=f"written by deap-fs {deap_fs.__version__}"):
        run(toolbox_for(benchmarks.sphere), checkpoint=path, max_evals=500)


def test_the_first_population_is_no_setting(make_class, path):
    kind = make_class(list, (1,))
    source = "def mutate(bits):\n bits.insert(0, 1 - bits.pop())\n return (bits,)"

    def start(seed, ngen, **options):
        random.seed(seed)
        population = [kind(random.choices([0, 1], k=8)) for _ in range(6)]
        toolbox, history = base.Toolbox(), tools.History()
        toolbox.register("evaluate", lambda bits: (sum(bits),))
        toolbox.register("mutate", script(source, pop=population)["mutate"])
        toolbox.register("select", tools.selBest)
        toolbox.decorate("mutate", history.decorator)
        history.update(population)
        deap_fs.eaMuPlusLambda(population, toolbox, 6, 6, 0, 1, ngen, verbose=False, **options)
        return population, history.genealogy_history

    start(0, 2, checkpoint=path)
    restart()
    assert start(1, 5, checkpoint=path) == start(0, 5)


def test_a_length_is_compared_only_if_the_run_never_saw_another(make_class, path):
    kind = make_class(list, (1,))

    def start(length, mutate):
        toolbox = base.Toolbox()
        toolbox.register("evaluate", lambda items: (len(items),))
        toolbox.register("mutate", lambda items: mutate(items) or (items,))
        toolbox.register("select", tools.selBest)
        arguments = [kind([0] * length)], toolbox, 1, 2, 0, 1, 3
        return deap_fs.eaMuPlusLambda(*arguments, verbose=False, checkpoint=path)[0]

    def grow(items):
        items.append(0)

    assert start(2, grow) == start(3, grow) == [[0] * 5]
    path.unlink()
    start(2, list.reverse)
    with pytest.raises(StorageError, match="length 2"):
        start(3, list.reverse)


def test_a_run_keeps_nothing_alive(path):
    def finished():
        problem, toolbox = FeatureSelectionProblem(X, y), base.Toolbox()
        deap_fs.register_nsga2(toolbox, problem, seed=0)
        pickle.dumps(toolbox)
        toolbox.register("copy", lambda mask: toolbox.clone(mask))
        arguments = toolbox.population(6), toolbox, 6, 6, 0.5, 0.5, 2
        for _ in range(2):
            deap_fs.eaMuPlusLambda(*arguments, verbose=False, checkpoint=path)
            NSGA2(problem, 6, 12).run(checkpoint=path.with_name("search"))
        toolbox.unregister("copy")
        assert pickle.loads(pickle.dumps(toolbox)).evaluate([1] * 13) == problem([1] * 13)
        return weakref.ref(toolbox), weakref.ref(problem.data.table)

    references = finished()
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_a_second_run_on_a_path_is_refused(path):
    def intrude(state):
        with pytest.raises(StorageError, match="in use by another run"):
            search(checkpoint=path)

    assert search(checkpoint=path, callback=intrude) == search()
    assert list(path.parent.iterdir()) == [path]


def test_a_new_parameter_of_a_search_does_not_refuse_its_files(path):
    def version(*extra):
        class Mine(NSGA2):
            def __init__(self, elitism=1):
                super().__init__(FeatureSelectionProblem(X, y), 6, 12, seed=0)
                if extra:
                    self.elitism = elitism

        return Mine(*extra).run(checkpoint=path).F.tolist()

    assert version() == version(1)
    with pytest.raises(StorageError, match="elitism was 1 and is now 2"):
        version(2)


RELEASE = """
class Model(ClassifierMixin, BaseEstimator):
    def __init__(self, {parameters}):
        vars(self).update({{k: v for k, v in locals().items() if k != "self"}})
    def fit(self, X, y):
        self.inner_ = GaussianNB(var_smoothing=self.smoothing).fit(X, y)
        self.classes_ = self.inner_.classes_
        return self
    def predict(self, X):
        return self.inner_.predict(X)
"""


def test_a_library_may_change_the_parameters_that_the_user_left_alone(path):
    def release(parameters, **arguments):
        names = {"BaseEstimator": BaseEstimator, "ClassifierMixin": ClassifierMixin}
        exec(RELEASE.format(parameters=parameters), names := script("", **names))
        return search(make_pipeline(names["Model"](**arguments)), checkpoint=path)

    expected = release("smoothing=1e-9, solver='old', dropped=1, mine=0", mine=1)
    assert release("smoothing=1e-9, solver='new', added=2, mine=0", mine=1) == expected
    with pytest.raises(StorageError, match="objective has changed"):
        release("smoothing=9.0, mine=0", mine=1)
    with pytest.raises(StorageError, match="mine was 1 and is now 0"):
        release("smoothing=1e-9, mine=0")
    with pytest.raises(StorageError, match="added was 'absent' and is now 3"):
        release("smoothing=1e-9, added=2, mine=0", mine=1, added=3)


def test_another_kind_of_frame_is_named(path):
    frame = load_wine(as_frame=True).data
    NSGA2(FeatureSelectionProblem(frame, y), 6, 12).run(checkpoint=path)
    other = FeatureSelectionProblem(pl.DataFrame(frame.to_dict("list")), y)
    with pytest.raises(StorageError, match="was a pandas frame and is now a polars frame"):
        NSGA2(other, 6, 12).run(checkpoint=path)
