"""The paragraph of methods, as a paper would give it."""

import math
from collections.abc import Iterator, Sequence

from deap_fs.assessment import (
    ALL_FEATURES,
    CHANCE,
    K_BEST,
    LASSO,
    REQUIRED_ONLY,
    ROW_ORDER,
    Assessment,
)

_BASELINES = {
    CHANCE: "the best guess that ignores the features",
    ROW_ORDER: "the best prediction from a row's position",
    REQUIRED_ONLY: "the model on the required features alone",
    ALL_FEATURES: "the model on all features",
    K_BEST: "as many features ranked by the F statistic",
    LASSO: "as many features chosen by the lasso",
}
_STABILITY = (
    "S. Nogueira, K. Sechidis and G. Brown (2018). On the stability of feature selection "
    "algorithms. Journal of Machine Learning Research 18(174)."
)


def methods(report: Assessment) -> tuple[str, list[str]]:
    """Return the paragraph, and the references that it cites."""
    paragraph = " ".join(_sentences(report))
    return paragraph, [_STABILITY] * (len(report.folds) > 1)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 fold" or "1,200 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def picked_sizes(report: Assessment) -> str:
    """Return how many features the folds picked, such as "3 to 5 of 130 features"."""
    fewest, most = report.size_range
    sizes = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
    return f"{sizes} of {counted(len(report.feature_names), 'feature')}"


def _sentences(report: Assessment) -> Iterator[str]:
    n_folds, origin = len(report.folds), report.origin
    yield (
        f"Features were selected with {report.selector_name} from "
        f"{counted(len(report.feature_names), 'candidate')}, on {report.shape[0]:,} rows."
    )
    design = f"nested cross-validation with {n_folds} outer folds" if n_folds > 1 else "one split"
    yield (
        f"Performance was estimated by {design}, with {'on average ' * (n_folds > 1)}"
        f"{report.n_train:,.0f} training and {report.n_test:,.0f} test rows."
    )
    if report.shuffled:
        yield (
            "As neighbouring rows resembled each other, this was done both with blocks of "
            "consecutive rows and with shuffled rows, and a gain counted only if both showed it."
        )
    if report.n_groups:
        yield f"None of the {report.n_groups:,} groups of rows was on both sides of a split."
    yield (
        "The whole selection, with any preprocessing in the selector and the model, was run on the "
        f"training rows alone. The model ({report.model_name}) was then fitted to the selected "
        "features of those rows, and scored on the test rows."
    )
    if origin.model not in (None, report.model_name):
        yield f"Fitted on all rows, the selector uses {origin.model}, as its final model does."
    if report.is_weighted:
        yield "The rows had sample weights."
    yield f"With {picked_sizes(report)}, the result was: {report.headline}."
    if not math.isnan(report.interval[0]):
        yield (
            "The interval is for the score on new rows of a selection and a fit on all rows. It "
            "allows for the sampling of rows and for the variation between folds."
        )
    yield from _comparisons(report)
    if n_folds > 1:
        free = " among the features that were not required" * bool(report.required.any())
        yield (
            f"The selection's stability over the folds{free} was measured by the index of "
            "Nogueira et al. (2018)."
        )
    versions = [f"{name} {version}" for name, version in origin.versions.items()]
    yield f"The random seed was {report.seed}, and the software was {_in_words(versions)}."


def _comparisons(report: Assessment) -> Iterator[str]:
    others = [
        f"the rival {name}" if name in report.rivals else _BASELINES.get(name, name)
        for name, comparison in report.comparisons.items()
        if math.isfinite(comparison.p_value)
    ]
    if not others:
        return
    yield f"On the same test rows, the selection was compared with {_in_words(others)}."
    if report.required.any():
        yield "Each baseline that selects features kept the required ones."
    test = report.paired_test
    statistic = "the difference in error" + " relative to both errors" * test.is_relative
    source = "folds"
    if test.by_block:
        source = "blocks of rows" + " and over folds, whichever was larger" * (
            len(report.folds) > 1
        )
    yield (
        f"Each comparison had one two-sided paired t-test of {statistic}, at the 5% level and "
        "without an adjustment for multiple comparisons. Its standard error came from a jackknife "
        f"over {source}."
    )
    if len(report.folds) > 1:
        yield "As the folds share training rows, the rows' standard error was raised by half."
    if test.is_in_time_order:
        yield "As the rows are not independent, only the folds counted as degrees of freedom."


def _in_words(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])}, and {items[-1]}" if len(items) > 2 else " and ".join(items)
