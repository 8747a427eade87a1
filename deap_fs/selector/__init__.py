"""scikit-learn's door: a feature selector whose defaults are chosen for held-out error."""

from deap_fs.selector.estimator import ParetoFeatureSelector
from deap_fs.selector.subsets import Subset, SubsetTable

__all__ = ["ParetoFeatureSelector", "Subset", "SubsetTable"]
