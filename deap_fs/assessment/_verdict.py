"""The sentences and the tables of a report. They only put figures into words."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from deap_fs._tables import name_list
from deap_fs.assessment._comparison import (
    BETTER,
    CHANCE,
    INCONCLUSIVE,
    K_BEST,
    WORSE,
    Comparison,
)
from deap_fs.assessment._wording import rounded
from deap_fs.selector import fold_spread

Table = tuple[list[str], list[list[str]]]
_SCHEMES = "in blocks of consecutive rows", "on shuffled rows"


class Contender(NamedTuple):
    """A row in the table of baselines."""

    label: str
    cost: float | None
    size: float
    errors: np.ndarray
    comparison: Comparison | None


def labelled(name: str, rival_counters: Mapping[str, str]) -> str:
    """Return a baseline's name, with any row numbers or ids that it picked."""
    return f"{name} (with {rival_counters[name]})" if name in rival_counters else name


def verdict(
    comparisons: Mapping[str, Comparison],
    rival_counters: Mapping[str, str],
    doubts: Sequence[str],
    row_order_suffices: bool,
    by_order: Mapping[str, tuple[str, str]],
) -> str:
    """Say how the selection compares with the baselines.

    ``by_order`` has the outcomes in blocks and on shuffled rows, where these disagree.
    """
    known = {name: each for name, each in comparisons.items() if math.isfinite(each.gain)}
    if known and all(math.isnan(each.p_value) for each in known.values()):
        return "One split can't tell a gain from luck here, so it is inconclusive: use more folds."
    chance, opening = known.get(CHANCE), ""
    if BETTER in by_order.get(CHANCE, ()):
        if doubts:
            return _withheld(doubts)
        good, bad = _SCHEMES[:: 1 if by_order[CHANCE][0] == BETTER else -1]
        is_explained = row_order_suffices and comparisons[CHANCE].outcome == BETTER
        lacking = f"{bad} it does not beat row order" if is_explained else f"not {bad}"
        opening = (
            f"The result depends on the order of the rows: the selection beats chance {good}, but "
            f"{lacking}. If the order means time or subjects, trust the blocks, "
            "or pass groups. If it means nothing, pass a shuffled splitter as cv."
        )
    elif chance and chance.outcome == WORSE:
        opening = "The selection is no better than chance: on new rows it is worse than chance."
    elif chance and chance.outcome == INCONCLUSIVE and chance.gain > 0 and not row_order_suffices:
        opening = (
            "The result is inconclusive: the selection is ahead of chance, but luck could explain "
            "the gain. Assess with more rows or more folds (cv=)."
        )
    elif chance and chance.outcome != BETTER:
        opening = "The selection is no better than chance: nothing shows that it predicts new rows."
    elif doubts:
        return _withheld(doubts)
    elif row_order_suffices:
        opening = (
            "The selection is no better than chance: nothing shows that it predicts more than the "
            "order of the rows does. If they are no time series, shuffle them and assess again."
        )
    outcomes = {
        labelled(name, rival_counters): each.outcome
        for name, each in known.items()
        if name not in by_order
        and (not opening or (name != CHANCE and each.outcome in (BETTER, WORSE)))
    }
    unsettled = [label for label, outcome in outcomes.items() if outcome == INCONCLUSIVE]
    settled = [f"{word} than {label}" for label, word in outcomes.items() if word != INCONCLUSIVE]
    sentences = [opening] if opening else []
    if settled:
        sentences.append(f"{'It' if opening else 'The selection'} is {'; '.join(settled)}.")
    if unsettled:
        sentences.append(
            f"It is inconclusive against {', '.join(unsettled)}: more rows or folds may decide."
        )
    if others := [labelled(name, rival_counters) for name in by_order if name != CHANCE]:
        sentences.append(f"How it compares with {', '.join(others)} depends on the row order.")
    if rival_counters and outcomes:
        sentences.append("Drop row numbers and ids from X for a fair comparison.")
    return " ".join(sentences) or "The selection has no baseline to compare with."


def _withheld(doubts: Sequence[str]) -> str:
    return f"These errors can't tell signal from a leak: {'; '.join(doubts)}."


