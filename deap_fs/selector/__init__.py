"""scikit-learn's door: a feature selector whose defaults are chosen for held-out error."""

from deap_fs.selector._estimator import ParetoFeatureSelector
from deap_fs.selector._fitting import Inputs as Inputs
from deap_fs.selector._fitting import beside as beside
from deap_fs.selector._splits import is_a_count as is_a_count
from deap_fs.selector._subsets import Subset, SubsetTable

__all__ = ["ParetoFeatureSelector", "Subset", "SubsetTable"]
