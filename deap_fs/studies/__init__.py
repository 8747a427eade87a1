"""Studies: several methods on several data sets, over many splits of the rows."""

from deap_fs.studies._method import Run as Run
from deap_fs.studies._outcomes import all_features
from deap_fs.studies._report import Study
from deap_fs.studies._study import study

__all__ = ["Study", "all_features", "study"]
