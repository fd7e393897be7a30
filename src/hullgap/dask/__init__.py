"""Estimators on a Dask cluster: the rows stay on the workers, and the optimum is the same."""

from hullgap.errors import MissingExtraError

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
except ImportError:
    raise MissingExtraError("hullgap.dask", "dask") from None

from hullgap.dask.estimators import SVC, SVR, LandmarkSVC, LandmarkSVR, LinearSVC, LinearSVR, NuSVC

__all__ = ["SVC", "SVR", "LandmarkSVC", "LandmarkSVR", "LinearSVC", "LinearSVR", "NuSVC"]
