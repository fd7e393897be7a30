"""A report from `check` in words: as text, and as a table for a notebook."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hullgap.arrays import Ints
from hullgap.kernels import Linear
from hullgap.proofs import statement
from hullgap.proofs.logistic_claim import coefficient_text, limit_text
from hullgap.results import Strength, Verdict
from hullgap.separability.distance import Distance
from hullgap.text import aligned, counted, plain, rounded_down, some

if TYPE_CHECKING:
    from hullgap.separability.logistic import LogisticReport
    from hullgap.separability.report import PairReport, Report

# How many entries of a list are shown.
_FEW_SHOWN = 8  # rows of a proof, suspects and columns
_SEPARATED_SHOWN = 13
_RELABELLED_SHOWN = 4
_LIMITS_SHOWN = 12
_REMOVED_SHOWN = 20
_GROUPS_SHOWN = 3  # of conflicting rows
_GROUP_ROWS_SHOWN = 4

_CURES = "Firth's method, a penalty (ridge), or merging rare levels; drop a column only if it is a leak"

_ROOM_DIGITS = 3
_TIGHT = 1e-4  # relative width of a bracket that is shown as one number


@dataclass(frozen=True)
class Source:
    """How rows are named: by file line on the command line, by position in Python."""

    lines: Ints | None = None
    scale: str | None = None
    reading: dict[str, Any] | None = None  # the account of a file, as JSON

    @property
    def row_noun(self) -> str:
        return "row" if self.lines is None else "line"

    def rows(self, rows: list[int]) -> list[int]:
        """Return the numbers by which the user knows these rows."""
        return rows if self.lines is None else list(self.lines[rows].tolist())

    def listed(self, rows: list[int], most: int, separator: str = ", ") -> str:
        """Return the first few of these rows as text, such as ``lines 3, 8``."""
        if not rows:
            return "none"
        plural = "s" if len(rows) > 1 else ""
        return f"{self.row_noun}{plural} {some(self.rows(rows), most, separator)}"


_POSITIONS = Source()


def heading(report: Report, source: Source) -> str:
    """Return the line that says what was checked."""
    row_count, column_count = report.shape
    words = [counted(row_count, "row"), counted(column_count, "column"), statement.SCALES[source.scale or report.scale]]
    if not isinstance(report.kernel, Linear):
        words.append(repr(report.kernel))
    if report.norm_weights:
        words.append(f"weighted norm {report.norm:g}")
    elif report.norm != 2:
        words.append(f"norm {report.norm:g}")
    return ", ".join(words)


def pair_name(pair: PairReport) -> str:
    """Return the pair's two classes as text."""
    return statement.pair_name(pair.classes)


def basis(pair: PairReport, source: Source) -> str:
    """Return what the verdict rests on."""
    if pair.strength == Strength.TOLERANCE and pair.distance:
        return f"within a tolerance of {pair.distance.upper:.2g}"
    if pair.strength == Strength.NONE:
        return "no proof either way"
    if pair.proof_rows:
        return f"{pair.strength} proof: {source.listed(pair.proof_rows, _FEW_SHOWN, ' ')}"
    return f"{pair.strength} proof"


def facts(pair: PairReport, source: Source) -> list[tuple[str, str]]:
    """Return the name and the text of each figure that the pair has."""
    found = [("Why", plain(reason)) for reason in pair.reasons]
    if pair.distance and pair.verdict in (Verdict.SEPARABLE, Verdict.UNDECIDED):
        found.append(("Distance", _distance(pair.distance)))
    if pair.verdict == Verdict.TOUCHING:
        if pair.columns and not pair.reasons:
            found.append(("Columns", some(pair.columns, _FEW_SHOWN)))
        separated = source.listed(pair.separated_rows, _SEPARATED_SHOWN)
        found.append(("Separated rows", f"{len(pair.separated_rows):,}: {separated}"))
    found.append(("Conflicting rows", _conflicts(pair.conflicts, source)))
    if pair.critical_nu is not None:
        found.append(("Critical nu", f"{pair.critical_nu:.3g}"))
    if pair.least_degree:
        found.append(("Least degree", str(pair.least_degree)))
    if pair.suspects is not None:
        found.append(("Suspects", source.listed(pair.suspects, _FEW_SHOWN)))
    if pair.removal and pair.removal.rows:
        size = f"{len(pair.removal.rows):,}, and no fewer than {pair.removal.lower_bound:,} can do"
        found.append(("Rows to remove", f"{size}: {source.listed(pair.removal.rows, _REMOVED_SHOWN)}"))
    return found + [("Note", note) for note in pair.notes]


def _conflicts(groups: list[list[int]], source: Source) -> str:
    """Return the first few groups of identical rows whose labels differ."""
    if not groups:
        return "none"
    texts = []
    for group in groups:
        text = " = ".join(map(str, source.rows(group[:_GROUP_ROWS_SHOWN])))
        texts.append(f"{text} = ..." if len(group) > _GROUP_ROWS_SHOWN else text)
    return f"{counted(len(groups), 'group')}: {source.row_noun}s {some(texts, _GROUPS_SHOWN, '; ')}"


