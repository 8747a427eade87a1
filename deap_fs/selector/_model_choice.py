"""Choosing among the default models, by how well each predicts from columns that it would pick."""

from collections.abc import Mapping

import numpy as np

from deap_fs._runtime.pauses import pause
from deap_fs.data import sampled_folds
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.ranking import Sample, Subsets, interaction_order
from deap_fs.selector._comparison import Comparison
from deap_fs.selector._families import family_for
from deap_fs.selector._resamples import at_sizes, resamples_of, subsets_by
from deap_fs.selector._runner import Runner

# The rows, folds and subset sizes on which models are compared. More would slow every default fit.
_MAX_ROWS, _MAX_FOLDS = 2000, 3
_SIZES = 4, 15
EVALS_PER_MODEL = len(_SIZES) + 1  # A pair may be tried as well.
# The linear model is the quickest and the easiest to read, so another must err this much less.
_MARGIN = 0.03


def choose_model(problems: Mapping[str, FeatureSelectionProblem], runner: Runner) -> str:
    """Return the name of the problem whose estimator errs least. The first wins a near tie.

    In each fold, the model's first order picks columns on the training rows, and the model is
    tested on the others. With all columns instead, a wide table would hide what neighbours can do.
    """
    first = next(iter(problems.values()))
    data, space = first.data, first.space
    if first.scorer.name == "log_loss":
        # A probability of zero for the true class costs much, and is too rare for a trial to show.
        problems = {n: p for n, p in problems.items() if family_for(p).suits_log_loss}
    folds = resamples_of(sampled_folds(first.folds, data, _MAX_ROWS), data.n_rows)[-_MAX_FOLDS:]
    sizes = [min(space.min_size - 1 + size, space.max_size or data.n_columns) for size in _SIZES]
    samples = [Sample(first, train, sizes[-1]) for train, _ in folds]
    runner.plan(len(problems) * len(folds) * len(sizes), share=0.2)
    errors: dict[str, float] = {}
    with runner.stage(0.3):
        for name, problem in problems.items() if space.free_groups else ():
            comparison = Comparison(problem, folds, runner)
            by_fold = [
                _errors(comparison, fold, sample, sizes) for fold, sample in enumerate(samples)
            ]
            error = float(np.mean(by_fold, axis=0).min())
            errors[name] = error + _MARGIN * abs(error) if errors else error
    return min(errors, key=errors.__getitem__, default=next(iter(problems)))


def _errors(comparison: Comparison, fold: int, sample: Sample, sizes: list[int]) -> list[float]:
    """Return a fold's test error at each size, and with any pair that stands out."""
    pause()
    family, space = family_for(comparison.problem), sample.space
    own = subsets_by(family.orders[0], sample)
    candidates = [at_sizes(space, own, [size]) for size in sizes]
    paired = sample.shared(_pairs) if family.seeks_pairs else []
    candidates.append(at_sizes(space, paired, [space.min_size + 2]) if paired else candidates[0])
    comparison.test((fold, each) for group in candidates for each in group)
    return [comparison.error(fold, group[0]) if group else np.inf for group in candidates]


def _pairs(sample: Sample) -> Subsets:
    return subsets_by(interaction_order, sample)
