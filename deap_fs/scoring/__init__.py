"""One way from the outputs of a model to a score: scorers, weights and metrics."""

from deap_fs.scoring._labels import likeliest
from deap_fs.scoring._metrics import SquaredErrorScorer, batch_scorer, calls_scorer
from deap_fs.scoring._scorer import Scorer, task_of_scoring
from deap_fs.scoring._scoring import FitScorers
from deap_fs.scoring._validation import TRIAL_ROWS, CrossValidation
from deap_fs.scoring._weights import weight_keyword

__all__ = [
    "TRIAL_ROWS",
    "CrossValidation",
    "FitScorers",
    "Scorer",
    "SquaredErrorScorer",
    "batch_scorer",
    "calls_scorer",
    "likeliest",
    "task_of_scoring",
    "weight_keyword",
]
