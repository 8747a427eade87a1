"""Checks of lab 2: quality indicators."""

from functools import partial

import numpy as np

from deap_fs import indicators

from ._marking import Wrong, compare, exercise, numbers


def _front(value):
    front = np.atleast_2d(numbers(value, "rows of two objective values"))
    if front.shape[1:] != (2,) or not np.isfinite(front).all():
        raise Wrong(f"A front has a row of two finite numbers per point. Yours is {front.shape}.")
    return front


@exercise(1)
def lazy(answer, reference):
    front = _front(answer)
    gd, igd = indicators.gd(front, reference), indicators.igd(front, reference)
    if gd > 1e-6:
        if np.allclose(front.sum(axis=1), 1) and front.min() >= 0:
            raise Wrong(f"GD is {gd:.2g}. It sees only the 101 points of `reference`: take those.")
        raise Wrong(f"GD is {gd:.2g}. It is 0 only if every point lies on the reference front.")
    if igd <= 0.6:
        raise Wrong(f"GD is 0, but IGD is only {igd:.2f}. Stay far from most of the line.")
    return f"GD is 0 and IGD is {igd:.2f}."


def _igd_plus(front, reference, clip=(0, None), order=2, axis=0, combine=np.mean):
    differences = np.clip(front[:, np.newaxis] - reference, *clip)
    return combine(np.linalg.norm(differences, order, axis=2).min(axis=axis))


@exercise(2)
def my_igd_plus(function):
    reference = np.array([[0, 1], [0.2, 0.7], [0.5, 0.5], [0.6, 0.2], [1, 0]])
    fronts = [[0.4, 0.9], [0.9, 0.6]], [[0.1, 1.4], [0.3, 0.6], [1.5, 0.4]], [[0.8, 0.8]]
    mistakes = {
        "That is IGD. Count only the objectives in which a is worse than z.": (
            partial(_igd_plus, clip=(-np.inf, None))
        ),
        "That is GD+. Find the nearest a for each z, and not the nearest z for each a.": (
            partial(_igd_plus, axis=1)
        ),
        "The difference is a - z. Yours counts where the front is better.": (
            partial(_igd_plus, clip=(None, 0))
        ),
        "That is the sum. Take the mean over the reference points.": (
            partial(_igd_plus, combine=np.sum)
        ),
        "Those are squared lengths. Take the root before the mean.": (
            partial(_igd_plus, combine=lambda lengths: np.mean(lengths**2))
        ),
        "The length is the Euclidean one: the root of the sum of squares.": (
            partial(_igd_plus, order=1)
        ),
    }
    otherwise = "`np.maximum(a - z, 0)` works by objective, whereas `max` and `np.max` do not."
    cases = [(np.array(front), reference) for front in fronts]
    compare(function, cases, _igd_plus, mistakes, otherwise=otherwise)


@exercise(3)
def better(answer, huddled, reference):
    front = _front(answer)
    if indicators.coverage(front - 1e-9, huddled) < 1:  # the margin forgives rounding
        raise Wrong("Each point of `huddled` needs one of yours that is as low in both objectives.")
    (plus, old_plus), (igd, old_igd) = (
        [distance(points, reference) for points in (front, huddled)]
        for distance in (indicators.igd_plus, indicators.igd)
    )
    if plus >= old_plus - 1e-9:
        raise Wrong(f"IGD+ is still {plus:.3f}. Improve some of the points.")
    if igd <= old_igd:
        raise Wrong(
            f"IGD is {igd:.3f}, no worse than {old_igd:.3f}. It charges for any distance from the "
            "line, also on the good side."
        )
    return f"IGD+ falls from {old_plus:.3f} to {plus:.3f}, and IGD rises to {igd:.3f}."


@exercise(4)
def my_point(answer, fronts):
    point = numbers(answer, "one point, such as (1.2, 1.2)").ravel()
    if len(point) != 2 or not np.isfinite(point).all():
        raise Wrong("A reference point is two finite numbers, such as (1.2, 1.2).")
    ends, huddled = (
        indicators.hypervolume(fronts[name], point) if (fronts[name] < point).all(1).any() else 0
        for name in ("ends", "huddled")
    )
    if ends == huddled == 0:
        raise Wrong("Both have a hypervolume of 0. The point must be worse than points of a front.")
    volumes = f'"ends" has {ends:.3g} and "huddled" has {huddled:.3g}.'
    if ends <= huddled:
        raise Wrong(f"{volumes} Which strips of area grow as the point moves away?")
    return volumes
