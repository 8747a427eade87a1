"""A program for `test_kernels`: drive the kernels on awkward shapes, and check their answers.

Its arguments are the vector width, and then the names of the exercises to run.
"""

import sys

import numpy as np
from numpy.testing import assert_allclose


def tables():
    """Yield tables whose folds end before, on and after the edges of vectors and tiles."""
    rng = np.random.default_rng(0)
    for n_rows, n_columns in (8, 1), (24, 2), (25, 17), (49, 49), (98, 9), (193, 101):
        X = rng.normal(size=(n_rows, n_columns))
        masks = np.vstack([rng.random((5, n_columns)) < 0.5, np.ones(n_columns, bool)])
        yield X, np.arange(n_rows) % 2, masks[masks.any(axis=1)]


def agree(estimator, X, y, masks, oracle=None):
    """Compare a fast engine with scikit-learn."""
    from sklearn.model_selection import KFold, cross_val_score

    from deap_fs import FeatureSelectionProblem

    cv = KFold(3, shuffle=True, random_state=0)
    problem = FeatureSelectionProblem(X, y, estimator, cv=cv)
    assert problem.uses_fast_path
    model = estimator if oracle is None else oracle
    scores = [cross_val_score(model, X[:, np.flatnonzero(mask)], y, cv=cv) for mask in masks]
    assert_allclose(problem.fold_errors(masks), 1 - np.array(scores), atol=1e-7)


def neighbours():
    from scipy import sparse
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from deap_fs import FeatureSelectionProblem

    for X, y, masks in tables():
        agree(None, X, y, masks, make_pipeline(StandardScaler(), KNeighborsClassifier(3)))
        for k in 1, 2 * len(X) // 3:  # the second takes every training row
            agree(KNeighborsRegressor(k), X, X[:, 0] + y, masks[-1:])
        # Ties fill the lists of candidates. Dense and sparse input must give one answer.
        ties = (X > 0.5).astype(float)
        dense, packed = (FeatureSelectionProblem(t, y) for t in (ties, sparse.csr_array(ties)))
        assert_allclose(dense.fold_errors(masks), packed.fold_errors(masks))
    # Many rows have their squares expanded, and many columns form bundles.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(395, 300))
    agree(KNeighborsRegressor(3), X, X[:, 0], rng.random((5, 300)) < 0.5)


def selector():
    from deap_fs import ParetoFeatureSelector

    for X, y, _ in list(tables())[1:4]:
        X[:, -1] += 20 * y
        for target in y, X[:, -1].copy():
            fitted = ParetoFeatureSelector(max_evals=60, pop_size=6, random_state=0).fit(X, target)
            assert fitted.support_[-1]


def models():
    from sklearn.linear_model import Ridge, RidgeClassifier
    from sklearn.naive_bayes import GaussianNB

    for X, y, masks in tables():
        agree(Ridge(), X, X[:, 0] + y, masks[-2:])
        agree(RidgeClassifier(), X, y, masks[-2:])
        agree(GaussianNB(), X, y, masks[-2:])


def searches():
    from deap_fs import FeatureSelectionProblem, SparseNSGA2, relieff

    for X, y, _ in tables():
        X[:, -1] += 20 * y
        assert relieff(X, y).argmax() == X.shape[1] - 1
        result = SparseNSGA2(FeatureSelectionProblem(X, y), 20, 400, seed=0).run()
        assert result.F[:, 0].min() == 0


def indicators():
    from scipy.spatial.distance import cdist

    from deap_fs.indicators import gd, igd_plus, spacing

    rng = np.random.default_rng(0)
    for n_points, n_objectives in (2, 1), (17, 3), (256, 2), (257, 5):
        front, reference = rng.random((n_points, n_objectives)), rng.random((3, n_objectives))
        nearest = cdist(front, reference).min(axis=1)
        assert_allclose(gd(front, reference, p=2), np.linalg.norm(nearest) / n_points)
        worse = np.maximum(front[:, None] - reference, 0)
        assert_allclose(igd_plus(front, reference), np.linalg.norm(worse, axis=2).min(0).mean())
        between = np.sort(cdist(front, front, "cityblock"))[:, 1]
        assert_allclose(spacing(front), between.std(ddof=1), atol=1e-12)


def acs2():
    from deap_fs.alcs import ACS2, BooleanMultiplexer, Corridor

    # The corridor's symbols overflow a 64-bit word, and the multiplexer's rules their first arrays.
    for env in Corridor(2), Corridor(65), BooleanMultiplexer(3), BooleanMultiplexer(11):
        for options in {}, {"do_ga": True, "theta_ga": 0, "theta_as": 2, "u_max": 1}:
            agent = ACS2(epsilon=1, seed=0, **options)
            agent.explore(env, 1000, every=1000)
            assert agent.exploit(env, 5)[-1]["population"] > 0
    assert ACS2(epsilon=1, seed=0).explore(Corridor(5), 200)[-1]["knowledge"] == 1


if __name__ == "__main__":
    from deap_fs._runtime import jit

    jit.LANES = int(sys.argv[1])  # LLVM splits vectors that are wider than the CPU's
    from deap_fs._runtime import simd

    for name in sys.argv[2:]:
        globals()[name]()
    print(simd.LANES)
