"""A one-class model keeps its labels in float32, at a price in its gap that it reports."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hullgap import OneClassSVM
from hullgap.training import boundary_room
from tests.judging import judge_machine

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning")
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
WEIGHTS = {
    "plain": lambda random, count: np.ones(count),
    "whole": lambda random, count: 1000.0 * random.integers(0, 5, count),
    "shares": lambda random, count: np.full(count, 1 / count),
}


def onnx_labels(detector, X):
    onnxruntime = pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    rows = X.astype(np.float32)
    graph = skl2onnx.to_onnx(detector.to_sklearn(), rows[:1])
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[0].ravel()


@pytest.mark.parametrize("seed", range(4))
def test_the_labels_survive_onnx(seed):
    X = np.random.default_rng(seed).normal(size=(300, 5)).astype(np.float32)
    detector = OneClassSVM(nu=0.02).fit(X)
    assert_array_equal(onnx_labels(detector, X), detector.predict(X))
    assert_allclose(detector.to_sklearn().decision_function(X), detector.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(("count", "nu", "tol"), [(40, 0.02, 1e-3), (300, 0.1, 1e-9), (3000, 0.3, 1e-3)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_so_they_do_with_any_kernel_size_and_weights(kernel, count, nu, tol, weights):
    random = np.random.default_rng(count)
    X, weights = random.normal(size=(count, 6)) + 2, WEIGHTS[weights](random, count)
    detector = OneClassSVM(kernel=kernel, gamma=0.02, nu=nu, tol=tol).fit(X, sample_weight=weights)
    assert_array_equal(onnx_labels(detector, X)[weights > 0], detector.predict(X)[weights > 0])
    if kernel != "sigmoid":
        gap, rounding = judge_machine(detector, detector._model.space, X, None, weights)
        assert gap - rounding <= detector.duality_gap_[0] <= 10 * tol


def test_a_model_that_was_stored_without_the_room_gets_it_on_export():
    X = np.random.default_rng(0).normal(size=(300, 5))
    detector = OneClassSVM(nu=0.05).fit(X)
    scores = detector.decision_function(X)
    model = replace(detector._model, intercept=detector.intercept_ - scores[scores >= 0].min() + 1e-13)
    detector._fit_record = replace(detector._fit_record, model=model)
    assert_array_equal(onnx_labels(detector, X), np.where(scores >= 0, 1, -1))


@pytest.mark.parametrize(("options", "offset"), [({"gamma": 1e-8}, 0), ({"kernel": "linear"}, 1e6), ({}, 1e6)], ids=str)
def test_where_float32_is_too_coarse_the_room_swallows_no_outlier(options, offset, monkeypatch):
    X, new_rows = np.random.default_rng(0).normal(size=(2, 300, 3)) + offset
    detector = OneClassSVM(nu=0.2, **options).fit(X)
    monkeypatch.setattr(boundary_room, "fitted_room", lambda *_: 0.0)
    without_room = OneClassSVM(nu=0.2, **options).fit(X)
    for rows in (X, new_rows):
        assert (without_room.predict(rows) < 0).mean() > 0.1
        assert_array_equal(detector.to_sklearn().predict(rows), without_room.predict(rows))
