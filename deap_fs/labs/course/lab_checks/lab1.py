"""Checks of lab 1: the parts of NSGA-II."""

from functools import partial
from itertools import product

import numpy as np

from ._marking import Wrong, compare, exercise, numbers, truth


def _children(value):
    children = numbers(value, "two children, each as long as a parent")
    if children.ndim != 2 or len(children) != 2:
        raise Wrong("Return both children, each as a sequence of its own.")
    return sorted(children.tolist())


def _crossed(first, second, cut, shift=0):
    cut += shift
    return first[:cut] + second[cut:], second[:cut] + first[cut:]


@exercise(1)
def cross(function):
    cases = [
        ([0, 0, 0, 0], [1, 1, 1, 1], 1),
        ([1, 0, 1, 0, 0], [0, 0, 0, 1, 1], 3),
        ([1, 1, 0, 1, 0, 0], [0, 1, 1, 0, 1, 1], 4),
    ]
    mistakes = {
        "The cut is one place late: position `cut` is in the tail.": partial(_crossed, shift=1),
        "The cut is one place early: the head has `cut` bits.": partial(_crossed, shift=-1),
        "Those are the parents. Join the head of each to the tail of the other.": (
            lambda a, b, cut: (a, b)
        ),
        "One tail was overwritten before it was read. Build both children from the parents.": (
            lambda a, b, cut: (a[:cut] + b[cut:], b)
        ),
        "The second child has its tail in front. Each bit must keep its position.": (
            lambda a, b, cut: (a[:cut] + b[cut:], a[cut:] + b[:cut])
        ),
    }
    otherwise = "A child has one parent's bits before `cut`, and the other's from `cut` on."
    compare(function, cases, _crossed, mistakes, read=_children, otherwise=otherwise)
    first, second = [0, 0, 0], [1, 1, 1]
    function(first, second, 1)
    if (first, second) != ([0, 0, 0], [1, 1, 1]):
        raise Wrong("The children are right, but the parents have changed. Work on copies.")


def _dominates(a, b):
    return a != b and a[0] <= b[0] and a[1] <= b[1]


def _better_in_both(a, b):
    return a[0] < b[0] and a[1] < b[1]


_BOTH_ARE_MINIMISED = "That is the wrong way round: lower is better in both objectives."


@exercise(2)
def dominates(function):
    cases = [((0.2, 3), other) for other in product((0.1, 0.2, 0.3), (2, 3, 5))]
    mistakes = {
        "A point does not dominate its equal: it must be better in one objective.": (
            lambda a, b: a == b or _dominates(a, b)
        ),
        "A tie in one objective is allowed, if the other is better.": _better_in_both,
        "Better in one objective is not enough: it must be no worse in the other.": (
            lambda a, b: a[0] < b[0] or a[1] < b[1]
        ),
        "Python compares tuples by their first difference. Compare each objective.": (
            lambda a, b: a < b
        ),
        "Python compares tuples by their first difference, also with <=. Compare each objective.": (
            lambda a, b: a <= b
        ),
        "A sum lets one objective pay for the other. Compare each objective.": (
            lambda a, b: sum(a) < sum(b)
        ),
        _BOTH_ARE_MINIMISED: lambda a, b: _dominates(b, a),
    }
    otherwise = "`a` must be no worse than `b` in both objectives, and better in at least one."
    compare(function, cases, _dominates, mistakes, read=truth, otherwise=otherwise)


def _points(value):
    points = numbers(value, "a list of points")
    if points.size and points.shape[1:] != (2,):
        raise Wrong("Return the points themselves, each a pair, and not their positions or a mask.")
    return sorted(points.tolist())


def _front(points, beats=_dominates):
    return [point for point in points if not any(beats(other, point) for other in points)]


@exercise(3)
def first_front(function):
    cases = [
        ([(0.3, 2), (0.3, 1), (0.1, 4), (0.2, 5)],),
        ([(0.4, 3), (0.2, 2), (0.2, 2)],),
        ([(0.1, 9), (0.5, 5), (0.6, 6), (0.7, 7), (0.4, 1), (0.2, 3)],),
        ([(0.5, 1), (0.1, 3)],),
        # A tie in either objective, with the dominated point first and last.
        ([(0.1, 3), (0.2, 3)],),
        ([(0.2, 3), (0.1, 3)],),
        ([(0.3, 1), (0.3, 2)],),
    ]
    mistakes = {
        "Equal points do not dominate each other, so keep every copy.": (
            lambda points: set(_front(points))
        ),
        "Each point was dropped for its own sake: a point does not dominate itself.": lambda _: [],
        "Equal points do not dominate each other, so neither is dropped.": (
            lambda points: [point for point in _front(points) if points.count(point) == 1]
        ),
        "A point that ties in one objective and is worse in the other is dominated.": (
            partial(_front, beats=_better_in_both)
        ),
        "Of two points that tie in the second objective, the one with the lower first wins.": (
            partial(_front, beats=lambda a, b: a[0] <= b[0] and a[1] < b[1])
        ),
        "Of two points that tie in the first objective, the one with the lower second wins.": (
            partial(_front, beats=lambda a, b: a[0] < b[0] and a[1] <= b[1])
        ),
        "Those are the dominated points. Return the others.": (
            lambda points: [point for point in points if point not in _front(points)]
        ),
        "A point of the front need not dominate another. It is enough that none dominates it.": (
            lambda points: [a for a in points if any(_dominates(a, b) for b in points)]
        ),
        "A later point can dominate an earlier one. Compare each point with all the others.": (
            lambda points: [a for i, a in enumerate(points) if a in _front(points[: i + 1])]
        ),
        _BOTH_ARE_MINIMISED: partial(_front, beats=lambda a, b: _dominates(b, a)),
    }
    otherwise = "Keep a point if `dominates(other, point)` is false for every other point."
    compare(function, cases, _front, mistakes, read=_points, otherwise=otherwise)


def _crowding(front, i, combine=np.mean, scale=np.ptp, gap=np.abs, end=np.inf):
    if i in (0, len(front) - 1):
        return end
    return combine(gap(np.subtract(front[i + 1], front[i - 1])) / scale(front, axis=0))


@exercise(4)
def crowding(function):
    fronts = [(0, 8), (1, 3), (2, 2), (4, 0)], [(0.1, 12), (0.2, 7), (0.25, 4), (0.5, 3), (0.6, 2)]
    cases = [(front, i) for front in fronts for i in range(len(front))]
    mistakes = {
        "That is the sum over the objectives, as in Deb's paper. DEAP, and we, take the mean.": (
            partial(_crowding, combine=np.sum)
        ),
        "Divide each gap by the front's range in that objective, or the size drowns the error.": (
            partial(_crowding, scale=lambda front, axis: 1)
        ),
        "The range is the largest value less the smallest.": partial(_crowding, scale=np.max),
        "The second objective falls along the front. Take the absolute value of each gap.": (
            partial(_crowding, gap=np.positive)
        ),
        "The ends get `np.inf`, so that they always survive.": partial(_crowding, end=0),
        "The first point is an end too. In Python, `front[-1]` is the last point.": (
            lambda front, i: _crowding(front, i) if i else _crowding([front[-1], *front], 1)
        ),
    }
    otherwise = "The gap is between the points i - 1 and i + 1, and both ends get `np.inf`."
    compare(function, cases, _crowding, mistakes, otherwise=otherwise)