def _distance(distance: Distance) -> str:
    """Return the distance as one number, or as its bounds if they lie apart."""
    if distance.upper - distance.lower <= _TIGHT * distance.lower:
        return f"{distance.value:.4g}"
    return f"from {distance.lower:.4g} to {distance.upper:.4g}"


def _title(pair: PairReport, source: Source, report: Report) -> str:
    return f"{pair_name(pair)}: {pair.verdict.upper()} ({basis(pair, source)}){reservation(report)}"


def reservation(report: Report | LogisticReport) -> str:
    """Return the words that follow a verdict which is not about the whole table."""
    return f", with {report.left_out} left out" if report.left_out else ""


def overall_facts(report: Report, source: Source) -> list[tuple[str, str]]:
    """Return the name and the text of each figure that is about all the classes."""
    found = []
    if report.suspects and report.suspect_scores and report.likelier_labels:
        ranked = zip(source.rows(report.suspects), report.likelier_labels, report.suspect_scores, strict=True)
        texts = [f"{row} as {label} ({score:.2f})" for row, label, score in ranked]
        found.append(("Likelier labels", f"{source.row_noun} {some(texts, _RELABELLED_SHOWN)}"))
    lowers = [pair.distance.lower if pair.distance else 0.0 for pair in report.pairs]
    if report.norm_weights and math.isinf(report.norm) and report.verdict == Verdict.SEPARABLE and min(lowers):
        room = rounded_down(min(lowers) / 2, _ROOM_DIGITS)
        found.append(("Room for error", f"the classes stay separable if each value is off by less than {room} units"))
    return found + [("Note", plain(note)) for note in report.notes]


def logistic_text(report: LogisticReport, source: Source = _POSITIONS) -> str:
    """Return the report as plain text."""
    reference, *others = map(plain, report.classes)
    model = f"logistic regression for {others[0]}" if len(others) == 1 else "multinomial logistic regression"
    shape = f"{counted(report.shape[0], 'row')}, {counted(report.shape[1], 'column')}"
    found = [("Why", plain(reason)) for reason in report.reasons]
    if report.infinite:
        found.append(("Infinite", some([limit_text(*entry) for entry in report.infinite.items()], _LIMITS_SHOWN, "; ")))
    if report.separated_rows:
        separated = source.listed(report.separated_rows, _SEPARATED_SHOWN)
        found.append(("Separated rows", f"{len(report.separated_rows):,}: {separated}"))
    if report.aliased:
        found.append(("Aliased, left out", some(list(map(coefficient_text, report.aliased)), _FEW_SHOWN)))
    if report.finite is False:
        found.append(("What helps", _CURES))
    found += [("Note", plain(note)) for note in report.notes]
    return "\n".join(
        [f"{shape}; {model}, against {reference}", _logistic_title(report) + reservation(report), *aligned(found)]
    )


def _logistic_title(report: LogisticReport) -> str:
    if report.finite is None:
        return "UNDECIDED (no proof either way)"
    if report.finite:
        return "FINITE: the maximum-likelihood fit exists (exact proof)"
    kind = "" if report.separation == "undecided" else f"{report.separation} "
    return f"NOT FINITE: {kind}separation, so no maximum-likelihood fit exists (exact proof)"


def report_text(report: Report, source: Source = _POSITIONS) -> str:
    """Return the report as plain text."""
    blocks = ["\n".join([_title(pair, source, report), *aligned(facts(pair, source))]) for pair in report.pairs]
    overall = aligned(overall_facts(report, source))
    if len(blocks) == 1:
        return "\n".join([heading(report, source), blocks[0], *overall])
    apart = sum(pair.verdict == Verdict.SEPARABLE for pair in report.pairs)
    total = f"All classes: {report.verdict.upper()} ({apart} of {len(blocks)} comparisons are separable)" + reservation(
        report
    )
    return "\n\n".join([heading(report, source), *blocks, "\n".join([total, *overall])])


def report_table(report: Report) -> str:
    """Return the report as an HTML table."""
    left = 'style="text-align:left"'
    rows = []
    for pair in report.pairs:
        title = _title(pair, _POSITIONS, report)
        rows.append(f'<tr><th colspan="2" {left}>{html.escape(title)}</th></tr>')
        rows += [
            f"<tr><td {left}>{name}</td><td {left}>{html.escape(value)}</td></tr>"
            for name, value in facts(pair, _POSITIONS)
        ]
    rows += [
        f"<tr><th {left}>{name}</th><td {left}>{html.escape(value)}</td></tr>"
        for name, value in overall_facts(report, _POSITIONS)
    ]
    caption = f"<caption {left}>{html.escape(heading(report, _POSITIONS))}</caption>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(rows)}</table>'
