"""From the fold scores that an engine gives to errors, free of rounding noise."""

import math
from typing import Any

from deap_fs.scoring import Scorer


def search_error(scorer: Scorer, scores: list[float] | Exception) -> float | Exception:
    """Return the search error for a scorer's fold scores, or else what is wrong with them."""
    if isinstance(scores, Exception):
        return scores
    if not math.isfinite(error := float(scorer.errors(sum(scores) / len(scores)))):
        return ValueError(
            f"The scorer gave {scores} on the folds. Scores must be finite: use larger test "
            f"folds, or another scoring than {scorer.name}."
        )
    # Rounding noise must not make one of two equal errors look better.
    return float(f"{error:.13g}") if scorer.is_loss else round(error, 12) + 0.0


def search_errors(parts: list[tuple[Scorer, slice]], scores: Any) -> tuple[float, ...] | Exception:
    """Return the search error of each scorer, from its part of the scores, or the first failure."""
    if isinstance(scores, Exception):
        return scores
    errors = []
    for scorer, part in parts:
        if isinstance(error := search_error(scorer, scores[part]), Exception):
            return error
        errors.append(error)
    return tuple(errors)


def errors_by_fold(scorer: Scorer, scores: list[float]) -> list[float]:
    """Return the error on each fold. A score that is perfect but for rounding gives exactly 0."""
    errors = [float(scorer.errors(score)) for score in scores]
    return errors if scorer.is_loss else [0.0 if abs(e) < 1e-12 else e for e in errors]
