"""The sections of the page. Every text goes through one of the helpers at the end, which escape."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

import numpy as np

from deap_fs import plots
from deap_fs._tables import html_table, name_list
from deap_fs.assessment import CHANCE, Assessment, Sensitivity, metric_label, number_format
from deap_fs.page._figures import figure, missing_plots
from deap_fs.page._methods import counted, methods, required_names, sensitivity_method
from deap_fs.page._style import STYLE
from deap_fs.page._supplements import checked_pick, supplement_methods
from deap_fs.selector import AlternativeTable
from deap_fs.storage import FilePath, as_path, write_atomically

# Longer lists of features or classes are cut, and more classes get no plots of their predictions.
_MOST_LISTED = 30
_SPECIFICITIES = 0.8, 0.9, 0.95
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_CAPTIONS = {
    plots.roc_curve: "ROC curve. Its area is that of the pooled folds, not their mean.",
    plots.precision_recall: "Precision against recall.",
    plots.calibration: "Calibration. On the diagonal, a class is as frequent as the model says.",
    plots.confusion_matrix: "Confusion matrix, by the model's own rule for predicting a class.",
    plots.predicted_vs_true: "Predicted against true values.",
}


def to_html(
    report: Assessment,
    path: FilePath | None,
    title: str,
    tables: dict[str, Any],
    positive_class: Any,
    positions: Any,
) -> str | None:
    """Write the page or, without a path, return it. ``tables`` are by the selector's method."""
    file = None if path is None else as_path("path", path)
    tables = {name: table for name, table in tables.items() if table is not None}
    pick = checked_pick(report, tables)
    if positive_class is not None:
        if report.positive_class is None or positive_class not in report.classes.tolist():
            raise ValueError(
                f"positive_class must be one of two classes, got {positive_class!r}. The classes "
                f"are {report.classes.tolist()}."
            )
        report = replace(report, positive_class=positive_class)
    # A name that was read in the wrong encoding may hold characters that UTF-8 can't.
    page = _document(report, str(title), pick, tables, positions).encode(errors="backslashreplace")
    if file is None:
        return page.decode()
    write_atomically(file, page)
    return None


