"""The proof as a document: versioned JSON, tied to its data."""

import hashlib
import json
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, on_host, slices
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_to_json
from hullgap.kernels.stated import StatedSeries
from hullgap.proofs.claims import Claim
from hullgap.results import Strength

# The formats that are read. Only the newest is written.
FIRST_FORMAT = 1
WIDE_FORMAT = 2  # adds the columns in use
MACHINE_FORMAT = 3  # only a claim about a regression or a one-class model; it too may list the columns in use
DESIGN_FORMAT = 4  # decimals, rows that take no part, a design, weighted norms, S2, or a claim about a logistic fit
NEWEST_FORMAT = 5  # all of those; a layout with the edition of its rules, shares, an order of classes, a stated series

_CLAIMS_SHOWN = 6
_ENTRIES_AT_ONCE = 2**18
_HASHED_AS = ("<i8", "<i8", "<f8")  # the count of each row's entries that are not zero, their columns, their values


class Proof(dict[str, Any]):
    """Claims about one data set, each with its witnesses. It is a dictionary, and the same as its JSON."""

    @property
    def strength(self) -> Strength:
        """That of its weakest claim."""
        return max((Strength(claim["strength"]) for claim in self["claims"]), key=list(Strength).index)

    def __repr__(self) -> str:
        claims = [claim.get("verdict") or claim.get("separation", "near-optimal") for claim in self["claims"]]
        if len(claims) > _CLAIMS_SHOWN:
            claims[_CLAIMS_SHOWN:] = ["..."]
        return f"<Proof about {self['data']['rows']:,} rows: {', '.join(map(str, claims))}>"


def new_proof(data: dict[str, Any], kernel: Kernel, columns: Columns, claims: list[dict[str, Any]]) -> Proof:
    """Return a proof about the data with that fingerprint, whose claims were found on the kept ``columns``."""
    named = kernel.to_json() if isinstance(kernel, StatedSeries) else kernel_to_json(kernel)
    proof = Proof(hullgap_proof=NEWEST_FORMAT, data=data, kernel=named, claims=claims)
    if columns.kept is not None:
        proof["columns_in_use"] = columns.kept.tolist()
    return proof


def is_logistic(proof: Any) -> bool:
    """Return whether a proof, which may be malformed, has a claim about a logistic fit."""
    claims = proof.get("claims")
    return isinstance(claims, list) and any(isinstance(claim, dict) and "separation" in claim for claim in claims)


def machine_fingerprint(X: Matrix, targets: Floats | None) -> dict[str, Any]:
    """Return the fingerprint of rows with their targets, or with none."""
    return fingerprint(X, *encoded_labels(np.zeros(X.shape[0]) if targets is None else targets, X.shape[0]))


def claim_to_json(classes: tuple[Any, Any], claim: Claim, rows: Ints) -> dict[str, Any]:
    """Return the JSON of a claim about two classes, whose positions in the data are ``rows``."""
    return {"classes": list(classes)} | claim.to_json(rows)


def encoded_labels(y: Any, count: int) -> tuple[list[Any], Ints]:
    """Return the sorted classes, as JSON values, and each row's place among them."""
    labels: Array = np.asarray(on_host(y))
    labels = labels.ravel() if labels.shape == (count, 1) else labels
    if labels.shape != (count,):
        raise InputError(f"X has {count} rows, but y has the shape {labels.shape}. Give one label for each row.")
    try:
        classes, codes = np.unique(labels, return_inverse=True)
        if any(name != name or name is None for name in classes):
            raise TypeError
    except TypeError:
        raise InputError(
            "Some labels are missing, or mix text with numbers. Drop those rows, or use y.astype(str)."
        ) from None
    names = [name.item() if isinstance(name, np.generic) else name for name in classes.tolist()]
    names = [int(name) if isinstance(name, float) and name.is_integer() else name for name in names]
    return [name if isinstance(name, str | int | float) else str(name) for name in names], codes.astype(np.int64)


def fingerprint(X: Matrix, classes: list[Any], codes: Ints) -> dict[str, Any]:
    """Return digests of labelled rows. They are the same for dense and sparse rows, on any machine."""
    digests = [hashlib.sha256() for _ in _HASHED_AS]
    for part in slices(X.shape[0], _ENTRIES_AT_ONCE // (1 if sp.issparse(X) else X.shape[1])):
        block = X[part]
        if sp.issparse(block):
            pieces = np.diff(block.indptr), block.indices, block.data
        else:
            is_filled = block != 0
            pieces = is_filled.sum(axis=1), np.nonzero(is_filled)[1], block[is_filled]
        for digest, piece, kind in zip(digests, pieces, _HASHED_AS, strict=True):
            digest.update(piece.astype(kind).tobytes())
    return {
        "rows": X.shape[0],
        "columns": X.shape[1],
        "values_sha256": hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest(),
        "labels_sha256": hashlib.sha256(json.dumps(classes).encode() + codes.astype("<i8").tobytes()).hexdigest(),
    }
