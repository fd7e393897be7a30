"""``hullgap explain``"""

from typing import Annotated

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json


def explain(
    model: shared.Model,
    top: Annotated[int, Option(metavar="N", min=1, help="Terms to show for each pair of classes.")] = 10,
    max_degree: Annotated[int | None, Option(metavar="N", min=1, help="Where to cut an infinite series.")] = None,
    json: shared.Json = False,
) -> None:
    """Show a linear, polynomial or Gaussian model as ranked, named monomial weights."""
    from hullgap.estimators import explanation
    from hullgap.files.documents import load_model
    from hullgap.proofs.statement import SCALES
    from hullgap.views.fields import explanation_json

    loaded = load_model(model)
    result = explanation.explain(loaded, max_degree=max_degree)
    scale = getattr(getattr(loaded, "scaling", None), "kind", "none")
    if scale != "none":
        note(f"The numeric columns are {SCALES[scale]}, as in training.")
    if json:
        show_json(explanation_json(result, top) | {"scale": scale})
    else:
        print(explanation.explanation_text(result, top))
