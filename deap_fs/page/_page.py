"""The sections of the page. Every text goes through one of the helpers at the end, which escape."""

import math
from collections.abc import Iterable, Iterator
from html import escape

import numpy as np

from deap_fs import plots
from deap_fs._tables import html_table, name_list
from deap_fs.assessment import CHANCE, Assessment
from deap_fs.page._figures import figure, missing_plots
from deap_fs.page._methods import counted, methods, picked_sizes
from deap_fs.page._style import STYLE
from deap_fs.selector import AlternativeTable
from deap_fs.storage import FilePath, as_path, write_atomically

# Longer lists of features or classes are cut, and more classes get no plots of their predictions.
_MOST_LISTED = 30
# With fewer columns, the list of frequencies shows as much as a plot of their positions.
_COLUMNS_TO_PLOT = 50
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CAPTIONS = {
    plots.roc_curve: "ROC curve. The area under it differs a little from the mean over the folds.",
    plots.precision_recall: "Precision against recall.",
    plots.calibration: "Calibration. On the diagonal, a class is as frequent as the model says.",
    plots.confusion_matrix: "Confusion matrix of the predicted classes.",
    plots.predicted_vs_true: "Predicted against true values.",
}


def to_html(
    report: Assessment, path: FilePath | None, title: str, alternatives: AlternativeTable | None
) -> str | None:
    """Write the page or, without a path, return it."""
    file = None if path is None else as_path("path", path)
    if not isinstance(alternatives, AlternativeTable | None):
        raise TypeError(
            "alternatives must be what selector.alternatives(X, y) returns, "
            f"got {type(alternatives).__name__}."
        )
    if alternatives is not None:
        ours, theirs = report.origin.provenance, alternatives.provenance
        if difference := ours.difference(theirs) if ours and theirs else "another selector":
            raise ValueError(
                f"alternatives does not belong to this assessment, but to {difference}. Fit the "
                "assessed selector on the assessed data, and call its alternatives again."
            )
    # A name that was read in the wrong encoding may hold characters that UTF-8 can't.
    page = _document(report, str(title), alternatives).encode(errors="backslashreplace")
    if file is None:
        return page.decode()
    write_atomically(file, page)
    return None


def _document(report: Assessment, title: str, alternatives: AlternativeTable | None) -> str:
    can_draw = (why_not := missing_plots()) is None
    sections = {
        "Leaks": _leaks(report),
        "Data": _data(report),
        "The pick": _pick(report, alternatives),
        "Baselines and rivals": _comparisons(report),
        "Error by size": _by_size(report, can_draw),
        "Stability": _stability(report, can_draw),
        "Held-out predictions": [_note(why_not)] if why_not else _predictions(report),
        "Methods": _methods(report),
    }
    body = [
        f"<section><h2>{heading}</h2>\n{content}\n</section>"
        for heading, parts in sections.items()
        if (content := "\n".join(parts))
    ]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<main>",
            f"<h1>{escape(title)}</h1>",
            _verdict(report),
            *body,
            "</main>\n</body>\n</html>\n",
        ]
    )


def _verdict(report: Assessment) -> str:
    is_sound = report.beats(CHANCE) and not report.leaks
    parts = [
        _paragraph(report.headline, "headline"),
        _paragraph(
            f"This is the score on rows that the selection never saw, over "
            f"{counted(len(report.folds), 'fold')}, with {picked_sizes(report)}."
        ),
        _paragraph(report.verdict),
        *[_paragraph("A possible leak was found: see below.")] * bool(report.leaks),
    ]
    return f'<div class="verdict{" doubtful" * (not is_sound)}">{"".join(parts)}</div>'


def _leaks(report: Assessment) -> Iterator[str]:
    of_rivals = [
        f"The rival {name} picked {counters}, which may only number the rows and raise its score."
        for name, counters in report.rival_counters.items()
    ]
    yield from map(_paragraph, [*report.leaks, *of_rivals] or ["None was found."])
    yield _note(
        "The checks look for a column that alone predicts perfectly, for row numbers and ids in "
        "the pick, and for folds that split copies of a row or a subject. They can't see a "
        "column that was recorded after the outcome, or anything done to the table beforehand."
    )


