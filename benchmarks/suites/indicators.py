"""Quality indicators against pymoo and moocore."""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import moocore
import numpy as np
from deap import base, tools
from pymoo.indicators.gd import GD
from pymoo.indicators.gd_plus import GDPlus
from pymoo.indicators.igd import IGD
from pymoo.indicators.igd_plus import IGDPlus
from pymoo.indicators.spacing import SpacingIndicator

from benchmarks.harness import Options, duration, median_time, table
from deap_fs import indicators

SIZES = ((10, 100), (100, 1_000), (1_000, 10_000))
WIDTHS = (2, 5)
DISTANCES = {
    "GD": (indicators.gd, GD),
    "GD+": (indicators.gd_plus, GDPlus),
    "IGD": (indicators.igd, IGD),
    "IGD+": (indicators.igd_plus, IGDPlus),
}


def sphere(n_points: int, width: int, radius: float = 1.0) -> np.ndarray:
    """Return points on a sphere's positive part, of which none dominates another."""
    points = np.abs(np.random.default_rng(n_points).normal(size=(n_points, width)))
    return radius * points / np.linalg.norm(points, axis=1, keepdims=True)


def archive_of(points: np.ndarray) -> tools.ParetoFront:
    """Return a ParetoFront whose members have these objective values."""
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * points.shape[1]})
    archive = tools.ParetoFront()
    for row in points.tolist():
        archive.insert(SimpleNamespace(fitness=fitness(tuple(row))))
    return archive


def side_by_side(
    ours: Callable[[], Any], theirs: Callable[[], Any], options: Options, factor: float = 1.0
) -> tuple[float, float]:
    """Check that our value is ``factor`` times theirs, and return the two times."""
    if not math.isclose(ours(), factor * theirs(), rel_tol=1e-9):
        raise RuntimeError(f"The values differ: {ours()} against {factor * theirs()}.")
    seconds = 0.02 if options.quick else 0.2
    return median_time(ours, seconds), median_time(theirs, seconds)


def run(options: Options) -> None:
    """Print the tables."""
    cases = [(n, k, width) for n, k in SIZES[: 2 if options.quick else 3] for width in WIDTHS]

    row = table("Indicators", "indicator", "points", "objectives", "deap_fs", "pymoo", "ratio")

    def report(name: str, size: str, width: int, ours: float, theirs: float) -> None:
        ratio = options.ratio(f"{name}, {size} points, {width} objectives", ours, {"pymoo": theirs})
        row(name, size, width, duration(ours), duration(theirs), ratio)

    for n, k, width in cases:
        front, reference = sphere(n, width, 1.05), sphere(k, width)
        for name, (function, peer) in DISTANCES.items():
            calls = partial(function, front, reference), partial(peer(reference), front)
            report(name, f"{n:,} × {k:,}", width, *side_by_side(*calls, options))
        calls = partial(indicators.spacing, front), partial(SpacingIndicator(), front)
        report("spacing", f"{n:,}", width, *side_by_side(*calls, options, math.sqrt(n / (n - 1))))

    header = "points", "objectives", "deap_fs", "bare moocore"
    row = table("Hypervolume, which is moocore's with checks", *header)
    for n, _, width in cases:
        arguments = sphere(n, width), np.full(width, 1.1)
        calls = (
            partial(indicators.hypervolume, *arguments),
            partial(moocore.hypervolume, *arguments),
        )
        ours, bare = side_by_side(*calls, options)
        row(f"{n:,}", width, duration(ours), duration(bare))

    header = "members", "objectives", "archive", "array", "extra per member"
    row = table("IGD+ of a ParetoFront, against the same points as an array", *header)
    for n, _, width in cases:
        front, reference = sphere(n, width, 1.05), sphere(100, width)
        calls = (partial(indicators.igd_plus, x, reference) for x in (archive_of(front), front))
        archive, array = side_by_side(*calls, options)
        row(f"{n:,}", width, duration(archive), duration(array), duration((archive - array) / n))
