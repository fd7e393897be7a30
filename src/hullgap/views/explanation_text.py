"""An explanation as text and as JSON."""

from typing import Any

from hullgap.estimators.explanation import Explanation
from hullgap.kernels import Gaussian
from hullgap.kernels.naming import kernel_to_json
from hullgap.views.text import plain

_PAIRS_SHOWN = 45


def explanation_text(explanation: Explanation, top: int = 10) -> str:
    extent = "exact" if explanation.exact else f"cut after degree {explanation.degree}"
    lines = [f"{explanation.kernel!r}: {explanation.weights.shape[1]:,} monomials, {extent}"]
    if isinstance(explanation.kernel, Gaussian):
        lines.append("The monomials are of x - center, and their sum is multiplied by exp(-gamma |x - center|^2).")
    for pair, (positive, negative) in enumerate(explanation.classes[:_PAIRS_SHOWN]):
        lines += ["", f"{plain(positive)} (+) against {plain(negative)} (-)", f"{'weight':>12}{'importance':>12}  term"]
        lines += [f"{term.weight:>+12.4g}{term.importance:>12.3g}  {plain(term.name)}" for term in explanation.terms(pair, top=top)]
        lines.append(f"{explanation.intercept[pair]:>+12.4g}{'':>12}  (intercept)")
        if (hidden := int((explanation.weights[pair] != 0).sum()) - top) > 0:
            lines.append(f"{hidden:,} less important terms are not shown.")
        if not explanation.exact:
            lines.append(f"Higher degrees hold {explanation.left_out[pair]:.1%} of the weight vector's length.")
    if len(explanation.classes) > _PAIRS_SHOWN:
        lines += ["", f"{len(explanation.classes) - _PAIRS_SHOWN:,} more pairs are not shown."]
    return "\n".join(lines)


def explanation_json(explanation: Explanation, top: int) -> dict[str, Any]:
    pairs = [
        {
            "classes": classes,
            "intercept": explanation.intercept[pair],
            "left_out": explanation.left_out[pair],
            "terms": [term._asdict() for term in explanation.terms(pair, top=top)],
        }
        for pair, classes in enumerate(explanation.classes)
    ]
    fields = {"kernel": kernel_to_json(explanation.kernel), "degree": explanation.degree, "exact": explanation.exact}
    return fields | {"center": explanation.center, "pairs": pairs}
