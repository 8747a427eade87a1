"""The model that is fitted on each pick, and the scorer that judges it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from deap_fs._individuals import Mask
from deap_fs._runtime.relay import recorded
from deap_fs.assessment._selectors import required_columns
from deap_fs.data import Dataset, Folds
from deap_fs.preparation import seeded, tabular
from deap_fs.problem import FeatureSelectionProblem, problem_on
from deap_fs.selector import ParetoFeatureSelector, default_models, model_and_scoring


class ModelSettings(NamedTuple):
    """Those parameters of a `ParetoFeatureSelector` that decide the model of an assessment."""

    estimator: Any
    scoring: Any = None
    required: Any = None
    feature_groups: Any = None
    costs: Any = None
    search: str = "consensus"
    max_evals: int | None = None

    @classmethod
    def of(cls, selector: ParetoFeatureSelector) -> "ModelSettings":
        """Return the settings that a selector has."""
        return cls(*(getattr(selector, name) for name in cls._fields))


class OuterModel(NamedTuple):
    """A model on the outer folds."""

    estimator: Any
    """As the user gave it, but seeded."""
    problem: FeatureSelectionProblem
    """Its estimator has any steps in front that the model needs to take columns of X."""
    is_prepared: bool
    """Whether those steps are `tabular`'s, which the user did not ask for."""

    def mask(self, columns: Iterable[int]) -> Mask:
        """Return the mask of some columns of X."""
        return Mask.from_indices(columns, self.problem.n_features)


class OuterModels:
    """The model of an assessment or, if each fold chooses a default one, all of those.

    Parameters
    ----------
    settings : ModelSettings
    data : Dataset
    seed : int
    folds : Folds
    preparation : list of (name, step), or None
        The steps that prepare X in the selector's Pipeline. With None, the selector has judged by
        this estimator, so that nothing may be put in front of it.

    Attributes
    ----------
    usual : OuterModel
    are_chosen_by_folds : bool
    required : tuple of int
        The columns that the settings require.
    """

    def __init__(
        self,
        settings: ModelSettings,
        data: Dataset,
        seed: int,
        folds: Folds,
        preparation: Sequence[tuple[str, Any]] | None,
    ) -> None:
        self.settings, self.data, self.seed, self.folds = settings, data, seed, folds
        self.preparation, self.are_chosen_by_folds = preparation, settings.estimator is None
        self.usual = self._built(*model_and_scoring(settings, data, seed), preparation)
        self.required = required_columns(settings, data)

    def are_those_of(self, selector: Any) -> bool:
        """Say whether a selector of ours judges by the assessment's own estimator and scoring."""
        return isinstance(selector, ParetoFeatureSelector) and (
            selector.estimator is self.settings.estimator
            and selector.scoring is self.settings.scoring
        )

    def named(self, default: str | None, seed: int) -> OuterModel:
        """Return the model of a fold that chose this default one, or with None the usual model."""
        if default is None:
            return self.usual
        # It is built anew for the whole table, whose test rows may have missing values.
        return self._built(*model_and_scoring(self.settings, self.data, seed, default), None)

    def choices(self, trained: Dataset) -> Sequence[str | None]:
        """Return the names that a fold with these training rows may give to `named`."""
        return default_models(trained, self.settings) if self.are_chosen_by_folds else [None]

    def seeded(self, estimator: Any) -> Any:
        """Return a copy of a model, with the assessment's seed wherever it has none."""
        return seeded(clone(estimator), self.seed)

    def of_rival(self, estimator: Any) -> OuterModel:
        """Return a model that a rival's Pipeline ends with, under the assessment's scorer."""
        return self._built(estimator, self.usual.problem.scorer.scoring, [])

    def _built(
        self, estimator: Any, scoring: Any, preparation: Sequence[tuple[str, Any]] | None
    ) -> OuterModel:
        def behind(whole: Any, is_prepared: bool = False) -> OuterModel:
            sizing = {name: getattr(self.settings, name) for name in ("feature_groups", "costs")}
            options = {"cv": self.folds, "scoring": scoring, "n_jobs": 1, "fast_path": False}
            problem = problem_on(self.data, whole, **options, **sizing)
            return OuterModel(estimator, problem, is_prepared)

        if preparation:
            # Baselines without the Pipeline's scaling or encoding would be too easy to beat.
            with suppress(Exception), recorded():
                model = behind(self.seeded(Pipeline([*preparation, ("model", estimator)])))
                one = Mask.from_indices([int(self.data.unselectable.argmin())], self.data.n_columns)
                model.problem.fitted(one, self.folds[0][0])
                return model
        table = self.data.table
        try:
            return behind(estimator)
        except ValueError:
            if preparation is None or not (table.text | table.missing).any():
                raise
            return behind(tabular(estimator), True)
