"""Sequential forward selection (Whitney 1971), with each cross-validation on the budget."""

from collections.abc import Sequence
from typing import Any

from deap_fs._checks import check_integer
from deap_fs._individuals import Mask
from deap_fs._randomness import Stream
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.search.base import MAX_EVALS, POP_SIZE, Search
from deap_fs.search.registration import ranked_groups, register_proposer


class _Steps:
    """Tries each addition to the chosen features. A step may take several generations."""

    checkpoint_state = ("rng", "chosen", "untried", "tried")
    untried: list[int]
    tried: list[Mask]

    def __init__(self, search: "ForwardSelection", rng: Stream | None) -> None:
        self.space, self.leading = search.problem.space, search.problem.objectives.leading
        self.order, self.n_candidates, self.rng = search.order, search.n_candidates, rng
        self._choose(())

    def start(self, n: int) -> list[Mask]:
        self._choose(())
        required = [self.space.mask((), self.rng)] if self.space.n_selected(()) else []
        return required + self.step((), n - len(required))

    def step(self, population: Sequence[Mask], n: int) -> list[Mask]:
        if not self.untried and self.tried:
            best = max(self.tried, key=lambda mask: mask.fitness.wvalues[self.leading])
            self._choose(self.space.groups_of(best))
        added, self.untried = self.untried[:n], self.untried[n:]
        masks = [self.space.mask([*self.chosen, group], self.rng) for group in added]
        self.tried += masks
        return masks

    def _choose(self, groups: tuple[int, ...]) -> None:
        taken, has_room = set(groups), self.space.has_room
        others = [each for each in self.order if each not in taken and has_room([*groups, each])]
        self.chosen, self.untried, self.tried = groups, others[: self.n_candidates], []


class ForwardSelection(Search):
    """A baseline that adds, step by step, the feature that gives the lowest error.

    It goes on when the error rises, until the budget is spent or no feature fits. Below
    ``min_features``, the first step fills its subsets up at random.

    Parameters
    ----------
    problem, pop_size, max_evals, seed
        As in `NSGA2`.
    n_candidates : int, optional
        A step tries only this many of the remaining features, those with the best feature scores.
        By default it tries all, so 5,000 evaluations on 1,000 columns reach five features.
    scores : {"f", "relieff", "mutual_info"}, callable or array, default "f"
        The feature scores. They also order the trials of a step, and so break its ties.

    References
    ----------
    Whitney, A. W. (1971). A direct method of nonparametric measurement selection. IEEE
    Transactions on Computers, C-20(9).

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> result = ForwardSelection(FeatureSelectionProblem(*load_wine(return_X_y=True))).run()
    >>> result.n_evals, result.subsets[0]  # 13 + 12 + ... + 1
    (91, ['x6'])
    """

    enumerates = False
    outside_budget = "scores every feature"

    def __init__(
        self,
        problem: FeatureSelectionProblem,
        pop_size: int = POP_SIZE,
        max_evals: int = MAX_EVALS,
        seed: Any = None,
        *,
        n_candidates: int | None = None,
        scores: Any = "f",
    ) -> None:
        super().__init__(problem, pop_size, max_evals, seed)
        if n_candidates is not None:
            n_candidates = check_integer("n_candidates", n_candidates)
        self.n_candidates, self.order = n_candidates, ranked_groups(problem, scores)

    def register(self, toolbox: Any, rng: Stream | None = None) -> None:
        register_proposer(toolbox, self.problem, _Steps(self, rng))
