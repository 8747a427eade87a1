"""Textbook NSGA-II (Deb, Pratap, Agarwal and Meyarivan 2002) over bit masks."""

from typing import Any

from deap_fs._checks import check_choice, check_probability
from deap_fs._randomness import Stream, seeded_stream
from deap_fs.operators import cxOnePoint, cxUniform, mutFlipBit, selNSGA2, varTournament
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import fair_mask, register_feasible, register_problem

CROSSOVERS: dict[str, Any] = {"single_point": cxOnePoint, "uniform": cxUniform}


class NSGA2(Search):
    """The baseline search: fair random bits, tournament, crossover, bit flips and NSGA-II survival.

    On wide data it keeps hundreds of columns; `SparseNSGA2` is the search to use there.

    Parameters
    ----------
    problem : FeatureSelectionProblem
    pop_size : int, default 60
    max_evals : int, default 20000
        Every offspring counts, though a mask seen before is not computed again.
    pc : float, default 0.9
        The probability that two parents are crossed.
    pm : float, optional
        The probability that a bit flips; by default one over the number of columns.
    crossover : {"single_point", "uniform"}
    seed : int, optional
        Without one, the run follows ``random.seed()``.

    References
    ----------
    Deb, K., Pratap, A., Agarwal, S. and Meyarivan, T. (2002). A fast and elitist multiobjective
    genetic algorithm: NSGA-II. IEEE Transactions on Evolutionary Computation, 6(2).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> result = NSGA2(FeatureSelectionProblem(*load_iris(return_X_y=True)), seed=0).run()
    >>> result.n_evals, result.stop_reason
    (15, 'exhausted')
    """

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        pc: float = 0.9,
        pm: float | None = None,
        crossover: str = "single_point",
        seed: Any = None,
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        self.pc = check_probability("pc", pc)
        self.pm = None if pm is None else check_probability("pm", pm)
        self.crossover = check_choice("crossover", crossover, CROSSOVERS)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        space = self.problem.space
        register_problem(toolbox, self.problem, fair_mask, space=space, rng=rng)
        register_feasible(toolbox, "mate", CROSSOVERS[self.crossover], space, rng=rng)
        register_feasible(toolbox, "mutate", mutFlipBit, space, indpb=self.pm, rng=rng)
        # Repairing here too covers a mate or mutate that is registered later.
        register_feasible(toolbox, "vary", varTournament, space, rng=rng)
        toolbox.register("select", selNSGA2)


def register_nsga2(
    toolbox: Any,
    problem: FeatureSelectionProblem,
    *,
    crossover: str = "single_point",
    pm: float | None = None,
    seed: Any = None,
) -> None:
    """Fill a toolbox for NSGA-II on a problem, under our ``eaMuPlusLambda`` or DEAP's.

    It registers ``individual``, ``population``, ``evaluate``, ``mate``, ``mutate``, ``select``,
    ``vary``, ``clone`` and ``map``. Any of them can be registered again afterwards.

    Parameters
    ----------
    toolbox : deap.base.Toolbox
    problem : FeatureSelectionProblem
    crossover, pm
        As in `NSGA2`.
    seed : int, optional
        With one, the operators share a generator of their own. Without, they follow
        ``random.seed()``.

    Examples
    --------
    >>> from deap import base
    >>> from sklearn.datasets import load_iris
    >>> toolbox = base.Toolbox()
    >>> register_nsga2(toolbox, FeatureSelectionProblem(*load_iris(return_X_y=True)), seed=0)
    >>> len(toolbox.individual())
    4
    """
    NSGA2(problem, pm=pm, crossover=crossover).register(toolbox, seeded_stream(seed))
