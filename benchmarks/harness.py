"""What the suites share: options, data, timing and tables."""

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse
from sklearn import datasets

WIDE = ("colon", "lung_small", "lymphoma", "Prostate-GE", "TOX-171", "Yale", "warpAR10P", "arcene")
TALL = ("madelon", "Isolet")
SMALL = ("wine", "breast_cancer")


@dataclass
class Options:
    """The command line, and the speed ratios gathered so far."""

    data: Path | None = None
    quick: bool = False
    sets: Sequence[str] = ()
    figures: Path | None = None
    runs: int | None = None
    ratios: list[tuple[float, str, str]] = field(default_factory=list)

    def available(self, names: Sequence[str]) -> list[str]:
        """Return those data sets that were asked for and can be loaded."""
        wanted = [name for name in names if not self.sets or name in self.sets]
        return [name for name in wanted if self.data or hasattr(datasets, f"load_{name}")]

    def load(self, name: str) -> tuple[Any, np.ndarray]:
        """Return X and y of a scikit-learn or scikit-feature data set."""
        if hasattr(datasets, f"load_{name}"):
            return getattr(datasets, f"load_{name}")(return_X_y=True)
        content = io.loadmat(self.data / f"{name}.mat")
        X = np.ascontiguousarray(content["X"], dtype=np.float64)
        return sparse.csr_matrix(X) if name == "BASEHOCK" else X, content["Y"].ravel()

    def ratio(self, work: str, ours: float, peers: dict[str, float]) -> str:
        """Record how many times faster than the fastest peer we are, and return it as text."""
        peer = min(peers, key=peers.__getitem__)
        self.ratios.append((peers[peer] / ours, work, peer))
        return f"{peers[peer] / ours:,.1f}x"


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the wall time of one call, and its value."""
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def median_time(work: Callable[[], Any], seconds: float = 0.3) -> float:
    """Return the median wall time of the calls that fit in ``seconds``; of one, at least."""
    deadline = time.perf_counter() + seconds
    times = [timed(work)[0]]
    while time.perf_counter() < deadline:
        times.append(timed(work)[0])
    return float(np.median(times))


def in_new_process(code: str, **environment: str) -> tuple[float, float, str]:
    """Run Python code, and return its wall time, its peak memory in MB and what it printed."""
    # VmHWM starts anew at exec, where the resource module would report the parent's peak.
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    command = [sys.executable, "-c", f"{textwrap.dedent(code)}\n{peak}"]
    seconds, text = timed(
        lambda: subprocess.check_output(command, env=os.environ | environment, text=True)
    )
    printed, _, kilobytes = text.strip().rpartition("\n")
    return seconds, int(kilobytes) / 1024, printed


def duration(seconds: float) -> str:
    """Format a time with a unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def table(title: str, *header: str) -> Callable[..., None]:
    """Start a Markdown table, and return the function that prints each row as it is measured."""

    def row(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print(f"\n### {title}\n")
    row(*header)
    print("|" + "---|" * len(header))
    return row
