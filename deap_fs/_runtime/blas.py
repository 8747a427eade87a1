"""Restoring the BLAS thread limits, which fits in several threads can leave changed."""

from collections.abc import Callable
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    """Return the BLAS libraries of NumPy and SciPy. Finding them is slow, so it is done once."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


def blas_snapshot() -> Callable[[], None]:
    """Return a function that restores the present BLAS thread limits."""
    limits = [(library, library.num_threads) for library in _blas().lib_controllers]

    def restore() -> None:
        if any(library.num_threads != n_threads for library, n_threads in limits):
            for library, n_threads in limits:
                library.set_num_threads(n_threads)
            # Until this thread has left a `limit` block, threadpoolctl lets no other set a limit.
            with _blas().limit():
                pass

    return restore
