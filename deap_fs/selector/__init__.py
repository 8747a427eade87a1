"""The scikit-learn interface: a feature selector whose defaults are chosen for held-out error."""

from deap_fs.selector._alternatives import Alternative, AlternativeTable
from deap_fs.selector._checkpoint import FitCheckpoint as FitCheckpoint
from deap_fs.selector._coefficients import Coefficient, CoefficientTable
from deap_fs.selector._description import method_in_words as method_in_words
from deap_fs.selector._estimator import ParetoFeatureSelector
from deap_fs.selector._estimator import fit_on as fit_on
from deap_fs.selector._estimator import pick_on as pick_on
from deap_fs.selector._evidence import Evidence, EvidenceTable
from deap_fs.selector._methods import PASSED_ON as PASSED_ON
from deap_fs.selector._methods import check_parameters as check_parameters
from deap_fs.selector._migrations import PRESENT_FOLDS as PRESENT_FOLDS
from deap_fs.selector._model import DESCRIPTIONS as DESCRIPTIONS
from deap_fs.selector._model import default_models as default_models
from deap_fs.selector._model import model_and_scoring as model_and_scoring
from deap_fs.selector._provenance import Provenance as Provenance
from deap_fs.selector._subsets import Subset, SubsetTable
from deap_fs.selector._subsets import fold_spread as fold_spread

__all__ = [
    "Alternative",
    "AlternativeTable",
    "Coefficient",
    "CoefficientTable",
    "Evidence",
    "EvidenceTable",
    "ParetoFeatureSelector",
    "Subset",
    "SubsetTable",
]