def _document(
    report: Assessment, title: str, pick: tuple[str, ...], tables: dict[str, Any], positions: Any
) -> str:
    can_draw = (why_not := missing_plots()) is None
    sensitivity = list(_sensitivity(report))
    further = [sensitivity_method(report)] * bool(sensitivity) + supplement_methods(tables)
    sections = {
        "Data": _data(report),
        "The pick": _pick(report, pick),
        "Baselines and rivals" if report.rivals else "Baselines": _comparisons(report),
        "Sensitivity": sensitivity,
        "Held-out predictions": [_note(why_not)] if why_not else _predictions(report),
        "Score by size": _by_size(report, can_draw),
        "Stability": _stability(report, positions if can_draw else None),
        "Coefficients": _supplement(tables.get("coefficients")),
        "Evidence": _evidence(tables["evidence"]) if "evidence" in tables else [],
        "Alternatives": _alternatives(tables["alternatives"]) if "alternatives" in tables else [],
        "Methods": _methods(report, further),
        "Checks and settings": _settings(report),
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
    fewest, most = report.size_range
    sizes = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
    n_required = np.count_nonzero(report.required)
    # A withheld verdict names the doubts itself.
    names_doubts = all(doubt in report.verdict for doubt in report.doubts)
    parts = [
        _paragraph(report.headline, "headline"),
        _paragraph(
            f"This is the score on rows that the selection never saw, in "
            f"{counted(len(report.folds), 'fold')} that picked {sizes} of "
            f"{counted(len(report.feature_names), 'feature')}"
            f"{f' ({n_required:,} required)' * bool(n_required)}."
        ),
        _paragraph(report.verdict),
        *map(_paragraph, report.leaks[: bool(report.perfect_columns) if names_doubts else None]),
    ]
    return f'<div class="verdict{" doubtful" * (not is_sound)}">{"".join(parts)}</div>'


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


def _pick(report: Assessment, pick: tuple[str, ...]) -> Iterator[str]:
    required = required_names(report)
    if pick:
        free = [name for name in pick if name not in required]
        model = f" Its final model is {report.origin.model}." * bool(report.origin.model)
        yield _paragraph(
            f"Fitted on all rows, the selector picked {counted(len(pick), 'feature')}.{model}"
        )
        lists = {"Required": required, "Selected": free}
        yield _terms({name: ", ".join(each) for name, each in lists.items() if each}, "pick")
        yield _note(
            "The held-out scores are those of the procedure, which picked anew in each fold and "
            f"was scored with {report.model_name}."
        )
    elif required:
        yield _terms({"Required": ", ".join(required)}, "pick")


def _alternatives(table: AlternativeTable) -> Iterator[str]:
    # The selector's scorer need not be that of the assessment.
    is_loss = not table.metric.startswith("1 - ")
    form, word = number_format(table.search_error, is_loss), "error" if is_loss else "score"

    def value(error: float) -> str:
        return format(error if is_loss else 1 - error, form)

    rows = []
    for row in table:
        others = [f"{name} ({value(error)})" for name, error in row.replacements.items()]
        change = format(row.increase if is_loss else -row.increase, f"+{form}")
        rows.append(
            [
                row.feature + " (required)" * row.required,
                value(row.search_error_without) if math.isfinite(row.increase) else "unknown",
                change if math.isfinite(row.increase) else "",
                "" if row.required else name_list(others, _MOST_LISTED) or "none found",
            ]
        )
    yield _paragraph(
        f"{metric_label(table.metric)} without each feature, against {value(table.search_error)} "
        f"for the whole pick. These are search {word}s, and too good: the pick was chosen on "
        "these rows."
    )
    yield _table(["feature", "without it", "change", "replacements"], rows, "wide")
    yield _note(
        f"A replacement, from a shortlist of correlated features, keeps the {word} within two "
        "standard errors of the pick's, and wins back at least half of any loss."
    )


def _supplement(table: Any) -> Iterator[str]:
    if table is not None:
        yield f'<div class="supplement">{table._repr_html_()}</div>'


def _evidence(table: Any) -> Iterator[str]:
    yield from _supplement(table)
    # The table lists only the first, and a reader of the page can't ask it for the rest.
    listed = table._repr_html_()
    if rest := [name for name in table.relevant if f">{escape(name)}</td>" not in listed]:
        yield _note(f"Relevant, and not in the table: {', '.join(rest)}.")


def _comparisons(report: Assessment) -> Iterator[str]:
    yield _table(*report.baseline_table(), "numbers wide")
    summary = "Held-out scores on the same split."
    if len(report.folds) > 1:
        summary = (
            "Held-out mean ± standard deviation over the same folds, with the median number of "
            "features."
        )
    yield _note(f"{summary} A positive gain favours the selector.")


def _sensitivity(report: Assessment) -> Iterator[str]:
    if not 0 < len(report.classes) <= _MOST_LISTED:
        return
    positive = report.positive_class
    labels = report.classes.tolist() if positive is None else [positive]
    try:
        found = [[report.sensitivity(each, label) for each in _SPECIFICITIES] for label in labels]
    except ValueError:  # The model's outputs do not rank the rows.
        return
    rows = [[str(label), *map(_percentages, row)] for label, row in zip(labels, found)]
    header = ["class to find", *(f"at {each:.0%} specificity" for each in _SPECIFICITIES)]
    yield _table(header, rows, "numbers")
    lacks_some = any(math.isnan(each.interval[0]) for row in found for each in row)
    yield _note(
        f"Held-out sensitivity{' against the other classes' * (positive is None)}, with its 95% "
        f"interval{' where the rows suffice for one' * lacks_some}."
    )


def _percentages(found: Sensitivity) -> str:
    value, (low, high) = found
    if math.isnan(low):
        return "not tested" if math.isnan(value) else f"{value:.0%}"
    return f"{value:.0%} ({low:.0%} to {high:.0%})"


def _by_size(report: Assessment, can_draw: bool) -> Iterator[str]:
    if can_draw:
        has_band = len(report.sizes) > 0 and len(report.folds) > 1
        band = " The band is one standard deviation over the folds." * has_band
        measure = "cost" if report.costs else "number of features"
        plot = partial(plots.error_by_size, in_metric=True)
        yield figure(plot, report, (7.2, 3.6), f"Score by {measure}.{band}")
    if len(report.sizes):
        header, rows = report.size_table()
        yield _table(header, rows, "numbers")
        if math.isfinite(report.search_error):
            yield _note(f"The {header[2]} is what the selector saw. The others are held out.")


def _stability(report: Assessment, positions: Any) -> Iterator[str]:
    counts, n_folds = report.masks.sum(axis=0) * ~report.required, len(report.masks)
    often = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if math.isfinite(report.stability):
        yield _paragraph(
            f"{report.stability_summary(with_picks=False)} The index is 1 if all folds pick the "
            "same, and about 0 if they pick at random."
        )
    if len(often):
        yield _bars(
            (report.feature_names[place], f"{counts[place]} of {n_folds}", counts[place] / n_folds)
            for place in often[:_MOST_LISTED]
        )
        cut = f", for the first {_MOST_LISTED} of {len(often):,}" * (len(often) > _MOST_LISTED)
        required = " Required features are left out." * bool(report.required.any())
        yield _note(f"The folds that picked each feature{cut}.{required}")
    if positions is not None:
        plot = partial(plots.picks_by_column, positions=positions)
        yield figure(plot, report, (7.2, 2.4), "The picks, by position.")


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


def _methods(report: Assessment, further: list[str]) -> Iterator[str]:
    paragraphs, references = methods(report, further)
    yield from map(_paragraph, paragraphs)
    yield from map(_note, references)


def _settings(report: Assessment) -> Iterator[str]:
    yield _note(
        f"{'No leak was found in the selection. ' * (not report.leaks)}The checks for leaks look "
        "for a column that alone predicts perfectly, for ids in the pick, and for folds that split "
        "copies or subjects. They can't see a column recorded after the outcome, or steps run on "
        "the table beforehand."
    )
    yield from map(_note, report.notes)
    yield _terms(report.origin.settings, "settings")


def _terms(terms: dict[str, str], style: str) -> str:
    items = (f"<dt>{escape(term)}</dt><dd>{escape(text)}</dd>" for term, text in terms.items())
    return f'<dl class="{style}">{"".join(items)}</dl>'


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if style else f"<p>{escape(text)}</p>"


def _note(text: str) -> str:
    return _paragraph(text, "note")


def _table(header: list[str], rows: list[list[str]], style: str) -> str:
    return f'<div class="scroll {style}">{html_table(header, rows)}</div>'


def _bars(rows: Iterable[tuple[str, str, float]]) -> str:
    """Lay out a name, a figure and a bar for each share. Unlike a plot, it fits any name."""
    cells = (
        f'<bdi>{escape(name)}</bdi><span>{escape(text)}</span><div style="width:{share:.1%}"></div>'
        for name, text, share in rows
    )
    return f'<div class="bars">{"".join(cells)}</div>'
