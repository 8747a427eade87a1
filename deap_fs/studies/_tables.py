"""The table of one measure, with a row per data set and a column per method, as text or LaTeX."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deap_fs._latex import escaped
from deap_fs.indicators import tied

MARKS = {1: "+", 0: "=", -1: "-"}
_DIGITS = 4  # significant digits of a row's largest mean
# Outside these powers of ten, a number is shown with an exponent.
_PLAIN_POWERS = range(-5, 9)


def mean(values: np.ndarray) -> float:
    """Return the mean, or NaN without values. The sum is exact, so their order has no effect."""
    return math.fsum(values) / len(values) if len(values) else math.nan


@dataclass
class MeasureTable:
    """The content of a table.

    Attributes
    ----------
    samples : dict
        ``samples[dataset][method]`` holds the values of the finished runs.
    outcomes : dict
        ``outcomes[dataset][method]`` is 1, 0 or -1 for each method but the baseline.
    tallies : dict
        The wins, ties and losses of those methods.
    effects : dict
        Their mean effect size over the data sets, if they were tested on any.
    ranks : dict
        The mean rank of each method.
    is_maximised : bool
    """

    samples: dict[str, dict[str, np.ndarray]]
    outcomes: dict[str, dict[str, int]]
    tallies: dict[str, tuple[int, int, int]]
    effects: dict[str, float]
    ranks: dict[str, float]
    is_maximised: bool

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows, as plain text."""

        def cell(centre: str, deviation: str, mark: str, is_best: bool) -> str:
            return centre + (deviation and f" ± {deviation}") + (mark and f" {mark}")

        header, *rows = self._rows(str, cell)
        return header, rows

    def latex(self, caption: str) -> str:
        """Return a ``table`` environment that needs no package."""

        def cell(centre: str, deviation: str, mark: str, is_best: bool) -> str:
            text = rf"\mathbf{{{centre}}}" if is_best else centre
            text += deviation and rf" \pm {deviation}"
            text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
            return f"${text}$" + (mark and f" (${mark}$)")

        lines = [" & ".join(row) + r" \\" for row in self._rows(escaped, cell)]
        end = 1 + len(self.samples)
        blocks = filter(None, (lines[:1], lines[1:end], lines[end:]))
        return "\n".join(
            [
                *(r"\begin{table}", r"\centering", rf"\caption{{{escaped(caption)}}}"),
                *(rf"\begin{{tabular}}{{l{'c' * len(self.ranks)}}}", r"\hline"),
                *(line for block in blocks for line in (*block, r"\hline")),
                *(r"\end{tabular}", r"\end{table}", ""),
            ]
        )

    def _rows(self, named: Callable[[str], str], cell: Callable[..., str]) -> list[list[str]]:
        rows = [["data set", *map(named, self.ranks)]]
        for dataset, samples in self.samples.items():
            means = {method: mean(values) for method, values in samples.items() if len(values)}
            means = dict(zip(means, tied(list(means.values()))))
            best = (max if self.is_maximised else min)(means.values(), default=math.nan)
            style = _number_format(max(map(abs, means.values()), default=0))
            rows.append([named(dataset)])
            for method, values in samples.items():
                if method not in means:
                    rows[-1].append("failed")
                    continue
                deviation = format(values.std(ddof=1), style) if len(values) > 1 else ""
                outcome = self.outcomes[dataset].get(method)
                mark = "" if outcome is None else MARKS[outcome]
                centre = means[method]
                rows[-1].append(cell(format(centre, style), deviation, mark, centre == best))
        if self.tallies:
            tallies = ("/".join(map(str, self.tallies.get(m, ["baseline"]))) for m in self.ranks)
            rows.append(["wins/ties/losses", *tallies])
            effects = {method: f"{size:+z.2f}" for method, size in self.effects.items()}
            rows.append(["mean effect size", *(effects.get(method, "") for method in self.ranks)])
            rows.append(["mean rank", *(f"{rank:.2f}" for rank in self.ranks.values())])
        return rows


def _number_format(largest: float) -> str:
    """Return one format for the numbers of a row, so that their digits line up."""
    power = math.floor(math.log10(largest)) if largest else 0
    return f".{max(1, _DIGITS - 1 - power)}f" if power in _PLAIN_POWERS else f".{_DIGITS - 1}e"
