"""A pytest plug-in that puts our classes in place of those of ``sklearn.svm``."""

import sklearn.svm

import hullgap

for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"):
    setattr(sklearn.svm, name, getattr(hullgap, name))
