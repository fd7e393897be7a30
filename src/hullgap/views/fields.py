"""Results as JSON, with the Python names as keys."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from hullgap.kernels.naming import kernel_to_json
from hullgap.proofs.logistic_claim import coefficient_text

if TYPE_CHECKING:
    from hullgap.estimators.explanation import Explanation
    from hullgap.proofs.statement import Verification
    from hullgap.separability.logistic_report import LogisticReport
    from hullgap.separability.report import Report
    from hullgap.separability.wording import Source


def as_json(fields: Any) -> str:
    """Strict JSON: NaN becomes null, and infinity the text ``inf``."""

    def simple(value: Any) -> Any:
        value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        if isinstance(value, dict):
            return {key: simple(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [simple(entry) for entry in value]
        return (
            (None if math.isnan(value) else str(value))
            if isinstance(value, float) and not math.isfinite(value)
            else value
        )

    return json.dumps(simple(fields), allow_nan=False)


def report_json(report: Report, source: Source) -> dict[str, Any]:
    pairs = []
    for pair in report.pairs:
        distance, degree, removal, plane = pair.distance, pair.least_degree, pair.removal, pair.plane
        fields = {
            "classes": pair.classes,
            "verdict": pair.verdict,
            "strength": pair.strength,
            "distance": distance and {key: getattr(distance, key) for key in ("value", "lower", "upper", "status")},
            "critical_nu": pair.critical_nu,
            "least_degree": degree
            and {key: getattr(degree, key) for key in ("value", "above", "monomials", "rows", "strength", "reason")},
            "conflicts": [source.rows(group) for group in pair.conflicts],
            "suspects": pair.suspects and source.rows(pair.suspects),
            "columns": pair.columns,
            "plane": plane and {"normal": plane.normal, "offset": plane.offset},
            "proof_rows": source.rows(pair.proof_rows),
            "separated_rows": source.rows(pair.separated_rows),
            "removal": removal and {"rows": source.rows(removal.rows), "lower_bound": removal.lower_bound},
            "notes": pair.notes,
            "suspect_scores": pair.suspect_scores,
            "sufficient_columns": pair.sufficient_columns,
            "reasons": pair.reasons,
        }
        pairs.append(fields)
    settings = {"norm": report.norm, "kernel": kernel_to_json(report.kernel), "scale": source.scale or report.scale}
    settings["norm_weights"] = report.norm_weights
    overall = {name: getattr(report, name) for name in ("suspect_scores", "likelier_labels", "notes")}
    overall["suspects"] = report.suspects and source.rows(report.suspects)
    overall |= {"left_out": report.left_out, "reading": source.reading}
    return {"verdict": report.verdict, "shape": report.shape, **settings, "pairs": pairs, **overall}


def logistic_json(report: LogisticReport, source: Source) -> dict[str, Any]:
    """A coefficient that may have either sign is null."""
    fields = {name: value for name, value in vars(report).items() if name != "proof"}
    infinite = {coefficient_text(name): limit for name, limit in report.infinite.items()}
    return fields | {
        "infinite": infinite,
        "separated_rows": source.rows(report.separated_rows),
        "reading": source.reading,
    }


def verification_json(result: Verification) -> dict[str, Any]:
    """Return every field of the result, with the kernel by name and parameters."""
    return asdict(result) | {"kernel": result.kernel and kernel_to_json(result.kernel)}


def explanation_json(explanation: Explanation, top: int) -> dict[str, Any]:
    pairs: list[dict[str, Any]] = [
        {
            "classes": classes,
            "intercept": explanation.intercept[pair],
            "left_out": explanation.left_out[pair],
            "terms": [term._asdict() for term in explanation.terms(pair, top=top)],
        }
        for pair, classes in enumerate(explanation.classes)
    ]
    if explanation.original_weights is not None and explanation.original_intercept is not None:
        for pair, own in enumerate(pairs):
            own["original_intercept"] = explanation.original_intercept[pair]
            for term, place in zip(own["terms"], explanation._order(pair, top), strict=True):
                term["original_weight"] = explanation.original_weights[pair, place]
    fields = {"kernel": kernel_to_json(explanation.kernel), "degree": explanation.degree, "exact": explanation.exact}
    return fields | {"center": explanation.center, "pairs": pairs}
