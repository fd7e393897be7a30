"""A report from `check` in words: as text, and as a table for a notebook."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hullgap.arrays import Ints
from hullgap.kernels import Linear
from hullgap.proofs import statement
from hullgap.results import Strength, Verdict
from hullgap.separability.distance import Distance
from hullgap.text import aligned, counted, some

if TYPE_CHECKING:
    from hullgap.separability.report import PairReport, Report


@dataclass(frozen=True)
class Source:
    """How rows and columns are named: by file line and header on the command line, by position in Python."""

    lines: Ints | None = None
    columns: Sequence[str] | None = None
    scale: str | None = None

    def rows(self, rows: list[int]) -> list[int]:
        return rows if self.lines is None else list(self.lines[rows].tolist())

    def listed(self, rows: list[int], most: int, separator: str = ", ") -> str:
        noun = "row" if self.lines is None else "line"
        return f"{noun}{'s' * (len(rows) > 1)} {some(self.rows(rows), most, separator)}" if rows else "none"

    def named(self, columns: list[Any]) -> list[Any]:
        return columns if self.columns is None else [self.columns[column] for column in columns]


_POSITIONS = Source()


def heading(report: Report, source: Source) -> str:
    words = [
        counted(report.shape[0], "row"),
        counted(report.shape[1], "column"),
        statement.SCALES[source.scale or report.scale],
    ]
    words += [] if isinstance(report.kernel, Linear) else [repr(report.kernel)]
    return ", ".join(words + ([] if report.norm == 2 else [f"norm {report.norm:g}"]))


def pair_name(pair: PairReport) -> str:
    return statement.pair_name(pair.classes)


def basis(pair: PairReport, source: Source) -> str:
    """What the verdict rests on."""
    if pair.strength == Strength.TOLERANCE and pair.distance:
        return f"within a tolerance of {pair.distance.upper:.2g}"
    if pair.strength == Strength.NONE:
        return "no proof either way"
    return f"{pair.strength} proof" + (f": {source.listed(pair.proof_rows, 8, ' ')}" if pair.proof_rows else "")


def facts(pair: PairReport, source: Source) -> list[tuple[str, str]]:
    rows = []
    if pair.distance and pair.verdict in (Verdict.SEPARABLE, Verdict.UNDECIDED):
        rows.append(("Distance", _distance(pair.distance)))
    if pair.verdict == Verdict.TOUCHING:
        rows += [("Columns", some(source.named(pair.columns), 8))] if pair.columns else []
        rows.append(("Separated rows", f"{len(pair.separated_rows):,}: {source.listed(pair.separated_rows, 13)}"))
    groups = some(
        [" = ".join(map(str, source.rows(group[:4]))) + " = ..." * (len(group) > 4) for group in pair.conflicts],
        3,
        "; ",
    )
    noun = "rows" if source.lines is None else "lines"
    rows.append(
        ("Conflicting rows", f"{counted(len(pair.conflicts), 'group')}: {noun} {groups}" if pair.conflicts else "none")
    )
    rows += [("Critical nu", f"{pair.critical_nu:.3g}")] if pair.critical_nu is not None else []
    rows += [("Least degree", str(pair.least_degree))] if pair.least_degree else []
    rows += [("Suspects", source.listed(pair.suspects, 8))] if pair.suspects is not None else []
    if pair.removal and pair.removal.rows:
        size = f"{len(pair.removal.rows):,}, and no fewer than {pair.removal.lower_bound:,} can do"
        rows.append(("Rows to remove", f"{size}: {source.listed(pair.removal.rows, 20)}"))
    return rows + [("Note", note) for note in pair.notes]


def _distance(distance: Distance) -> str:
    if distance.upper - distance.lower <= 1e-4 * distance.lower:
        return f"{distance.value:.4g}"
    return f"from {distance.lower:.4g} to {distance.upper:.4g}"


def report_text(report: Report, source: Source = _POSITIONS) -> str:
    blocks = [
        "\n".join([f"{pair_name(pair)}: {pair.verdict.upper()} ({basis(pair, source)})", *aligned(facts(pair, source))])
        for pair in report.pairs
    ]
    if len(blocks) == 1:
        return f"{heading(report, source)}\n{blocks[0]}"
    apart = sum(pair.verdict == Verdict.SEPARABLE for pair in report.pairs)
    total = f"All classes: {report.verdict.upper()} ({apart} of {len(blocks)} comparisons are separable)"
    return "\n\n".join([heading(report, source), *blocks, total])


def report_table(report: Report) -> str:
    left, rows = 'style="text-align:left"', []
    for pair in report.pairs:
        title = f"{pair_name(pair)}: {pair.verdict.upper()} ({basis(pair, _POSITIONS)})"
        rows.append(f'<tr><th colspan="2" {left}>{html.escape(title)}</th></tr>')
        rows += [
            f"<tr><td {left}>{name}</td><td {left}>{html.escape(value)}</td></tr>"
            for name, value in facts(pair, _POSITIONS)
        ]
    caption = f"<caption {left}>{html.escape(heading(report, _POSITIONS))}</caption>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{caption}{"".join(rows)}</table>'
