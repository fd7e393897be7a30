"""Support vector machines as geometry: the gap between two convex hulls.

Only the names in ``__all__``, here and in `geometry`, `kernels`, `svm`, `plot` and `dask`, are public.
Each is imported when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hullgap.errors import HullgapError, HullsMeetError, InputError
    from hullgap.estimators.conversion import from_sklearn
    from hullgap.estimators.equivalents import equivalent_parameters
    from hullgap.estimators.explanation import explain
    from hullgap.estimators.feature_maps import FeatureMap, MercerMap, UnitBallScaler
    from hullgap.estimators.grid_search import GridSearchCV
    from hullgap.estimators.hull_classifier import HullClassifier
    from hullgap.estimators.landmark_svc import LandmarkSVC
    from hullgap.estimators.landmark_svr import LandmarkSVR
    from hullgap.estimators.linear_svc import LinearSVC
    from hullgap.estimators.linear_svr import LinearSVR
    from hullgap.estimators.one_class import OneClassSVM
    from hullgap.estimators.patching import patch_sklearn, unpatch_sklearn
    from hullgap.estimators.search import SVCCV
    from hullgap.estimators.svc import SVC, NuSVC
    from hullgap.estimators.svr import SVR, NuSVR
    from hullgap.files.documents import load, save
    from hullgap.files.encoder import TableEncoder
    from hullgap.results import Status, Strength, Verdict
    from hullgap.separability.covers import check_covered
    from hullgap.separability.critical import critical_nu
    from hullgap.separability.degree import least_degree
    from hullgap.separability.diameters import diameter_test, leave_one_out_bound
    from hullgap.separability.distance import distance
    from hullgap.separability.rank import gram_rank
    from hullgap.separability.truncation import truncated_distances
    from hullgap.workflows.questions import check, check_logistic, verify

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "FeatureMap",
    "GridSearchCV",
    "HullClassifier",
    "HullgapError",
    "HullsMeetError",
    "InputError",
    "LandmarkSVC",
    "LandmarkSVR",
    "LinearSVC",
    "LinearSVR",
    "MercerMap",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Status",
    "Strength",
    "TableEncoder",
    "UnitBallScaler",
    "Verdict",
    "check",
    "check_covered",
    "check_logistic",
    "critical_nu",
    "diameter_test",
    "distance",
    "equivalent_parameters",
    "explain",
    "from_sklearn",
    "gram_rank",
    "least_degree",
    "leave_one_out_bound",
    "load",
    "patch_sklearn",
    "save",
    "truncated_distances",
    "unpatch_sklearn",
    "verify",
]

_HOMES = {
    "errors": ("HullgapError", "HullsMeetError", "InputError"),
    "estimators.conversion": ("from_sklearn",),
    "estimators.equivalents": ("equivalent_parameters",),
    "estimators.explanation": ("explain",),
    "estimators.feature_maps": ("FeatureMap", "MercerMap", "UnitBallScaler"),
    "estimators.grid_search": ("GridSearchCV",),
    "estimators.hull_classifier": ("HullClassifier",),
    "estimators.landmark_svc": ("LandmarkSVC",),
    "estimators.landmark_svr": ("LandmarkSVR",),
    "estimators.linear_svc": ("LinearSVC",),
    "estimators.linear_svr": ("LinearSVR",),
    "estimators.one_class": ("OneClassSVM",),
    "estimators.patching": ("patch_sklearn", "unpatch_sklearn"),
    "estimators.search": ("SVCCV",),
    "estimators.svc": ("SVC", "NuSVC"),
    "estimators.svr": ("SVR", "NuSVR"),
    "files.documents": ("load", "save"),
    "files.encoder": ("TableEncoder",),
    "results": ("Status", "Strength", "Verdict"),
    "separability.covers": ("check_covered",),
    "separability.critical": ("critical_nu",),
    "separability.degree": ("least_degree",),
    "separability.truncation": ("truncated_distances",),
    "separability.diameters": ("diameter_test", "leave_one_out_bound"),
    "separability.distance": ("distance",),
    "separability.rank": ("gram_rank",),
    "workflows.questions": ("check", "check_logistic", "verify"),
}
_PACKAGES = ("dask", "geometry", "kernels", "plot", "svm")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"hullgap.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"hullgap.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'hullgap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "geometry", "kernels", "svm"]
