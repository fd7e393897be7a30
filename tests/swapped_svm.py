"""A pytest plug-in that puts our classes in place of those of ``sklearn.svm``."""

import hullgap

hullgap.patch_sklearn()