def _data(report: Assessment) -> Iterator[str]:
    (n_rows, n_columns), n_features, y = report.shape, len(report.feature_names), report.y
    groups = f" in {counted(report.n_groups, 'group')}" if report.n_groups else ""
    features = f", which form {counted(n_features, 'feature')}" * (n_features != n_columns)
    target = ""
    if counts := report.class_counts:
        target = f" into {len(counts):,} classes"
    elif y.ndim == 2:
        target = f" with {y.shape[1]:,} outputs"
    elif y.dtype.kind in "iuf":
        low, median, high = np.quantile(y, [0, 0.5, 1])
        target = f", of a target from {low:.4g} to {high:.4g} with a median of {median:.4g}"
    yield _paragraph(
        f"{n_rows:,} {'weighted ' * report.is_weighted}rows{groups} and "
        f"{counted(n_columns, 'column')}{features}. The task is {report.task}{target}."
    )
    if counts:
        largest = sorted(counts.items(), key=lambda item: -item[1])[:_MOST_LISTED]
        yield _bars((str(label), f"{n:,} ({n / n_rows:.1%})", n / n_rows) for label, n in largest)
    if len(counts) > _MOST_LISTED:
        yield _note(
            f"These are the {_MOST_LISTED} largest classes. The smallest has "
            f"{counted(min(counts.values()), 'row')}."
        )
    yield from map(_note, report.notes)


def _pick(report: Assessment, alternatives: AlternativeTable | None) -> Iterator[str]:
    if names := report.origin.pick:
        yield _paragraph(
            f"Fitted on all rows, the selector picked {counted(len(names), 'feature')}: "
            f"{name_list(names, 200)}. Its final model is {report.origin.model}."
        )
        yield _note(
            "The score above is that of the procedure, which each fold ran anew. The folds were "
            f"scored with {report.model_name}."
        )
    if alternatives is not None:
        yield f'<div class="scroll wide">{alternatives._repr_html_()}</div>'


def _comparisons(report: Assessment) -> Iterator[str]:
    yield _table(*report.baseline_table(), "wide")
    yield _note(
        f"All ran on the same folds. The error is {report.metric}, as a mean ± standard deviation "
        "over the folds, and the number of features is their median. A positive gain favours the "
        "selector. It is clear if its interval excludes 0, which is when p is below 0.05."
    )


def _by_size(report: Assessment, can_draw: bool) -> Iterator[str]:
    if can_draw:
        band = " The band is one standard deviation over the folds." * bool(len(report.sizes))
        measure = "cost" if report.costs else "number of features"
        yield figure(plots.error_by_size, report, (7.2, 3.8), f"Error by {measure}.{band}")
    if len(report.sizes):
        yield _table(*report.size_table())
        if math.isfinite(report.search_error):
            yield _note("The search error is too low, as the subsets were chosen by it.")


def _stability(report: Assessment, can_draw: bool) -> Iterator[str]:
    counts, n_folds = report.masks.sum(axis=0) * ~report.required, len(report.masks)
    often = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    yield _paragraph(report.stability_summary())
    yield _bars(
        (report.feature_names[place], f"{counts[place]} of {n_folds}", counts[place] / n_folds)
        for place in often[:_MOST_LISTED]
    )
    cut = f", for the first {_MOST_LISTED} of {len(often):,}" * (len(often) > _MOST_LISTED)
    yield _note(
        f"The bars count the folds that picked a feature{cut}. The index is 1 if all folds pick "
        "the same, and about 0 if they pick at random."
    )
    if can_draw and report.shape[1] >= _COLUMNS_TO_PLOT:
        yield figure(plots.picks_by_column, report, (7.2, 2.4), "The picks, in column order.")


def _predictions(report: Assessment) -> Iterator[str]:
    if (len(report.classes) or report.y[0].size) > _MOST_LISTED:
        yield _note("There are too many classes or outputs to draw them all.")
    elif suitable := plots.of_predictions(report):
        # Many classes, or long names, need a larger plot for their labels to fit.
        longest = max((len(str(label)) for label in report.classes), default=0)
        side = max(4.2, 0.25 * len(report.classes), 3.2 + 0.08 * min(longest, 30))
        drawn = (figure(plot, report, (side, side), _CAPTIONS[plot]) for plot in suitable)
        first = " Only the first output is drawn." * (
            report.task == "regression" and report.y.ndim == 2
        )
        yield f'<div class="figures">{"".join(drawn)}</div>'
        yield _note(f"Each row was predicted by the model of a fold that tested it.{first}")


def _methods(report: Assessment) -> Iterator[str]:
    paragraph, references = methods(report)
    yield _paragraph(paragraph)
    yield from map(_note, references)
    settings = report.origin.settings.items()
    yield f"<dl>{''.join(f'<dt>{escape(k)}</dt><dd>{escape(v)}</dd>' for k, v in settings)}</dl>"


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if style else f"<p>{escape(text)}</p>"


def _note(text: str) -> str:
    return _paragraph(text, "note")


def _table(header: list[str], rows: list[list[str]], style: str = "") -> str:
    return f'<div class="scroll numbers {style}">{html_table(header, rows)}</div>'


def _bars(rows: Iterable[tuple[str, str, float]]) -> str:
    """Lay out a name, a figure and a bar for each share. Unlike a plot, it fits any name."""
    cells = (
        f'<bdi>{escape(name)}</bdi><span>{escape(text)}</span><div style="width:{share:.1%}"></div>'
        for name, text, share in rows
    )
    return f'<div class="bars">{"".join(cells)}</div>'
