"""`minimize`: the checks of its arguments, its toolbox and its result."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import base
from numpy.typing import ArrayLike

from deap_fs._checks import check_integer
from deap_fs._fitness import as_float
from deap_fs._runtime.progress import progress_bar
from deap_fs.algorithms import RunState, batch_map, check_callback, eaGenerateUpdate, vectorized
from deap_fs.optimize._box import read_box
from deap_fs.optimize._restarts import Restarts, is_ready
from deap_fs.storage import FilePath
from deap_fs.strategies import as_generator, check_centroid, check_sigma

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

# The default budget for each variable. It solves most smooth problems of up to 20 variables.
_EVALS_PER_VARIABLE = 2000
# By stop reason. A reason's position is the result's status.
_MESSAGES = {
    "target": "The target was reached.",
    "max_evals": "All of max_evals was spent.",
    "max_restarts": "The strategy stopped, and no restart was left.",
    "callback": "The callback stopped the run.",
}


def minimize(
    f: Callable[[np.ndarray], Any],
    x0: ArrayLike,
    sigma: ArrayLike,
    *,
    bounds: Any = None,
    max_evals: int | None = None,
    target: float | None = None,
    seed: int | np.random.Generator | None = None,
    strategy: Any = None,
    lambda_: int | None = None,
    max_restarts: int = 9,
    callback: "Callable[[OptimizeResult], Any] | None" = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
) -> "OptimizeResult":
    """Minimise a function of real variables, without derivatives.

    The default strategy is AMaLGaM in its incremental form, which also tries the minimum of a
    quadratic fitted to recent points. A strategy that has converged, or stalled above the best
    value so far, is restarted from a random point with twice the population.

    Parameters
    ----------
    f : callable
        Takes an array of the variables, and returns a number or a tuple of one. NaN counts as the
        worst value. It may be a COCO or IOH problem, or :class:`vectorized`.
    x0 : sequence of float
        The first point that is evaluated, and the centre of the first samples.
    sigma : float or sequence of float
        The first standard deviation of every variable, or of each. About a quarter of the range in
        which you expect the minimum is good. It is cut to a third of the range of ``bounds``.
    bounds : sequence of (low, high) or scipy.optimize.Bounds, optional
        A pair for each variable, with None for an open side. ``f`` gets no point outside them.
    max_evals : int, optional
        The most points to evaluate; 2,000 for each variable by default.
    target : float, optional
        Stop after the generation that finds a value this low.
    seed : int or numpy.random.Generator, optional
        With one, the global generators are left as they were. Without one, the run follows
        :func:`numpy.random.seed`.
    strategy : callable or strategy, optional
        A class such as ``deap.cma.Strategy`` or :class:`EMNA`, or a function. It is called as
        ``strategy(centroid, sigma)``, and at a restart also with ``lambda_=`` if it takes that.
        It gets one ``sigma``, for variables that are rescaled to suit it, and needs no bounds, as
        its samples are mirrored into them. A ready strategy is run once, as it is.
    lambda_ : int, optional
        The size of the first population. The default strategy has ``10 * sqrt(len(x0))``.
    max_restarts : int
        The most restarts. With 0, the run ends in the first minimum that it finds.
    callback : callable, optional
        Gets the result so far after each generation. To stop the run, it returns true or raises
        ``StopIteration``.
    checkpoint : str or path, optional
        A file from which the same call resumes, with the result of an unbroken run. To notice a
        changed ``f``, resuming evaluates a few stored points again, uncounted.
    progress : bool, optional
        Whether to show a bar. By default it shows on a terminal or in a notebook.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun`` are the best point and its value. ``nfev``, ``nit`` and ``restarts`` count
        evaluations, generations and restarts. ``success`` says whether ``target`` was reached or,
        without one, whether a start converged. ``message`` says what ended the run, and so does
        ``status``: 0 for ``target``, 1 for ``max_evals``, 2 for ``max_restarts`` and 3 for
        ``callback``.

    References
    ----------
    P. A. N. Bosman, J. Grahl and D. Thierens (2013). Benchmarking parameter-free AMaLGaM on
    functions with and without noise. Evolutionary Computation 21(3).

    Examples
    --------
    >>> from scipy.optimize import rosen
    >>> result = minimize(rosen, [0.0] * 3, 0.5, bounds=[(-2, 2)] * 3, target=1e-10, seed=0)
    >>> result.success, result.x.round(3)
    (True, array([1., 1., 1.]))
    """
    if not callable(f):
        raise TypeError(f"f must be a function of an array of the variables, got {f!r}.")
    check_callback(callback)
    x0 = check_centroid(x0, "x0")
    sigma, box = check_sigma(sigma, len(x0)), read_box(bounds, x0)
    if box is not None:
        # Wider samples would mostly be clipped or mirrored, and show the strategy no direction.
        sigma = np.minimum(sigma, np.where(box[0] < box[1], (box[1] - box[0]) / 3, np.inf))
    if target is not None and not (isinstance(target, Real) and target == target):
        raise ValueError(f"target must be a number or None, got {target!r}.")
    if not (strategy is None or callable(strategy) or is_ready(strategy)):
        raise TypeError(
            "strategy must be a class such as deap.cma.Strategy, a function of centroid and sigma "
            f"that makes a strategy, or an object with generate and update; got {strategy!r}."
        )
    if lambda_ is not None and is_ready(strategy):
        raise ValueError("lambda_ can't change a ready strategy: pass it when you make that.")
    if max_evals is None:
        max_evals = _EVALS_PER_VARIABLE * len(x0)
    run = Restarts(
        strategy,
        x0,
        sigma,
        box,
        lambda_=None if lambda_ is None else check_integer("lambda_", lambda_),
        max_evals=check_integer("max_evals", max_evals),
        max_restarts=check_integer("max_restarts", max_restarts, minimum=0),
        target=-math.inf if target is None else float(target),
        rng=as_generator(seed),
    )
    toolbox = base.Toolbox()
    toolbox.register("generate", run.generate)
    toolbox.register("update", run.update)
    toolbox.register("evaluate", vectorized(partial(_values, f)))

    with progress_bar(max_evals, "eval", progress) as bar:

        def report(state: RunState) -> bool:
            bar.set_postfix_str(f"best={run.best_value:.6g}", refresh=False)
            bar.update(state.n_evals - bar.n)
            try:
                return callback is not None and bool(callback(_result(run)))
            except StopIteration:
                return True

        _, logbook = eaGenerateUpdate(
            toolbox,
            None,
            verbose=False,
            max_evals=max_evals,
            callback=report,
            checkpoint=checkpoint,
        )
    return _result(run, run.stop_reason or logbook.stop_reason)


def _values(f: Callable[[np.ndarray], Any], points: np.ndarray) -> list[float]:
    """Return the value of ``f`` at each point, as a float."""
    values = []
    for value in batch_map(f, points):
        try:
            values.append(float(value) if isinstance(value, float) else as_float(value))
        except ValueError:
            raise TypeError(
                f"f must return one number, got {value!r}. Return NaN where it has no value."
            ) from None
    return values


def _result(run: Restarts, reason: str | None = None) -> "OptimizeResult":
    """Return the result so far and, given the reason why the run ended, the verdict too."""
    from scipy.optimize import OptimizeResult  # Other names load this folder, and needn't wait.

    result = OptimizeResult(x=run.best_point.copy(), fun=float(run.best_value))
    result.update(nfev=run.n_evals, nit=run.n_generations, restarts=run.restarts)
    if reason is not None:
        success = reason == "target" or (run.target == -math.inf and run.has_converged)
        message = _MESSAGES[reason]
        if not result.fun < math.inf:
            message += " No value was finite."
        elif reason != "target":
            message += " A start had converged." if run.has_converged else " No start converged."
        result.update(success=success, status=list(_MESSAGES).index(reason), message=message)
    return result
