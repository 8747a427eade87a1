"""One way from the outputs of a model to a score: scorers, weights and metrics."""

from deap_fs.scoring._behaviour import Behaviour
from deap_fs.scoring._checks import check_scorers
from deap_fs.scoring._fit_scorers import FitScorers
from deap_fs.scoring._fold_scorer import FoldScorer
from deap_fs.scoring._graded_metrics import GRADED_METRICS
from deap_fs.scoring._labels import likeliest
from deap_fs.scoring._metrics import SquaredErrorScorer
from deap_fs.scoring._own_loss import OwnLoss
from deap_fs.scoring._probes import TRIAL_ROWS, method_asked, needs_of, or_nan, task_of_scoring
from deap_fs.scoring._responses import DECISIONS, PREDICT, PROBABILITIES, Responses, responses_of
from deap_fs.scoring._scorer import Scorer
from deap_fs.scoring._stand_ins import predicting
from deap_fs.scoring._validation import CrossValidation
from deap_fs.scoring._weights import weight_keyword

__all__ = [
    "DECISIONS",
    "GRADED_METRICS",
    "PREDICT",
    "PROBABILITIES",
    "TRIAL_ROWS",
    "Behaviour",
    "CrossValidation",
    "FitScorers",
    "FoldScorer",
    "OwnLoss",
    "Responses",
    "Scorer",
    "SquaredErrorScorer",
    "check_scorers",
    "likeliest",
    "method_asked",
    "needs_of",
    "or_nan",
    "predicting",
    "responses_of",
    "task_of_scoring",
    "weight_keyword",
]
