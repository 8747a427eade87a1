"""The verdict of a report, and its sentences on leaks. They only put figures into words."""

import math
from collections.abc import Mapping, Sequence

from deap_fs._tables import name_list
from deap_fs.assessment._comparison import (
    BETTER,
    CHANCE,
    INCONCLUSIVE,
    WORSE,
    Comparison,
)

_SCHEMES = "in blocks of consecutive rows", "on shuffled rows"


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
