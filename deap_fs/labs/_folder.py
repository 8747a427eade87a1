"""A folder of labs that runs wherever it is copied.

The folder holds a copy of the package, which a notebook imports from beside it. So the checks meet
the version that they were written for, and no index is ever asked for a package named deap-fs.
"""

import re
from importlib import metadata
from pathlib import Path

from deap_fs.labs._notebooks import notebook

_COURSE = Path(__file__).parent / "course"
_PACKAGE = Path(__file__).parents[1]
_README = """\
# Labs for deap_fs

You need Python 3.11 or newer. In this folder, run:

    python -m pip install notebook
    python -m notebook

Open `01_onemax_to_nsga2.ipynb`, and run its cells from the top. The first installs the libraries in
`requirements.txt`. Keep the notebooks here, because they import `deap_fs` and `lab_checks` from
this folder.

To get a fresh copy of a notebook, rename yours and run `python -m deap_fs.labs .` here.
"""


def write_labs(folder: Path, solutions: bool) -> tuple[list[str], list[str]]:
    """Write the files that the folder lacks. Name those written, and those kept."""
    package = _files(_PACKAGE, "deap_fs")
    for name, content in package.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise ValueError(
                f"{folder} holds another version of deap_fs, as {name} differs. Name a new folder."
            )
    files = {
        **_notebooks(_COURSE, ""),
        **(_notebooks(_COURSE / "solutions", "_solution") if solutions else {}),
        "README.md": _README.encode(),
        "requirements.txt": _requirements().encode(),
        **_files(_COURSE / "lab_checks", "lab_checks"),
        **package,
    }
    written, kept = [], []
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(folder / name, "xb") as file:
                file.write(content)
            written.append(name)
        except FileExistsError:
            kept.append(name)
    return written, kept


def _notebooks(source: Path, suffix: str) -> dict[str, bytes]:
    scripts = sorted(source.glob("*.py"))
    if not scripts:
        raise ValueError(f"This copy of deap_fs has no {source.name}. Use a full installation.")
    return {f"{at.stem}{suffix}.ipynb": notebook(at.read_text(encoding="utf-8")) for at in scripts}


def _files(source: Path, name: str) -> dict[str, bytes]:
    """Read a package's files, without the solutions and what Python and Numba have cached."""
    paths = {path.relative_to(source): path for path in sorted(source.rglob("*")) if path.is_file()}
    return {
        f"{name}/{relative.as_posix()}": path.read_bytes()
        for relative, path in paths.items()
        if not {"__pycache__", "solutions"} & set(relative.parts)
    }


def _requirements() -> str:
    """List the libraries that the labs need, at the versions that the package asks for."""
    try:
        declared = metadata.requires("deap-fs") or []
    except metadata.PackageNotFoundError:  # This is the copy in a folder of labs.
        return (_PACKAGE.parent / "requirements.txt").read_text(encoding="utf-8")
    lines = [re.sub(r"""; *extra == ["'](plot|alcs)["']$""", "", line) for line in declared]
    return "".join(f"{line}\n" for line in [*lines, "pandas"] if "extra ==" not in line)
