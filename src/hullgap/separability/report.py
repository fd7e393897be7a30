"""What `check` returns, and how that reads: as text, and as a table for a notebook."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hullgap.geometry import Hyperplane
from hullgap.kernels import Kernel, Linear
from hullgap.proofs import statement
from hullgap.proofs.proof import Proof
from hullgap.results import Strength, Verdict
from hullgap.separability.deferred import Deferring
from hullgap.separability.degree import LeastDegree
from hullgap.separability.distance import Distance
from hullgap.separability.suspects import Removal
from hullgap.separability.wording import FEW_SHOWN, MEET_AT_EVERY_NU, POSITIONS, SEPARATED_SHOWN, Source, reservation
from hullgap.text import aligned, counted, plain, rounded_down, some

_WEAKEST_FIRST = (Verdict.OVERLAPPING, Verdict.TOUCHING, Verdict.UNDECIDED, Verdict.SEPARABLE)

# How many entries of a list are shown.
_RELABELLED_SHOWN = 4
_REMOVED_SHOWN = 20
_GROUPS_SHOWN = 3  # of conflicting rows
_GROUP_ROWS_SHOWN = 4

_ROOM_DIGITS = 3
_TIGHT = 1e-4  # relative width of a bracket that is shown as one number


@dataclass(frozen=True, eq=False)
class PairReport(Deferring):
    """One pair of classes. Rows are positions in ``X``. A figure that could not be had is None, with a note.

    ``classes`` ends in None when the first stands against the rest. ``plane`` is positive on the first.
    ``proof_rows`` carry a point of both hulls. For touching classes, ``separated_rows`` lie strictly on
    their side of ``plane``, and ``columns`` are those that it uses. For separable ones,
    ``sufficient_columns`` are a few that are enough. ``reasons`` say either in words.
    """

    classes: tuple[Any, Any]
    verdict: Verdict
    strength: Strength
    distance: Distance | None
    critical_nu: float | None
    least_degree: LeastDegree | None
    conflicts: list[list[int]] = field(repr=False)
    suspects: list[int] | None = field(repr=False)
    columns: list[Any] = field(repr=False)
    plane: Hyperplane | None = field(repr=False)
    proof_rows: list[int] = field(repr=False)
    separated_rows: list[int] = field(repr=False)
    removal: Removal | None = field(repr=False)
    notes: list[str] = field(repr=False)
    proof: Proof = field(repr=False)
    suspect_scores: list[float] | None = field(default=None, repr=False)
    sufficient_columns: list[Any] | None = field(default=None, repr=False)
    reasons: Sequence[str] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The verdict on each pair of classes, with one proof of them all. It prints as text, or as a table."""

    pairs: list[PairReport]
    proof: Proof
    shape: tuple[int, int]
    norm: float
    kernel: Kernel
    scale: str
    notes: Sequence[str] = ()
    suspects: list[int] | None = None  # of all classes, the likeliest first
    suspect_scores: list[float] | None = None
    likelier_labels: list[Any] | None = None
    norm_weights: tuple[float, ...] | None = None
    left_out: str = ""  # of a table, such as "3 rows and 1 column"

    @property
    def verdict(self) -> Verdict:
        """The weakest pair's verdict. One that is proved inseparable outweighs one that is undecided."""
        return min((pair.verdict for pair in self.pairs), key=_WEAKEST_FIRST.index)

    def __repr__(self) -> str:
        return report_text(self)

    def _repr_html_(self) -> str:
        return report_table(self)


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
        return f"{pair.strength} proof: {source.listed(pair.proof_rows, FEW_SHOWN, ' ')}"
    return f"{pair.strength} proof"


def has_critical_nu(pair: PairReport) -> bool:
    """Return whether there is one to show. Where no nu parts the hulls it is just the largest, and a note says so."""
    return pair.critical_nu is not None and MEET_AT_EVERY_NU not in pair.notes


def facts(pair: PairReport, source: Source) -> list[tuple[str, str]]:
    """Return the name and the text of each figure that the pair has."""
    found = [("Why", plain(reason)) for reason in pair.reasons]
    if pair.distance and pair.verdict in (Verdict.SEPARABLE, Verdict.UNDECIDED):
        found.append(("Distance", _distance(pair.distance)))
    if pair.verdict == Verdict.TOUCHING:
        if pair.columns and not pair.reasons:
            found.append(("Columns", some(pair.columns, FEW_SHOWN)))
        separated = source.listed(pair.separated_rows, SEPARATED_SHOWN)
        found.append(("Separated rows", f"{len(pair.separated_rows):,}: {separated}"))
    found.append(("Conflicting rows", _conflicts(pair.conflicts, source)))
    if has_critical_nu(pair):
        found.append(("Critical nu", f"{pair.critical_nu:.3g}"))
    if pair.least_degree:
        found.append(("Least degree", str(pair.least_degree)))
    if pair.suspects is not None:
        found.append(("Suspects", source.listed(pair.suspects, FEW_SHOWN) if pair.suspects else _no_suspects(pair)))
    if pair.removal and pair.removal.rows:
        size = f"{len(pair.removal.rows):,}, and no fewer than {pair.removal.lower_bound:,} can do"
        found.append(("Rows to remove", f"{size}: {source.listed(pair.removal.rows, _REMOVED_SHOWN)}"))
    return found + [("Note", note) for note in pair.notes]


def _no_suspects(pair: PairReport) -> str:
    return "none beyond what the overlap explains" if pair.verdict == Verdict.OVERLAPPING else "none"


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
    return f"{pair_name(pair)}: {pair.verdict.upper()} ({basis(pair, source)}){reservation(report.left_out)}"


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


def report_text(report: Report, source: Source = POSITIONS) -> str:
    """Return the report as plain text."""
    blocks = ["\n".join([_title(pair, source, report), *aligned(facts(pair, source))]) for pair in report.pairs]
    overall = aligned(overall_facts(report, source))
    if len(blocks) == 1:
        return "\n".join([heading(report, source), blocks[0], *overall])
    apart = sum(pair.verdict == Verdict.SEPARABLE for pair in report.pairs)
    total = f"All classes: {report.verdict.upper()} ({apart} of {len(blocks)} comparisons are separable)"
    total += reservation(report.left_out)
    return "\n\n".join([heading(report, source), *blocks, "\n".join([total, *overall])])


def report_table(report: Report) -> str:
    """Return the report as an HTML table."""
    left = 'style="text-align:left"'
    rows = []
    for pair in report.pairs:
        title = _title(pair, POSITIONS, report)
        rows.append(f'<tr><th colspan="2" {left}>{html.escape(title)}</th></tr>')
        rows += [
            f"<tr><td {left}>{name}</td><td {left}>{html.escape(value)}</td></tr>"
            for name, value in facts(pair, POSITIONS)
        ]
    rows += [
        f"<tr><th {left}>{name}</th><td {left}>{html.escape(value)}</td></tr>"
        for name, value in overall_facts(report, POSITIONS)
    ]
    caption = f"<caption {left}>{html.escape(heading(report, POSITIONS))}</caption>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(rows)}</table>'
