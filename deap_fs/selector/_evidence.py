"""Which features are related to the target, and which of them the pick needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from deap_fs._checks import check_choice
from deap_fs._runtime.thread_limits import single_threaded
from deap_fs._tables import Part, Printed
from deap_fs.problem import FeatureSelectionProblem
from deap_fs.selector._feature_tests import WAYS, FeatureTests
from deap_fs.selector._provenance import Provenance

# Most relevant features outside the pick that are printed. The frame has them all.
_MOST_PRINTED = 20


class Evidence(NamedTuple):
    """A row of an `EvidenceTable`."""

    feature: str
    """A column or a named group."""
    picked: bool
    required: bool
    relevant: bool
    """Whether it is related to the target, alone or jointly with the pick."""
    q_value: float
    """The lowest false discovery rate at which it is relevant."""
    found: str
    """Where it shows best, if it is relevant: "alone", "given the pick" or "in an interaction"."""
    needed: bool
    """Whether it is picked, and adds more to the rest of the pick than luck would."""
    p_needed: float
    """The p-value of that, corrected for the number of features. It is NaN outside the pick."""


@dataclass(repr=False)
class EvidenceTable(Printed, Sequence[Evidence]):
    """A row for each feature that could be picked, the pick first: a sequence of `Evidence`.

    It prints the picked and the relevant features. A feature's name gives its row, as in
    ``table["tau"].q_value``.

    Attributes
    ----------
    rows : list of Evidence
    fdr : float
    notes : tuple of str
        What the tests assume of the rows.
    provenance : object
        Identifies the data, the settings and the pick, so that a report can refuse another's table.
    """

    rows: list[Evidence]
    fdr: float
    notes: tuple[str, ...] = ()
    provenance: Provenance | None = field(default=None, compare=False)

    @property
    def relevant(self) -> list[str]:
        """The features that are related to the target, at a false discovery rate of ``fdr``."""
        return [row.feature for row in self if row.relevant]

    @property
    def needed(self) -> list[str]:
        """The picked features that add to the rest; any is false with a chance up to ``fdr``."""
        return [row.feature for row in self if row.needed]

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return all rows as a frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default "pandas"
        """
        check_choice("backend", backend, ("pandas", "polars", "pyarrow"))
        columns = dict(zip(Evidence._fields, map(list, zip(*self.rows))))
        return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Evidence]:
        return iter(self.rows)

    def __getitem__(self, key: int | str) -> Evidence:  # type: ignore[override]
        return {row.feature: row for row in self}[key] if isinstance(key, str) else self.rows[key]

    def _parts(self) -> list[Part]:
        picked, rate = [row for row in self if row.picked], f"{100 * self.fdr:g}%"
        others = [row for row in self if row.relevant and not row.picked]
        cells = [
            [
                row.feature,
                "required" if row.required else "yes" if row.picked else "no",
                f"yes, clearest {row.found}" if row.relevant else "not shown",
                _p_text(row.q_value),
                "yes" if row.needed else "not shown" * row.picked,
                _p_text(row.p_needed),
            ]
            for row in picked + others[:_MOST_PRINTED]
        ]
        n_more = len(others) - _MOST_PRINTED
        return [
            f"Relevant: {len(self.relevant):,} of {len(self):,} features are related to the "
            f"target, alone or jointly with the pick, at a false discovery rate of {rate}.",
            f"Needed: {len(self.needed):,} of the {len(picked):,} picked features add more to the "
            f"rest of the pick than the best of {len(self):,} would by luck. The chance that any "
            f"of them is false is at most {rate}.",
            (["feature", "picked", "relevant", "q-value", "needed", "corrected p-value"], cells),
            *[f"{n_more:,} more are relevant, beyond those in the table."] * (n_more > 0),
            '"Not shown" does not mean useless: the effect may be too weak for these rows, and of '
            "two picked features that can replace each other, neither is needed. "
            + " ".join(self.notes),
        ]


def find_evidence(
    problem: FeatureSelectionProblem, picked: tuple[int, ...], fdr: float
) -> EvidenceTable:
    """Test every feature that could have been picked."""
    _refuse_time_order(problem)
    with single_threaded():
        tests = FeatureTests(problem, picked)
        results = [each.tolist() for each in tests.run(fdr)]
    flags = (np.isin(tests.features, each).tolist() for each in (tests.picked, tests.required))
    names = [problem.features.names[feature] for feature in tests.features]
    rows = [
        Evidence(name, is_picked, is_required, q <= fdr, q, WAYS[way] * (q <= fdr), p <= fdr, p)
        for name, is_picked, is_required, q, way, p in zip(names, *flags, *results)
    ]
    rows.sort(key=lambda row: (not row.picked, row.p_needed if row.picked else 0, row.q_value))
    notes = ["The tests take the rows as independent."]
    if not tests.rows.are_independent:
        kind = "sets of copies or single rows" if problem.data.groups is None else "groups"
        notes = [f"The tests take the {tests.rows.n_units:,} {kind} as independent, not the rows."]
    if n_left_out := len(problem.features.names) - len(rows):
        notes.append(f"Features that could not be picked were not tested: {n_left_out:,}.")
    if problem.data.survival is not None:
        notes.append("They use log-rank scores, and assume that no feature affects censoring.")
    return EvidenceTable(rows, fdr, tuple(notes))


def _refuse_time_order(problem: FeatureSelectionProblem) -> None:
    data = problem.data
    if data.groups is not None:
        return
    if data.dates:
        sign = f"y is autocorrelated along {data.dates.name!r}"
    elif problem.folds.forward:
        sign = "cv tests only on later rows"
    elif data.has_ambiguous_order:
        sign = "neighbouring rows resemble each other in y and in X"
    else:
        return
    raise ValueError(
        f"evidence needs independent rows or groups, but {sign}, and unrelated time series often "
        "look related. Fit again with groups= for periods long enough to be independent, or with "
        "groups=np.arange(len(y)) if the rows are independent."
    )


def _p_text(p: float) -> str:
    return "" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.2g}"
