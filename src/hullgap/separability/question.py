"""The labelled, weighted design that a check is asked about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, as_weights
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.kernels import Kernel
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import Proof, encoded_labels, fingerprint, new_proof
from hullgap.separability.design import Design


@dataclass(frozen=True)
class Question:
    """A row of weight zero takes no part. The weights of the others change no verdict."""

    design: Design
    classes: list[Any]
    codes: Ints
    weights: Floats
    label: str = "y"
    notes: Sequence[str] = ()  # on how the rows were made

    @classmethod
    def of(
        cls, design: Design, y: Any, sample_weight: Any, label: Any, notes: Sequence[str] = (), are_shares: bool = False
    ) -> "Question":
        """Return the question. If the labels ``are_shares``, the classes are their values, and one is enough."""
        classes, codes = encoded_labels(y, design.X.shape[0])
        weights = as_weights(sample_weight, len(codes), "sample_weight")
        if len(np.unique(codes[weights > 0])) < 2 and not are_shares:
            among = "" if len(classes) < 2 else " among the rows that take part"
            raise InputError(
                f"y has only one class{among}. At least two are needed for there to be anything to separate."
            )
        return cls(design, classes, codes, weights, label if isinstance(label, str) else "y", notes)

    def outcomes(self, first: int, second: int | None) -> tuple[str, str]:
        """Return what is said of the rows of two classes, of which the second may be all the others."""
        own = f"{self.label}={self.classes[first]}"
        return (
            own,
            f"another {self.label} than {self.classes[first]}"
            if second is None
            else f"{self.label}={self.classes[second]}",
        )

    def proof(self, kernel: Kernel, columns: Columns | None, claims: list[dict[str, Any]]) -> Proof:
        """Return a proof of those claims."""
        X = self.design.X
        proof = new_proof(fingerprint(X, self.classes, self.codes), kernel, columns or Columns(X.shape[1]), claims)
        if self.design.numbers == Numbers.DECIMAL:
            proof["numbers"] = str(Numbers.DECIMAL)
        if not self.weights.all():
            proof["weights"] = self.weights.tolist()
        return proof
