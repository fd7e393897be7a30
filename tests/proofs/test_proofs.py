"""A proof whose claim has been made false must fail."""

import json
import os

import numpy as np
import pytest

import hullgap
from hullgap import SVC, NuSVC, check, kernels, verify
from hullgap.proofs.proof import encoded_labels, fingerprint
from tests.support import blobs, python

APART, MIXED = blobs(40, 2, 7.0), blobs(40, 2, 1.0)
TOUCHING = np.array([[0.0, 0], [0, 2], [1, 1], [0, 1], [0, 3], [-1, 1]]), np.array([1, 1, 1, 0, 0, 0])
PROOFS = {
    "separable": (APART, lambda X, y: check(X, y).proof),
    "kernel": (MIXED, lambda X, y: check(X, y, kernel=kernels.Gaussian(4), degree_time=0).proof),
    "overlapping": (MIXED, lambda X, y: check(X, y, degree_time=30).proof),
    "touching": (TOUCHING, lambda X, y: check(X, y).proof),
    "C": (MIXED, lambda X, y: SVC().fit(X, y).certify(X, y)),
    "linear": (MIXED, lambda X, y: SVC(kernel="linear").fit(X, y).certify(X, y)),
    "nu": (MIXED, lambda X, y: NuSVC(nu=0.8).fit(X, y).certify(X, y)),
}


def proof_of(name):
    data, make = PROOFS[name]
    proof = json.loads(json.dumps(make(*data)))
    assert verify(proof, *data)
    return proof, data


def plus_one(text):
    return str(int(text) + 1)


@pytest.mark.parametrize(
    ("name", "path", "change"),
    [
        ("separable", "distance.lower", lambda x: x * 1.001),
        ("separable", "distance.upper", lambda x: x * 0.999),
        ("separable", "distance.direction.1", lambda x: x + 0.3),
        ("separable", "distance.coefficients.0", lambda x: x * 0.9),
        ("separable", "plane.weights.2", lambda x: x + 10),
        ("separable", "verdict", lambda _: "overlapping"),
        ("separable", "strength", lambda _: "exact"),
        ("separable", "classes", lambda x: x[::-1]),
        ("kernel", "distance.lower", lambda x: x * 1.1),
        ("overlapping", "point.numerators.0", plus_one),
        ("overlapping", "point.denominator", plus_one),
        ("overlapping", "point.rows.0", lambda x: (x + 2) % 40),
        ("overlapping", "balance.numerators.0", plus_one),
        ("overlapping", "verdict", lambda _: "separable"),
        ("overlapping", "verdict", lambda _: "touching"),
        ("overlapping", "least_degree.above", lambda x: x + 1),
        ("overlapping", "least_degree.degree", lambda x: x - 1),
        ("touching", "separated_rows", lambda x: [0, *x]),
        ("touching", "plane.integers.2", plus_one),
        ("touching", "verdict", lambda _: "separable"),
        ("touching", "verdict", lambda _: "overlapping"),
        ("C", "objective.lower", lambda x: x * 1.01),
        ("C", "objective.upper", lambda x: x * 0.99),
        ("C", "objective.multipliers.0", lambda x: x + 1),
        ("C", "objective.intercept", lambda x: x + 0.5),
        ("C", "gap", lambda x: x / 2),
        ("linear", "objective.w.0", lambda x: x * 2),
        ("linear", "objective.C", lambda x: x * 2),
        ("nu", "mu", lambda x: x * 1.2),
        ("nu", "distance.lower", lambda x: x * 1.02),
    ],
)
def test_an_altered_claim_fails(name, path, change):
    proof, data = proof_of(name)
    *way, last = (int(key) if key.isdigit() else key for key in path.split("."))
    place = proof["claims"][0]
    for key in way:
        place = place[key]
    place[last] = change(place[last])
    result = verify(proof, *data)
    assert not result and result.reason


@pytest.mark.parametrize("name", PROOFS)
def test_other_data_fails_even_with_a_forged_fingerprint(name):
    proof, (X, y) = proof_of(name)
    claim = proof["claims"][0]
    row = (claim.get("point") or claim.get("distance") or claim["objective"])["rows"][0]
    moved, relabelled = X.copy(), y.copy()
    moved[row], relabelled[row] = X[y != y[row]][-1] * 1.01, 1 - y[row]
    for rows, labels, words in ((moved, y, "a value differs"), (X, relabelled, "a label differs")):
        assert words in verify(proof, rows, labels).reason
        assert not verify(proof | {"data": fingerprint(rows, *encoded_labels(labels, len(y)))}, rows, labels)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear", C=np.inf), NuSVC(kernel="poly", class_weight={0: 2})], ids=str
)
def test_a_certificate_confirms_the_duality_gap(model):
    (X, y), weights = blobs(90, 3, 8.0, 3), np.arange(90) % 4
    proof = model.fit(X, y, weights).certify(X, y, weights)
    assert verify(proof, X, y) and max(claim["gap"] for claim in proof["claims"]) < 10 * model.tol
    with pytest.raises(hullgap.InputError, match="not the model's training data"):
        model.certify(X + 1, y, weights)


def test_a_newer_format_asks_for_an_upgrade():
    proof, data = proof_of("separable")
    assert "upgrade" in verify(proof | {"hullgap_proof": 6}, *data).reason


@pytest.mark.slow
def test_proof_holds_where_long_double_is_float64(tmp_path):
    """As on Windows and Apple silicon."""
    from sklearn.datasets import load_breast_cancer

    hullgap.save(hullgap.check(*load_breast_cancer(return_X_y=True)).proof, tmp_path / "proof.json")
    python(f"""
import numpy as np, pandas, scipy.optimize, scipy.stats, sklearn.datasets, sklearn.svm
np.longdouble = np.float64
import hullgap
proof = hullgap.load({os.fspath(tmp_path / "proof.json")!r})
assert hullgap.verify(proof, *sklearn.datasets.load_breast_cancer(return_X_y=True))
""")
