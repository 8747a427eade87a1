"""How compiled code is declared and cached.

Python calls a `kernel`, and a kernel calls `helper` functions. Neither can allocate or return an
array: the caller passes in the outputs and the scratch space. So the code counts no references and
needs none of Numba's versions of NumPy's functions, both of which are slow to compile.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
from numba import extending, types
from numba.core import codegen

from deap_fs._runtime import notice
from deap_fs._runtime.compiler import KernelCompiler, compile_helper

_config: Any = numba.config  # its settings are created at run time

# The features of the CPU that Numba compiles for, which NUMBA_CPU_NAME and others can change.
_FEATURES = (
    codegen.get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
)

LANES = 16 if "+avx512f" in _FEATURES.split(",") else 8  # float32 values in one SIMD vector

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": KernelCompiler,
}

notice.listen()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL so that threads can share work."""
    # Numba's cache key covers the CPU and the kernel's own file. It misses the files that the
    # kernel calls into, the constants compiled into it and bounds checking. The function's name
    # decides the cache file, so the name carries those.
    checksum = _checksum(Path(inspect.getfile(function)).parent)
    function.__qualname__ += f"_{checksum:08x}_{LANES}{'_checked' if _config.BOUNDSCHECK else ''}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a function, which is then compiled and cached as part of each of them."""
    compiled = cache(lambda *arguments: compile_helper(function, arguments))

    @wraps(function)  # Numba reads the parameters from the wrapped function.
    def return_type(*arguments: Any) -> Any:
        return compiled(*map(types.unliteral, arguments)).signature.return_type

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(*map(types.unliteral, signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, result.signature, values)

    extending.type_callable(function)(lambda context: return_type)
    extending.lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@cache
def _checksum(folder: Path) -> int:
    shared = [Path(__file__).with_name(f"{name}.py") for name in ("compiler", "jit", "simd")]
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")) + shared))
