"""ACS2, an anticipatory learning classifier system, with its environments and its KPIs.

Importing this package registers the ``deap_fs/...`` environments with Gymnasium.
"""

from deap_fs._checks import require_extra

require_extra("gymnasium", "alcs")

from deap_fs.alcs import kpi  # noqa: E402
from deap_fs.alcs._agent import ACS2  # noqa: E402
from deap_fs.alcs._classifiers import Classifier, Population  # noqa: E402
from deap_fs.alcs._collector import Collector  # noqa: E402
from deap_fs.alcs._policy_plot import plot_policy  # noqa: E402
from deap_fs.alcs.environments import (  # noqa: E402
    BinnedObservation,
    BooleanMultiplexer,
    Corridor,
    Grid,
    RealMultiplexer,
)

__all__ = [
    "ACS2",
    "BinnedObservation",
    "BooleanMultiplexer",
    "Classifier",
    "Collector",
    "Corridor",
    "Grid",
    "Population",
    "RealMultiplexer",
    "kpi",
    "plot_policy",
]
