"""What `check` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hullgap.geometry import Hyperplane
from hullgap.kernels import Kernel
from hullgap.proofs.proof import Proof
from hullgap.results import Strength, Verdict
from hullgap.separability.deferred import Deferring
from hullgap.separability.degree import LeastDegree
from hullgap.separability.distance import Distance
from hullgap.separability.suspects import Removal

_WEAKEST_FIRST = (Verdict.OVERLAPPING, Verdict.TOUCHING, Verdict.UNDECIDED, Verdict.SEPARABLE)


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
        from hullgap.views.wording import report_text

        return report_text(self)

    def _repr_html_(self) -> str:
        from hullgap.views.wording import report_table

        return report_table(self)
