"""How every kernel is compiled and cached."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import codegen

_config: Any = numba.config  # its settings are created at run time

# The features of the CPU that Numba compiles for, which NUMBA_CPU_NAME and others can change.
_FEATURES = (
    codegen.get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
)

LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8  # float32 values in one SIMD vector


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    # Numba's cache key covers the CPU and the kernel's own file. It misses the files that the
    # kernel calls into, the constants compiled into it and bounds checking. The function's name
    # decides the cache file, so the name carries those.
    checksum = _checksum(Path(inspect.getfile(function)).parent)
    function.__qualname__ += f"_{checksum:08x}_{LANES}{'_checked' if _config.BOUNDSCHECK else ''}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**options)(function)


@cache
def _checksum(folder: Path) -> int:
    paths = [*sorted(folder.glob("*.py")), Path(__file__), Path(__file__).with_name("simd.py")]
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))
