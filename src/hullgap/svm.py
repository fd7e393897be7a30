"""The names of ``sklearn.svm``, so that ``from hullgap import svm`` can stand for ``from sklearn import svm``."""

from sklearn.svm import l1_min_c  # which holds here too, since the objective is the same

from hullgap.estimators.linear import LinearSVC, LinearSVR
from hullgap.estimators.one_class import OneClassSVM
from hullgap.estimators.svc import SVC, NuSVC
from hullgap.estimators.svr import SVR, NuSVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]
