"""The tables that a fitted selector adds to the page, by the name of the method that gives each."""

from typing import Any

from deap_fs.assessment import Assessment
from deap_fs.selector import AlternativeTable, CoefficientTable, EvidenceTable

_KINDS = {
    "alternatives": AlternativeTable,
    "evidence": EvidenceTable,
    "coefficients": CoefficientTable,
}


def checked_pick(report: Assessment, tables: dict[str, Any]) -> tuple[str, ...]:
    """Refuse a table of another selection, and return the pick on all rows if it is known."""
    ours = report.origin.provenance
    for name, table in tables.items():
        if not isinstance(table, _KINDS[name]):
            raise TypeError(
                f"{name} must be what selector.{name}(X, y) returns, got {type(table).__name__}."
            )
        theirs = table.provenance
        if difference := ours.difference(theirs) if ours and theirs else "another selector":
            raise ValueError(
                f"{name} does not belong to this assessment, but to {difference}. Fit the "
                f"assessed selector on the assessed data, and call its {name} again."
            )
        ours = theirs  # If the report knows no pick, the tables must still agree on one.
    return ours.names if ours else ()


def supplement_methods(tables: dict[str, Any]) -> list[str]:
    """Return what the methods say of each table."""
    sentences = []
    if "coefficients" in tables:
        sentences.append(
            "Coefficients are those of the model fitted to the pick on all rows, in the columns' "
            "own units and without adjustment for the selection."
        )
    if "evidence" in tables:
        rate = f"{100 * tables['evidence'].fdr:g}%"
        sentences.append(
            "Score tests on all rows asked which features were related to the target, alone or "
            f"jointly with the pick, at a false discovery rate of {rate} (Benjamini-Hochberg), "
            "and which picked ones added to the rest of the pick, at a family-wise error rate of "
            f"{rate}."
        )
    if "alternatives" in tables:
        sentences.append(
            "The pick on all rows was cross-validated without each of its features, and with "
            "shortlisted others in its place."
        )
    return sentences
