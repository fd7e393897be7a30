"""Writes the pickles that every later release must open, with the results that each must give.

Run it with the release whose pickles are to be kept: ``python tests/formats/write_pickles.py pickles-N.zip``.
It uses only public names. A subset of the pickles can be named after the archive.
"""

import copy
import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, SVCCV, HullClassifier, NuSVC, kernels
from hullgap.geometry import Norm

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE / "table.csv")
FRAME = TABLE[["length", "width"]].dropna()
X = FRAME.to_numpy()
Y = TABLE.dropna(subset=["length"]).kind.to_numpy(object)
IS_ASH = (Y == "ash").astype(np.int64)
IN_BALL = X / 20
METHODS = ("decision_function", "predict", "predict_proba", "transform")


def rows_for(name):
    """Return the rows that the pickle of this name takes."""
    special = {"precomputed": X @ X.T, "sparse": sp.csr_array(X), "frame": FRAME, "table": TABLE, "ball": IN_BALL}
    return next((rows for word, rows in special.items() if word in name), X)


def results_of(name, kept):
    """Return all that a kept object computes, as plain values."""
    rows = rows_for(name)
    results = {method: getattr(kept, method)(rows) for method in METHODS if hasattr(kept, method)}
    if name == "HullClassifier":
        results["boundary_distance"] = kept.boundary_distance(rows)
    if name == "detector":
        results |= {"p_values": kept.p_values(rows), "training_p_values_": kept.training_p_values_}
    if name == "ranked":
        results["importances"] = [term.importance for term in hullgap.explain(kept).terms()]
    if callable(kept):
        results["call"] = kept(rows[:4])
    for attribute in ("support_", "n_support_", "intercept_", "classes_", "duality_gap_", "powers_", "verdict"):
        if hasattr(kept, attribute):
            results[attribute] = getattr(kept, attribute)
    if hasattr(kept, "get_feature_names_out") and not hasattr(kept, "steps"):
        results["names"] = kept.get_feature_names_out()
    if name in ("report", "explanation"):
        results["text"] = repr(kept)
    if name in ("proof", "certificate"):
        results["verified"] = bool(hullgap.verify(kept, X, Y))
    return {key: np.asarray(value).tolist() for key, value in results.items()}


def classifiers():
    for kind, soft in ((SVC, {}), (NuSVC, {"nu": 0.9})):
        variants = {
            "dense": (kind(), IS_ASH),
            "classes": (kind(decision_function_shape="ovo", class_weight={"ash": 2}), Y),
            "frame": (kind(), Y),
            "sparse": (kind(), Y),
            "precomputed": (kind(kernel="precomputed", **soft), Y),
            "function": (kind(kernel=laplacian_kernel), Y),
            "linear": (kind(kernel="linear", **soft), Y),
            "linear-sparse": (kind(kernel="linear"), IS_ASH),
            "probabilities": (kind(probability=True, random_state=0), Y),
            "kernel-object": (kind(kernel=kernels.Laplacian(0.5)), Y),
        }
        for variant, (model, labels) in variants.items():
            yield f"{kind.__name__}-{variant}", model.fit(rows_for(variant), labels)
    yield "SVC-unfitted-parameters", SVC(C=3.0, kernel=kernels.Gaussian(2.0))
    yield "SVC-in-features", SVC(kernel="poly", degree=2, coef0=1, C=1e9).fit(X, np.arange(len(X)) % 2)
    yield "HullClassifier", HullClassifier(norm=1).fit(X, Y)
    yield "HullClassifier-in-features", HullClassifier(kernel="poly", degree=2).fit(X, Y)
    yield "HullClassifier-weighted", HullClassifier(norm=Norm(1, weights=[2, 3])).fit(X, Y)
    yield "NuSVC-may-widen", NuSVC(if_hulls_meet="widen").fit(X, Y)
    yield "SVC-exponential", SVC(kernel=kernels.Exponential(0.05)).fit(X, Y)
    yield "GridSearchCV", hullgap.GridSearchCV(SVC(), {"C": [1, 10]}, cv=2).fit(X, Y)
    yield "SVCCV", SVCCV(Cs=[1, 10], gammas=[0.1, 1], cv=2).fit(X, Y)
    yield "Pipeline", make_pipeline(StandardScaler(), hullgap.UnitBallScaler(), SVC(kernel=kernels.Vovk())).fit(X, Y)
    used = SVC().fit(X, Y)
    used.predict(X)
    yield "SVC-after-predict", used


