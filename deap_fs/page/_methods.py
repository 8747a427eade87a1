"""The methods, as a paper would give them. Each sentence must be true of the run at hand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from deap_fs.assessment import (
    ALL_FEATURES,
    CHANCE,
    K_BEST,
    LASSO,
    REQUIRED_ONLY,
    ROW_ORDER,
    SELECTOR,
    Assessment,
    metric_label,
)

_BASELINES = {
    CHANCE: "the best guess that ignores the features",
    ROW_ORDER: "the best prediction from a row's position",
    REQUIRED_ONLY: "the model on the required features alone",
    ALL_FEATURES: "the model on all features",
    K_BEST: "as many features ranked by the F statistic",
    LASSO: "up to as many chosen by the lasso",
}
_STABILITY = (
    "S. Nogueira, K. Sechidis and G. Brown (2018). On the stability of feature selection "
    "algorithms. Journal of Machine Learning Research 18(174)."
)


def methods(report: Assessment, further: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the paragraphs, with sentences on further analyses, and the references they cite."""
    sentences = []
    if has_stability := math.isfinite(report.stability):
        free = " among the features that were not required" * bool(report.required.any())
        sentences.append(
            f"The stability of the selection{free} was measured by the index of Nogueira et al. "
            "(2018)."
        )
    versions = [f"{name} {version}" for name, version in report.origin.versions.items()]
    software = f"The random seed was {report.seed}, and the software was {in_words(versions)}."
    paragraphs: list[Iterable[str]] = [
        _selection(report),
        [*_folds(report), *_score(report)],
        _comparisons(report),
        [*sentences, *further, software],
    ]
    return list(filter(None, map(" ".join, paragraphs))), [_STABILITY] * has_stability


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 fold" or "1,200 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_words(items: Sequence[str]) -> str:
    """Join items as a sentence lists them."""
    return f"{', '.join(items[:-1])}, and {items[-1]}" if len(items) > 2 else " and ".join(items)


def required_names(report: Assessment) -> list[str]:
    """Return the names of the features that the selector had to pick."""
    return list(compress(report.feature_names, report.required))


def sensitivity_method(report: Assessment) -> str:
    """Return the sentences on the table of sensitivities."""
    sampled = "groups" if report.n_groups else "rows"
    if report.paired_test.is_in_time_order:
        sampled = "the blocks of rows that were tested"
    return (
        "Sensitivity at a fixed specificity was read from the ROC curve of the pooled held-out "
        "predictions. Its interval combines Wilson's interval with Woodruff's for the threshold, "
        f"allows for the sampling of {sampled}, and takes the fitted models as given."
    )


def _selection(report: Assessment) -> Iterator[str]:
    yield (
        f"Features were selected from {counted(len(report.feature_names), 'candidate')} on "
        f"{report.shape[0]:,} {'weighted ' * report.is_weighted}rows, with {report.selector_name}."
    )
    if required := required_names(report):
        yield f"Every subset was required to include {in_words(required)}."
    yield from report.origin.method


def _folds(report: Assessment) -> Iterator[str]:
    n_folds, origin = len(report.folds), report.origin
    design = f"nested cross-validation with {n_folds} outer folds" if n_folds > 1 else "one split"
    yield (
        f"Performance was estimated by {design}, with {'on average ' * (n_folds > 1)}"
        f"{report.n_train:,.0f} training and {report.n_test:,.0f} test rows."
    )
    is_forward = all(np.max(train) < np.min(test) for train, test in report.folds)
    if not origin.has_default_folds:
        given = origin.settings.get("cv", "")
        how = f"by {given}" if given.endswith(")") else "as fixed beforehand"
        yield f"The rows were split {how}."
    elif report.paired_test.is_in_time_order:
        yield "As the rows were in order, each fold tested a block of them."
    elif not is_forward:
        stratified = ", stratified by class" * bool(len(report.classes))
        yield f"The folds were drawn at random{stratified}."
    if is_forward:
        yield "The test rows always came after the training rows in the table."
    if report.n_tests.max() > 1:
        yield f"A row was tested up to {report.n_tests.max()} times."
    if report.shuffled:
        yield "This was done both with blocks and with shuffled rows; a gain had to show in each."
    units = report.units
    if report.n_groups:
        yield f"None of the {report.n_groups:,} groups of rows was on both sides of a split."
    elif len(np.unique(units)) < len(units) and not any(
        np.isin(units[test], units[train]).any() for train, test in report.folds
    ):
        yield "Copies and near-copies of a row stayed on one side of each split."
    yield (
        "The whole selection, with any preprocessing in the selector and the model, was run on the "
        f"training rows alone. The model ({report.model_name}) was then fitted to the selected "
        "features of those rows, and scored on the test rows."
    )
    if origin.chooses_model:
        yield "The kind of model was also chosen on the training rows alone."
    if origin.is_time_limited:
        yield "The run had a time limit, which could end a selection early."
    if origin.pick:
        model = f", where the model was {origin.model}" * (origin.model != report.model_name)
        yield f"The reported features come from the same selection on all rows{model}."


def _score(report: Assessment) -> Iterator[str]:
    has_folds, test = len(report.folds) > 1, report.paired_test
    metric = metric_label(report.metric, has_capital=False)
    yield f"The metric was {metric}{', averaged over the folds' * has_folds}."
    if not math.isnan(report.interval[0]):
        has_rows = SELECTOR in test.by_block and not (test.is_in_time_order and has_folds)
        sources = [f"the sampling of {'groups' if report.n_groups else 'rows'}"] * has_rows
        sources += ["the variation between folds"] * has_folds
        yield (
            "Its 95% interval is for the score on new rows of a selection and a fit on all rows, "
            f"and allows for {in_words(sources)}."
        )


def _comparisons(report: Assessment) -> Iterator[str]:
    names = [name for name, each in report.comparisons.items() if math.isfinite(each.p_value)]
    if not names:
        return
    rivals = {
        name: f"the rival {name}" if name == kind else f"the rival “{name}” ({kind})"
        for name, kind in report.origin.rivals.items()
    }
    others = [(_BASELINES | rivals).get(name, name) for name in names]
    yield f"On the same test rows, the selection was compared with {in_words(others)}."
    if report.required.any():
        but = "; the rivals did not have to" * bool(rivals)
        yield f"The baselines that select features kept the required ones{but}."
    test, has_folds = report.paired_test, len(report.folds) > 1
    yield (
        "Each comparison had one two-sided paired t-test of the difference in error"
        f"{', relative to both errors' * test.is_relative}, at the 5% level and without adjustment "
        "for multiple comparisons."
    )
    by_folds = [name for name in names if not {name, SELECTOR} <= test.by_block.keys()]
    if by_folds == names:
        yield "Its standard error came from the folds, raised by half as they share training rows."
        return
    rows = f"a jackknife over blocks of {'groups' if report.n_groups else 'rows'}"
    if not has_folds:
        yield f"Its standard error came from {rows}."
    elif test.is_in_time_order:
        yield (
            f"Its standard error was the larger of those from {rows} and from the folds, raised by "
            "half as the folds share training rows. Only the folds counted as degrees of freedom."
        )
    else:
        yield (
            f"Its standard error came from {rows}, was raised by half as the folds share training "
            "rows, and was at least that of the folds."
        )
    if test.step:
        yield "The jackknife also allowed for one more error in the rarest class."
    if by_folds:
        yield f"Against {in_words(by_folds)}, only the folds gave the standard error."
