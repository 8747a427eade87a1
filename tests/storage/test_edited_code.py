"""Every kind of checkpoint judges an edit to the user's code by the values that it gives."""

import pytest
from deap import base, tools
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import FunctionTransformer

import deap_fs
from deap_fs import NSGA2, FeatureSelectionProblem, ParetoFeatureSelector
from deap_fs.storage import Journal, StorageError, _journal
from deap_fs.storage._migrations._format2 import FormerDescriber

X, y = load_wine(return_X_y=True)
SOURCE = """
def factor():
    return 1.0

def objective(genes):
    return (factor() * sum(gene**2 for gene in genes),)

def scorer(model, X, y):
    return factor() * model.score(X, y)

def scores(X, y):
    return X.var(axis=0) * (factor() - 0.75)

def burden(mask):
    return factor() * sum(mask)
"""
DOCUMENTED = SOURCE.replace("):\n", '):\n    """It has a docstring now."""\n    unused = 0\n')
EDITED = SOURCE.replace("1.0", "0.5")


def write_with_hashes(patch):
    """Make the journal write files as deap-fs 0.2.0 did."""
    patch.setattr(_journal, "Describer", FormerDescriber)
    patch.setattr(_journal, "REVISION", None)


def script(source):
    exec(source, names := {"__name__": "script"})
    return names


def strategy(names, path):
    emna, toolbox = deap_fs.EMNA([3.0] * 3, 1.0, 4, 12, seed=0), base.Toolbox()
    toolbox.register("generate", emna.generate, deap_fs.Vector)
    toolbox.register("update", emna.update)
    toolbox.register("evaluate", names["objective"])
    population, _ = deap_fs.eaGenerateUpdate(toolbox, 3, verbose=False, checkpoint=path)
    return [each.fitness.values for each in population]


def loop(names, path):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", names["objective"])
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1, indpb=1)
    toolbox.register("select", tools.selBest)
    first = [deap_fs.Vector([float(n), 1.0]) for n in range(4)]
    options = {"verbose": False, "checkpoint": path}
    population, _ = deap_fs.eaMuPlusLambda(first, toolbox, 4, 4, 0.5, 0.5, 3, **options)
    return [each.fitness.values for each in population]


def search(names, path, **options):
    problem = FeatureSelectionProblem(X, y, GaussianNB(), **options or {"scoring": names["scorer"]})
    return NSGA2(problem, 4, 12, seed=0).run(checkpoint=path).F.tolist()


def own_objective(names, path):
    return search(names, path, objectives=["error", ("burden", names["burden"])])


def small_selector(names, **options):
    options |= {"scoring": names["scorer"], "cv": 2, "max_features": 2, "random_state": 0}
    return ParetoFeatureSelector(GaussianNB(), pop_size=4, max_evals=12, **options)


def fit(names, path):
    return small_selector(names, checkpoint=path).fit(X, y).support_.tolist()


def assess(names, path):
    return deap_fs.assess(small_selector(names), X, y, cv=2, checkpoint=path).score


def assess_other(names, path):
    options = {"estimator": GaussianNB(), "cv": 2, "checkpoint": path}
    return deap_fs.assess(SelectKBest(names["scores"], k=2), X, y, **options).score


def assess_otherwise(names, path):
    options = {"scoring": "accuracy", "cv": 2, "checkpoint": path}
    return deap_fs.assess(small_selector(names), X, y, **options).score


def study(names, path):
    options = {"estimator": GaussianNB(), "scoring": names["scorer"], "checkpoint": path}
    sizes = {"n_runs": 1, "max_evals": 8, "pop_size": 4, "seed": 0}
    results = deap_fs.study({"a": NSGA2}, {"wine": (X, y)}, **sizes, **options)
    return results.runs["wine"]["a"][0].test.tolist()


@pytest.mark.parametrize("is_former", [False, True], ids=["without hashes", "with hashes"])
@pytest.mark.parametrize(
    "call",
    [strategy, loop, search, own_objective, fit, assess, assess_other, assess_otherwise, study],
)
def test_only_an_edit_that_changes_values_is_refused(call, is_former, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        if is_former:
            write_with_hashes(patch)
        expected = call(script(SOURCE), path := tmp_path / "run.ckpt")
    assert (b'"code"' in path.read_bytes()) == is_former
    with pytest.raises(StorageError, match="objective has changed"):
        call(script(EDITED), path)
    assert call(script(DOCUMENTED), path) == expected


def test_an_edited_rival_is_run_anew(tmp_path):
    def report(source, path):
        options = {"rivals": {"own": SelectKBest(script(source)["scores"], k=2)}, "cv": 2}
        found = deap_fs.assess(
            SelectKBest(k=2), X, y, estimator=GaussianNB(), checkpoint=path, **options
        )
        return str(found)

    first = report(SOURCE, path := tmp_path / "run.ckpt")
    assert report(DOCUMENTED, path) == first
    assert report(EDITED, path) == report(EDITED, None) != first


def test_a_hash_inside_a_digest_does_not_refuse_its_file(tmp_path, monkeypatch):
    def journal(n):
        function = script(SOURCE)["objective"]
        settings = {
            "frozen": FrozenEstimator(FunctionTransformer(function)),
            "all": [function] * n,
        }
        return Journal(tmp_path / "run.ckpt", "count", settings)

    with monkeypatch.context() as patch:
        write_with_hashes(patch)
        journal(100).save(lambda: 7)
    assert journal(100).load() == 7
    with pytest.raises(StorageError, match="all was"):
        journal(101).load()
