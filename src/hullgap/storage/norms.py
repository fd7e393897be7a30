"""A norm as JSON: its p and weights, or the numbers that describe its unit ball."""

import math
from typing import Any

from hullgap.arrays import dense
from hullgap.errors import InputError
from hullgap.geometry import Ball, Ellipsoid, Hull
from hullgap.geometry.norms import BodyNorm, Norm
from hullgap.geometry.supports import is_body


def norm_to_json(norm: Norm) -> dict[str, Any]:
    if isinstance(norm, BodyNorm):
        return {"norm": _body_to_json(norm._ball.given), "is_dual": norm._is_dual}
    p = Norm(norm).p
    return {"norm": {"number": "inf"} if math.isinf(p) else p, "weights": norm.weights}


def norm_from_json(fields: dict[str, Any]) -> Norm:
    if "is_dual" in fields:
        norm = Norm.of(_body_from_json(fields["norm"]))
        return norm.dual if fields["is_dual"] else norm
    p = fields["norm"]
    return Norm(float(p["number"]) if isinstance(p, dict) else p, fields["weights"])


def _body_to_json(body: Any) -> dict[str, Any]:
    if not is_body(body):
        body = Hull(body)
    if type(body) is Hull:  # a subclass may have any shape
        mu = None if body.mu is None or math.isinf(body.mu) else float(body.mu)
        return {"points": dense(body.points).tolist(), "mu": mu, "sample_weight": body.sample_weight.tolist()}
    if type(body) is Ellipsoid:
        return {"center": body.center.tolist(), "matrix": body.matrix.tolist()}
    if type(body) is Ball:
        return {"center": body.center.tolist(), "radius": body.radius, "of": norm_to_json(body.norm)}
    raise InputError(
        f"A file holds no code, so not a unit ball of the class {type(body).__name__}. "
        "Use a Hull, an Ellipsoid or a Ball, or pickle the model."
    )


def _body_from_json(fields: dict[str, Any]) -> Any:
    if "points" in fields:
        return Hull(**fields)
    if "matrix" in fields:
        return Ellipsoid(**fields)
    return Ball(fields["center"], fields["radius"], norm=norm_from_json(fields["of"]))
