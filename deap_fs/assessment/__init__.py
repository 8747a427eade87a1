"""The error that a selection really has: nested cross-validation in one call."""

from deap_fs.assessment.nested import assess
from deap_fs.assessment.report import Assessment
from deap_fs.assessment.statistics import nogueira_stability

__all__ = ["Assessment", "assess", "nogueira_stability"]
