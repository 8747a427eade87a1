"""What LightGBM calls its settings, most of which it also takes under several aliases."""

import ctypes
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_LIBRARY_FILES = "lib_lightgbm.so", "lib_lightgbm.dylib", "lib_lightgbm.dll"


def lightgbm_name(alias: str) -> str:
    """Return the main name of a setting."""
    return _main_names().get(alias, alias)


@cache
def _main_names() -> dict[str, str]:
    """Ask LightGBM's C API, as its Python package has no public list of the aliases."""
    dump, length = _library().LGBM_DumpParamAliases, ctypes.c_int64()
    dump(ctypes.c_int64(0), ctypes.byref(length), None)
    text = ctypes.create_string_buffer(length.value)
    dump(length, ctypes.byref(length), text)
    return {alias: name for name, aliases in json.loads(text.value).items() for alias in aliases}


def _library() -> ctypes.CDLL:
    # A wheel holds the library. Any other installation has loaded it, so its name is enough.
    package = Path(sys.modules["lightgbm"].__path__[0])
    for path in [*package.rglob("lib_lightgbm.*"), *_LIBRARY_FILES]:
        with suppress(OSError):
            return ctypes.CDLL(str(path))
    raise ImportError(
        "LightGBM's library, which says what its settings mean, was not found: install lightgbm "
        "with pip or conda."
    )