def leaks(perfect_columns: Sequence[str], doubts: Sequence[str]) -> tuple[str, ...]:
    """Return a sentence for the perfect columns, if any, and one for each doubt."""
    sentences = [f"{doubt[0].upper()}{doubt[1:]}." for doubt in doubts]
    if not (names := [repr(name) for name in perfect_columns]):
        return tuple(sentences)
    subject = f"Column {names[0]}" if len(names) == 1 else f"Each of {name_list(names, 8)}"
    return (
        f"{subject} alone predicts y perfectly, which is a leak unless it is known before y is. "
        "If it is not, drop it and assess again.",
        *sentences,
    )


def errors_summary(errors: np.ndarray, metric: str, search_error: float) -> str:
    """Return the sentences on the held-out error and the search error."""
    search = f" The search error was {search_error:.3g}." * math.isfinite(search_error)
    return (
        f"Held-out error {_with_spread(errors)} ({metric}; mean ± standard deviation over "
        f"{len(errors)} folds).{search}"
    )


def baseline_table(contenders: Sequence[Contender], score_name: str | None) -> Table:
    """Return the table of baselines and rivals. A loss has no column for the score."""
    has_costs, has_scores = contenders[0].cost is not None, score_name is not None
    rows = [
        [
            each.label,
            *([f"{each.cost:g}"] if has_costs else []),
            f"{each.size:g}",
            _with_spread(each.errors),
            *[_number(1 - each.errors.mean())] * has_scores,
            *_compared(each.comparison),
        ]
        for each in contenders
    ]
    figures = [*["cost"] * has_costs, "features", "held-out error", *[str(score_name)] * has_scores]
    return ["", *figures, "selector's gain (95% interval)", "p"], rows


def _compared(comparison: Comparison | None) -> list[str]:
    if comparison is None or math.isnan(comparison.p_value):
        return [_number(comparison.gain) if comparison else "", ""]
    gain, low, high = rounded(comparison.gain, *comparison.interval, keep_signs=True)
    # Rounded to the nearest, a p just below the level would print as the level itself.
    p_value = min(comparison.p_value, 0.049) if comparison.p_value < 0.05 else comparison.p_value
    return [f"{gain} ({low} to {high})", "< 0.001" if p_value < 0.001 else _number(p_value, 2)]


def size_table(sizes: np.ndarray, errors: Sequence[np.ndarray], are_costs: bool) -> Table:
    """Return the table of held-out, search and SelectKBest errors, each with a column per size."""
    rows = [
        [f"{size:g}", _with_spread(held_out), _number(search.mean()), _number(k_best.mean())]
        for size, held_out, search, k_best in zip(sizes, *(each.T for each in errors))
    ]
    if are_costs:  # A larger budget may buy nothing more.
        rows = [next(same) for _, same in groupby(rows, key=lambda row: row[1:])]
    limit = "cost at most" if are_costs else "at most"
    return [limit, "held-out error", "search error", f"{K_BEST} held-out"], rows


def stability_summary(
    names: Sequence[str],
    frequency: np.ndarray,
    is_required: np.ndarray,
    indices: tuple[float, float],
    equivalents: Sequence[Sequence[int]],
) -> str:
    """Return the sentences on the plain and the merged index, and on the usual picks."""
    frequency = frequency * ~is_required
    often = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]
    usual = [f"{names[place]} ({frequency[place]:.0%})" for place in often]
    plain, both = ("undefined" if math.isnan(index) else f"{index:z.2f}" for index in indices)
    sets = sorted(equivalents, key=lambda each: -frequency[list(each)].sum())
    alike = [" / ".join(names[at] for at in each[:3]) + " / ..." * (len(each) > 3) for each in sets]
    counted = f", and {both} with near-equivalent columns counted as one ({name_list(alike, 3)})"
    required = name_list([names[place] for place in np.flatnonzero(is_required).tolist()], 6)
    return (
        f"Stability {plain} (Nogueira){counted * bool(sets)}. "
        f"Selected most often: {name_list(usual, 6) or 'none'}."
        + f" Required, and so not counted: {required}."
        * bool(is_required.any())
    )


def _number(value: float, digits: int = 3) -> str:
    return f"{value:z.{digits}g}" if math.isfinite(value) else ""


def _with_spread(errors: np.ndarray) -> str:
    if not np.isfinite(errors).all():
        return "failed"
    return f"{errors.mean():z.3g}" + (f" ± {fold_spread(errors):.2g}" if len(errors) > 1 else "")
