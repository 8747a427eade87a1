import numpy as np
import pytest
from deap import algorithms, base, tools
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from deap_fs import (
    EMNA,
    PBIL,
    UMDA,
    AMaLGaM,
    FeatureSelectionProblem,
    eaGenerateUpdate,
    register_eda,
)

X = np.random.default_rng(0).normal(size=(120, 12))
y = (X[:, 2] + X[:, 7] > 0).astype(int)
MAKERS = {
    "UMDA": lambda: UMDA(12, 10, 40, start=0.15, seed=0),
    "PBIL": lambda: PBIL(12, 8, 40, start=0.15, seed=0),
    "EMNA": lambda: EMNA([0] * 12, 0.5, 10, 40, seed=0),
    "AMaLGaM": lambda: AMaLGaM([0] * 12, 0.5, covariance="diagonal", seed=0),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def search(problem, strategy, loop=eaGenerateUpdate):
    toolbox, front = base.Toolbox(), tools.ParetoFront()
    register_eda(toolbox, problem, strategy)
    loop(toolbox, 12, front, verbose=False)
    return [(mask.indices, mask.fitness.values) for mask in front]


def test_the_front_holds_the_informative_pair_with_scikit_learns_errors(make):
    front = search(FeatureSelectionProblem(X, y, cv=KFold(3)), make())
    assert (2, 7) in dict(front)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(3))
    for columns, values in front:
        error = 1 - cross_val_score(model, X[:, columns], y, cv=KFold(3)).mean()
        assert values == pytest.approx((error, len(columns)))


def test_both_loops_evaluate_whole_generations_and_agree(make):
    batches = []

    class Watched(FeatureSelectionProblem):
        def evaluate_batch(self, masks):
            batches.append(len(masks))
            return super().evaluate_batch(masks)

    problem = Watched(X, y, cv=KFold(3))
    assert search(problem, make()) == search(problem, make(), algorithms.eaGenerateUpdate)
    assert batches == [make().lambda_] * 24


@pytest.mark.parametrize(
    ("constraints", "sizes"), [({}, range(1, 13)), ({"min_features": 2, "max_features": 3}, (2, 3))]
)
def test_no_empty_or_infeasible_mask_is_generated(make, constraints, sizes):
    toolbox = base.Toolbox()
    register_eda(toolbox, FeatureSelectionProblem(X, y, **constraints), make())
    assert {mask.sum() for _ in range(5) for mask in toolbox.generate()} <= set(sizes)


def test_a_gaussian_strategy_is_thresholded_and_learns_from_its_real_vectors():
    toolbox, strategy = base.Toolbox(), EMNA([3] * 12, 1, 10, 10, seed=0)
    points = np.array(EMNA([3] * 12, 1, 10, 10, seed=0).generate(list))
    register_eda(toolbox, FeatureSelectionProblem(X, y), strategy, threshold=3)
    masks, _ = eaGenerateUpdate(toolbox, 1, verbose=False)
    np.testing.assert_array_equal(masks, points > 3)
    np.testing.assert_allclose(strategy.centroid, points.mean(axis=0))


def test_bad_arguments_are_named():
    problem = FeatureSelectionProblem(X, y)
    with pytest.raises(TypeError, match="instance of UMDA"):
        register_eda(base.Toolbox(), problem, UMDA)
    with pytest.raises(ValueError, match="5 dimensions, but the problem has 12"):
        register_eda(base.Toolbox(), problem, PBIL(5))
    with pytest.raises(ValueError, match="threshold"):
        register_eda(base.Toolbox(), problem, MAKERS["EMNA"](), threshold=np.nan)
