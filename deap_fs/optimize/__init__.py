"""One call that minimises a plain function."""

from deap_fs.optimize._minimize import minimize

__all__ = ["minimize"]
