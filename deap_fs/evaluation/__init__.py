"""What a subset of columns is worth: the problem, and everything behind it."""

from deap_fs.evaluation import fingerprint  # noqa: F401  (tells checkpoints what a problem is)
from deap_fs.evaluation.problem import FeatureSelectionProblem
from deap_fs.evaluation.scores import f_statistic, mutual_information, relieff

__all__ = ["FeatureSelectionProblem", "f_statistic", "mutual_information", "relieff"]
