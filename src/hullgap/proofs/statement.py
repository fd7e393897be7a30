"""What `verify` returns: the whole of what a proof shows, and about what."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hullgap.kernels import Kernel
from hullgap.results import Strength, Verdict
from hullgap.text import counted, plain

SCALES = {
    "none": "unscaled",
    "standard": "standardised",
    "range": "scaled to [-1, 1]",
    "ball": "scaled into the unit ball",
    "custom": "scaled by the proof's own spreads",
}


@dataclass(frozen=True)
class Conclusion:
    """What the witnesses of one claim show. Its fields are those of `ProvedPair`."""

    strength: Strength
    verdict: Verdict | None = None
    lower: float | None = None
    upper: float | None = None
    C: float | None = None
    mu: float | None = None
    words: str = ""


@dataclass(frozen=True)
class ProvedPair:
    """What is proved about two classes, which have that many ``rows``. A field that does not apply is None.

    ``classes`` ends in None when the first stands against the rest. A certificate has no ``verdict``. ``lower`` and
    ``upper`` bound the objective if there is a ``C``, and otherwise the distance, between hulls reduced by any ``mu``.
    The certificate of a regression or a one-class model has no ``classes``, and always bounds the objective. A
    claim about a logistic fit has none either, and only its strength.
    """

    classes: tuple[Any, ...]
    rows: int
    verdict: Verdict | None
    strength: Strength
    lower: float | None
    upper: float | None
    C: float | None
    mu: float | None


@dataclass(frozen=True)
class Verification:
    """True if the proof holds. Otherwise ``reason`` says what failed, and the other fields are empty.

    Attributes
    ----------
    claims, pairs : list
        What is proved about each pair of classes, in words and as a `ProvedPair`.
    total_pairs : int
        How many pairs the data has. A proof may cover fewer.
    shape, kernel, norm, scale
        The rows and the space that the claims are about, as in a report. ``norm`` is None if nothing is measured.
    notes : list of str
        Whatever else narrows the claims: pairs left out, weights, and the preparation of a file.
    """

    holds: bool
    reason: str = ""
    claims: list[str] = field(default_factory=list)
    pairs: list[ProvedPair] = field(default_factory=list)
    total_pairs: int | None = None
    shape: tuple[int, int] | None = None
    kernel: Kernel | None = None
    norm: float | None = None
    scale: str | None = None
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        if not self.holds:
            return plain(f"The proof fails: {self.reason}.")
        return "\n".join(map(plain, ["The proof holds.", *self.claims, self._scope(), *self.notes]))

    def _scope(self) -> str:
        """Return the sentence that says what all the claims are about."""
        assert self.shape is not None and self.scale is not None and self.total_pairs is not None
        words = [counted(self.shape[0], "row"), counted(self.shape[1], "column"), SCALES[self.scale]]
        words.append(f"kernel {self.kernel!r}")
        if self.norm is not None:
            words.append(f"norm {self.norm:.9g}")
        if self.pairs[0].classes:
            words.append(f"{len(self.pairs):,} of {counted(self.total_pairs, 'pair')}")
        return f"This is about {', '.join(words)}."


def pair_name(classes: tuple[Any, Any]) -> str:
    """Return the name of a pair of classes, of which the second may be all the others."""
    return " / ".join("the rest" if name is None else plain(name) for name in classes)


def interaction_notes(interactions: Sequence[Sequence[Any]]) -> list[str]:
    listed = ", ".join(":".join(map(str, names)) for names in interactions)
    return [f"Interactions added: {listed}."] if interactions else []
