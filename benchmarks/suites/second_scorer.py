"""What a second scorer adds to an evaluation, on each engine, in CPU time on one thread."""

import time
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import Options, duration, table
from deap_fs import FeatureSelectionProblem, KNNClassifier, Mask

SCORERS = {"specificity": make_scorer(recall_score, pos_label=0)}
PAIRS = [("recall", "specificity"), ("roc_auc", "accuracy"), ("accuracy", "roc_auc")]
REGRESSION_PAIRS = [("r2", "neg_mean_squared_error"), ("neg_mean_absolute_error", "r2")]
N_COLUMNS = 60
# The model, and whether a fast engine may stand in for it.
MODELS = {
    "neighbours": (make_pipeline(StandardScaler(), KNNClassifier()), True),
    "logistic": (make_pipeline(StandardScaler(), LogisticRegression()), True),
    "LDA": (LinearDiscriminantAnalysis(), True),
    "naive Bayes": (GaussianNB(), True),
    "ridge": (Ridge(), True),
    "general: tree": (DecisionTreeClassifier(max_depth=5, random_state=0), False),
    "general: neighbours": (KNeighborsClassifier(), False),
    "general: SVC": (SVC(), False),
}


def seconds_each(problems: list[Any], masks: list[Mask], n_rounds: int) -> np.ndarray:
    """Time the problems in turns, so that a busy moment hits all, and keep each one's least."""
    times = np.empty((n_rounds + 1, len(problems)))
    for row in times:
        for place, problem in enumerate(problems):
            problem.cache.clear()
            start = time.process_time()
            problem.evaluate_batch(masks)
            row[place] = time.process_time() - start
    return times[1:].min(axis=0) / len(masks)


def run(options: Options) -> None:
    header = "Model", "Rows", "First scorer", "Second", "One", "Both", "Added"
    row, rng = table("A second scorer, per subset", *header), np.random.default_rng(0)
    masks = [Mask(rng.random(N_COLUMNS) < rng.uniform(0.1, 0.5)) for _ in range(60)]
    for n_rows in (200,) if options.quick else (300, 3000):
        X, y = make_classification(n_rows, N_COLUMNS, n_informative=10, random_state=0)
        for name, (model, is_fast) in MODELS.items():
            if not is_fast and n_rows > 1000 and name != "general: tree":
                continue
            target = X[:, :10].sum(axis=1) + y if name == "ridge" else y
            for first, second in REGRESSION_PAIRS if name == "ridge" else PAIRS:
                settings = {"scoring": first, "fast_path": is_fast, "n_jobs": 1}
                problems = [
                    FeatureSelectionProblem(X, target, model, objectives=objectives, **settings)
                    for objectives in (None, ["error", SCORERS.get(second, second), "size"])
                ]
                n_rounds = 1 if options.quick else 7 if is_fast else 3
                with threadpool_limits(1):
                    one, both = seconds_each(problems, masks if is_fast else masks[:3], n_rounds)
                added = f"{both / one - 1:+.0%}"
                row(name, n_rows, first, second, duration(one), duration(both), added)
