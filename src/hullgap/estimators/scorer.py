"""What pickles of format 0 call to rebuild a model. They name this module, so it must stay."""

from typing import Any

from hullgap.models.pairs import pairwise_model


def Scorer(*parts: Any) -> dict[str, Any]:
    """Return the fields of the model that has these parts, which are the arguments of `pairwise_model`."""
    return pairwise_model(*parts).as_fields()
