"""Running graphs, and tables to run them on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_regressor

import hullgap

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

DTYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(string)": object,
    "tensor(int64)": np.int64,
}


def run(graph, X):
    """The outputs by name, for a matrix or for a frame's columns."""
    session = onnxruntime.InferenceSession(graph.SerializeToString() if hasattr(graph, "graph") else str(graph))
    feeds = {}
    for each in session.get_inputs():
        cells = np.asarray(X) if each.name == "X" else X[[each.name]].to_numpy()
        feeds[each.name] = cells.astype(DTYPES.get(each.type, bool))
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, feeds), strict=True))


def assert_same(model, path, X):
    """The file gives the model's labels, and its scores within 1e-4 of the margin."""
    onnx.checker.check_model(str(path), full_check=True)
    found = run(path, X)
    if is_regressor(model):
        expected = model.predict(X)
        assert_allclose(found.pop("prediction"), expected, rtol=0, atol=1e-4 * np.ptp(expected) + 1e-6)
    else:
        assert_array_equal(found.pop("label"), model.predict(X))
        assert_allclose(found.pop("scores"), model.decision_function(X), rtol=1e-4, atol=1e-4)
    if hasattr(model, "predict_proba"):
        assert_allclose(found.pop("probabilities"), model.predict_proba(X), rtol=0, atol=1e-5)
    assert not found


def assert_saves_the_same(model, X, tmp_path, format="onnx"):
    hullgap.save(model, tmp_path / "model.onnx", format=format)
    assert_same(model, tmp_path / "model.onnx", X)


def people(count, seed):
    """A table with gaps and with untidy text, and a score for each row."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age (years)": random.uniform(18, 80, count).round(1),
            "visits": random.poisson(3, count),
            "town": random.choice(["New York", "São Paulo", "a+b (c)", "new  york ", "SÃO PAULO", None], count),
            "blood": random.choice(["Aa", "AA", "aa"], count),
            "smokes": random.random(count) < 0.4,
        }
    )
    score = table["age (years)"] / 20 + 2 * (table.blood == "Aa") + table.smokes + table.town.isna()
    table.loc[::9, "age (years)"] = np.nan
    return table, (score + random.normal(size=count) / 2).to_numpy()
