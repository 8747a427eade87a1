"""The command ``python -m deap_fs.labs``."""

import argparse
from pathlib import Path

from deap_fs.labs._folder import write_labs


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m deap_fs.labs",
        description="Write the labs as notebooks, in a folder that runs wherever it is copied.",
    )
    parser.add_argument("folder", type=Path, help="the folder to fill; no file is overwritten")
    parser.add_argument("--solutions", action="store_true", help="also write the solutions")
    options = parser.parse_args()
    try:
        written, kept = write_labs(options.folder.expanduser(), options.solutions)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for name in sorted(written + kept):
        if name.endswith(".ipynb"):
            print("wrote" if name in written else "kept ", name)
    print("Hand out the whole folder. Its README.md says how to begin.")


if __name__ == "__main__":
    main()
