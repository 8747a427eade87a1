"""A selector's seed reaches every part of its estimator that has none."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from deap_fs import ParetoFeatureSelector
from deap_fs.preparation import seeded

X, y = load_iris(return_X_y=True)


def test_models_splitters_and_feature_scores_leave_the_global_stream_alone():
    tuned = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [2]}, cv=KFold(2, shuffle=True))
    model = make_pipeline(SelectKBest(mutual_info_classif, k=1), tuned)
    np.random.seed(0)
    ParetoFeatureSelector(model, cv=2, max_features=1, random_state=0).fit(X, y)
    assert np.random.random() == np.random.RandomState(0).random()
    assert (tuned.cv.random_state, tuned.estimator.random_state) == (None, None)


def test_a_seed_that_was_given_and_a_frozen_model_stay_as_they_are():
    fitted = PCA().fit(X)
    model = seeded(make_pipeline(FrozenEstimator(fitted), PCA(), PCA(random_state=3)), 7)
    assert [each.random_state for each in (fitted, *model[1:])] == [None, 7, 3]
