"""The parts of a result, found on the columns in use, as they are over all the columns."""

from typing import Any

from hullgap.arrays import Floats
from hullgap.columns import Columns
from hullgap.geometry import Hyperplane
from hullgap.kernels import Kernel
from hullgap.proofs.proof import Proof, new_proof
from hullgap.proofs.wide import widened_claim


def widened(part: Floats | Hyperplane | tuple[Any, ...] | None, columns: Columns) -> Any:
    """Return a vector, a plane or a tuple of those over all the columns. None stays None."""
    if part is None or columns.kept is None:
        return part
    if isinstance(part, tuple):
        return tuple(widened(each, columns) for each in part)
    if isinstance(part, Hyperplane):
        return Hyperplane(columns.widened_vector(part.normal), part.offset)
    return columns.widened_vector(part)


def widened_proof(data: dict[str, Any], kernel: Kernel, claims: list[dict[str, Any]], columns: Columns) -> Proof:
    """Return the proof of these claims, over all the columns."""
    return new_proof(data, kernel, [widened_claim(claim, columns) for claim in claims])
