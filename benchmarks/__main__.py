"""Run benchmark suites, then rank every speed ratio, worst first."""

import argparse
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Options, table


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--data", type=Path, help="folder of scikit-feature .mat files")
    parser.add_argument("--sets", nargs="+", default=(), help="only these data sets")
    parser.add_argument("--figures", type=Path, help="folder to save plots in")
    parser.add_argument("--runs", type=int, help="runs per data set in search_quality (10)")
    parser.add_argument("--quick", action="store_true", help="tiny budgets, to try the suites")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(known):
        parser.error(f"no suite named {', '.join(sorted(unknown))}")

    for noise in "The least populated class", "The number of unique classes":
        warnings.filterwarnings("ignore", noise)
    options = Options(
        arguments.data, arguments.quick, arguments.sets, arguments.figures, arguments.runs
    )
    for name in arguments.suites or known:
        import_module(f"{suites.__name__}.{name}").run(options)
    if options.ratios:
        row = table("Ratios to the fastest peer, worst first", "Work", "Peer", "Ratio")
        for ratio, work, peer in sorted(options.ratios):
            row(work, peer, f"{ratio:,.1f}x")


if __name__ == "__main__":
    main()