def machines():
    for kind in (hullgap.SVR, hullgap.NuSVR, hullgap.OneClassSVM):
        yield kind.__name__, kind().fit(X, X[:, 0])
        yield f"{kind.__name__}-linear-sparse", kind(kernel="linear").fit(rows_for("sparse"), X[:, 0])
    yield "LinearSVC", hullgap.LinearSVC(intercept_scaling=100, warm_start=True).fit(X, Y)
    yield "LinearSVR", hullgap.LinearSVR().fit(X, X[:, 0])
    yield "LandmarkSVC", hullgap.LandmarkSVC(gamma=0.05, n_landmarks=8, probability=True).fit(X, Y)
    yield "LandmarkSVR", hullgap.LandmarkSVR(gamma=0.05, n_landmarks=8).fit(X, X[:, 0])
    yield "detector", hullgap.OneClassSVM(nu=0.3, gamma=0.05).fit(X)
    yield "landmarks-exact", hullgap.LandmarkSVC(gamma=0.05, probability=True).fit(X, Y)
    yield "ranked", copy.deepcopy(hullgap.SVR(kernel="poly", degree=2, epsilon=0.5).fit(X, X[:, 0]))
    yield "loaded-table-regression", hullgap.load(HERE / "regress-2.model")


def transformers():
    yield "FeatureMap", hullgap.FeatureMap(kernels.Polynomial(2)).fit(X)
    used = hullgap.FeatureMap("rbf", 3).fit(X)
    used.transform(X)
    yield "FeatureMap-after-transform", used
    yield "MercerMap", hullgap.MercerMap(kernels.Polynomial(2)).fit(X)
    yield "UnitBallScaler", hullgap.UnitBallScaler().fit(X)


def from_files():
    yield "loaded-table", hullgap.load(HERE / "table-1.model")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        model = SVC(probability=True, random_state=0).fit(X, np.unique(Y, return_inverse=True)[1])
        hullgap.save(model, path, format="libsvm")
        path.write_text(path.read_text().replace("label 0 1 2", "label 2 0 1"))
        yield "loaded-libsvm", hullgap.load(path)


def from_cluster():
    import dask.array as da
    from distributed import Client

    with Client(processes=False, protocol="inproc", n_workers=1, threads_per_worker=1, dashboard_address=None):
        for kind in (hullgap.dask.SVC, hullgap.dask.NuSVC):
            yield f"dask-{kind.__name__}", kind().fit(da.from_array(X, (12, 2)), da.from_array(IS_ASH, 12))


def others():
    arguments = {"Series": ([1, 2, 3],)}
    for name in kernels.__all__:
        if name not in ("Kernel", "DotProduct"):
            yield f"kernel-in-ball-{name}", getattr(kernels, name)(*arguments.get(name, ()))
    model = SVC(kernel="poly", degree=2).fit(X, Y)
    yield "as_function", model.as_function(1)
    yield "explanation", hullgap.explain(model)
    yield "certificate", model.certify(X, Y)
    report = hullgap.check(X, Y, removal=True)
    yield "report", report
    yield "proof", report.proof


def write(path, wanted):
    results = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in (classifiers, machines, transformers, from_files, others, from_cluster):
            for name, kept in source():
                if not wanted or name in wanted:
                    archive.writestr(f"{name}.pickle", pickle.dumps(kept))
                    results[name] = {} if "unfitted" in name else results_of(name, kept)
        archive.writestr("results.json", json.dumps(results))


if __name__ == "__main__":
    write(sys.argv[1], sys.argv[2:])
