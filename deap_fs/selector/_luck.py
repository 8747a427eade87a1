"""Score tests that correct a pick for the luck of its folds.

Among many useless columns, some lower the error on any folds, and a metric that counts mistakes
can miss a real one. The tests allow for the number of columns, and use every row's value. They
miss weak effects and those that only the model can see, so the model's errors have the last word.
"""

import numpy as np
from scipy import stats

from deap_fs._runtime.pauses import pause
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs.problem import Columns, FeatureSelectionProblem
from deap_fs.selector._feature_tests import FeatureTests
from deap_fs.selector._proposals import unread_groups
from deap_fs.selector._subsets import Subset

# The false discovery rate, as in `evidence`.
_FDR = 0.05
# An effect that this many rows don't show is far smaller than what the pick gives up anyway.
_MOST_ROWS = 5000


def supported_part(problem: FeatureSelectionProblem, columns: Columns) -> Columns:
    """Return a subset without the groups that fail the tests, or nothing if too few are left."""
    space, feature_of = problem.space, problem.features.of_column
    pause()
    with single_threaded():
        tests = FeatureTests(problem, columns, _MOST_ROWS)
        kept = tests.supported(_FDR, feature_of[unread_groups(problem)])
    passed = space.group_of[[column for column in columns if feature_of[column] in kept]]
    groups = np.intersect1d(passed, space.free_groups).tolist()
    return tuple(sorted(space.columns(groups))) * (space.n_selected(groups) >= space.min_size)


def adds_much(
    problem: FeatureSelectionProblem, larger: Subset, smaller: Subset, share: float
) -> bool:
    """Say whether each feature that a subset adds to another is real, and worth its place.

    It must explain a ``share`` of the variance that the other features leave.
    """
    if not set(smaller.columns) < set(larger.columns):
        return False
    pause()
    with single_threaded():
        tests = FeatureTests(problem, larger.columns, _MOST_ROWS)
        added = np.setdiff1d(tests.picked, problem.features.of_column[list(smaller.columns)])
        # A score statistic is about the number of rows times the share that is explained.
        level = min(_FDR / len(tests.features), stats.chi2.sf(share * tests.rows.n_units, 1))
        return all(tests.addition(each, tests.picked) * level >= 1 for each in added)
