"""How every kernel is compiled."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_SIMD = Path(__file__).with_name("simd.py")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    # Numba checks only a kernel's own file, and would keep old code from the files that it calls
    # into. The name decides the cache file, so it carries a checksum of the whole folder.
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):08x}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in [*sorted(folder.glob("*.py")), _SIMD]))
