"""What the check of a logistic fit returns, and how that reads as text."""

from dataclasses import dataclass, field
from typing import Any

from hullgap.proofs.logistic_claim import coefficient_text, limit_text
from hullgap.proofs.proof import Proof
from hullgap.separability.wording import FEW_SHOWN, POSITIONS, SEPARATED_SHOWN, Source, reservation
from hullgap.text import aligned, counted, plain, some

_LIMITS_SHOWN = 12
_CURES = "Firth's method, a penalty (ridge), or merging rare levels; drop a column only if it is a leak"


@dataclass(frozen=True, eq=False, repr=False)
class LogisticReport:
    """Whether the unpenalised maximum-likelihood fit exists. It prints as text.

    Attributes
    ----------
    finite : bool or None
        None if it is undecided, which ``notes`` then explain.
    separation : str
        "none", "quasi-complete", "complete" or "undecided".
    infinite : dict
        For each coefficient that has no finite estimate, ``inf`` or ``-inf``; NaN where either sign will do. With
        more than two classes a key is a class and a column.
    classes : list
        The first is the reference, so with two the signs are those of a fit for the second. Shares give 0 and 1.
    separated_rows : list of int
        The rows for which the fit comes to rule out some other class.
    aliased : list
        The columns that are sums of multiples of earlier ones, and so have no coefficient of their own.
    reasons, notes : list of str
    proof : Proof
    shape : tuple
        The rows and the columns of the design, without the intercept.
    left_out : str
        What takes no part of a table, such as "3 rows and 1 column". The notes say why.
    """

    finite: bool | None
    separation: str
    infinite: dict[Any, float]
    classes: list[Any]
    separated_rows: list[int]
    aliased: list[Any]
    reasons: list[str]
    notes: list[str] = field(repr=False)
    proof: Proof
    shape: tuple[int, int]
    left_out: str = ""

    def __repr__(self) -> str:
        return logistic_text(self)


def logistic_text(report: LogisticReport, source: Source = POSITIONS) -> str:
    """Return the report as plain text."""
    reference, *others = map(plain, report.classes)
    model = f"logistic regression for {others[0]}" if len(others) == 1 else "multinomial logistic regression"
    shape = f"{counted(report.shape[0], 'row')}, {counted(report.shape[1], 'column')}"
    found = [("Why", plain(reason)) for reason in report.reasons]
    if report.infinite:
        found.append(("Infinite", some([limit_text(*entry) for entry in report.infinite.items()], _LIMITS_SHOWN, "; ")))
    if report.separated_rows:
        separated = source.listed(report.separated_rows, SEPARATED_SHOWN)
        found.append(("Separated rows", f"{len(report.separated_rows):,}: {separated}"))
    if report.aliased:
        found.append(("Aliased, left out", some(list(map(coefficient_text, report.aliased)), FEW_SHOWN)))
    if report.finite is False:
        found.append(("What helps", _CURES))
    found += [("Note", plain(note)) for note in report.notes]
    title = _logistic_title(report) + reservation(report.left_out)
    return "\n".join([f"{shape}; {model}, against {reference}", title, *aligned(found)])


def _logistic_title(report: LogisticReport) -> str:
    if report.finite is None:
        return "UNDECIDED (no proof either way)"
    if report.finite:
        return "FINITE: the maximum-likelihood fit exists (exact proof)"
    kind = "" if report.separation == "undecided" else f"{report.separation} "
    return f"NOT FINITE: {kind}separation, so no maximum-likelihood fit exists (exact proof)"
