"""Restoring the process-wide settings that fits in several threads can leave changed."""

import warnings
from collections.abc import Callable
from functools import cache

from threadpoolctl import ThreadpoolController

# The attributes that `warnings.catch_warnings` replaces on entry and puts back on exit.
_WARNING_STATE = ("filters", "showwarning", "_showwarnmsg_impl")


@cache
def _blas() -> ThreadpoolController:
    """Return the BLAS libraries of NumPy and SciPy. Finding them is slow, so it is done once."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


def snapshot() -> Callable[[], None]:
    """Return a function that restores the present warning filters and BLAS thread limits.

    Libraries change both for a moment and then put back what they found. When two threads do so at
    once, one finds the other's temporary value, and makes it permanent.

    The list of filters is not copied, so a filter that the user adds to it meanwhile stays.
    """
    attributes = {name: getattr(warnings, name) for name in _WARNING_STATE}
    limits = [(library, library.num_threads) for library in _blas().lib_controllers]

    def restore() -> None:
        vars(warnings).update(attributes)
        if any(library.num_threads != n_threads for library, n_threads in limits):
            for library, n_threads in limits:
                library.set_num_threads(n_threads)
            # threadpoolctl lets no other thread set a limit until this one has left such a block.
            with _blas().limit():
                pass

    return restore
