"""The error that a selection really has: nested cross-validation in one call."""

from deap_fs.assessment._comparison import ALL_FEATURES as ALL_FEATURES
from deap_fs.assessment._comparison import CHANCE as CHANCE
from deap_fs.assessment._comparison import K_BEST as K_BEST
from deap_fs.assessment._comparison import LASSO as LASSO
from deap_fs.assessment._comparison import REQUIRED_ONLY as REQUIRED_ONLY
from deap_fs.assessment._comparison import ROW_ORDER as ROW_ORDER
from deap_fs.assessment._comparison import SELECTOR as SELECTOR
from deap_fs.assessment._comparison import Comparison
from deap_fs.assessment._figures import Figures
from deap_fs.assessment._nested import assess
from deap_fs.assessment._predictions import OutOfFold
from deap_fs.assessment._report import Assessment
from deap_fs.assessment._selectors import AnySelector as AnySelector
from deap_fs.assessment._sensitivity import Sensitivity
from deap_fs.assessment._splits import held_apart as held_apart
from deap_fs.assessment._statistics import nogueira_stability
from deap_fs.assessment._wording import metric_label as metric_label
from deap_fs.assessment._wording import number_format as number_format

__all__ = [
    "Assessment",
    "Comparison",
    "Figures",
    "OutOfFold",
    "Sensitivity",
    "assess",
    "nogueira_stability",
]
