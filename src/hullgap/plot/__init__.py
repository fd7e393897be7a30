"""Pictures of the geometry. All but `sliders` draw on ``ax``, or on new axes, and return the axes."""

from hullgap.errors import MissingExtraError

try:
    import jinja2  # noqa: F401
    import matplotlib  # noqa: F401
except ImportError:
    raise MissingExtraError("Drawing", "plot") from None

from hullgap.plot.attributions import contributions
from hullgap.plot.boundaries import boundary
from hullgap.plot.charts import class_pairs, distance_by_degree, distance_by_nu, weights
from hullgap.plot.pages import sliders
from hullgap.plot.regression import predictions, tube
from hullgap.plot.scenes import direction, hulls
from hullgap.plot.searches import search
from hullgap.plot.shapes import bodies

__all__ = [
    "bodies",
    "boundary",
    "class_pairs",
    "contributions",
    "direction",
    "distance_by_degree",
    "distance_by_nu",
    "hulls",
    "predictions",
    "search",
    "sliders",
    "tube",
    "weights",
]
