"""Weighted norms from a distance to its proof, unit balls that are refused, planes, and tangents."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hullgap
from hullgap import HullClassifier, distance
from hullgap.geometry import Ball, Ellipsoid, Hull, Hyperplane, Norm
from tests.support import blobs

WEIGHTS = np.array([10.0, 0.1, 3.0])
ELLIPSOID = Norm.of(Ellipsoid([0] * 3, WEIGHTS))
X, Y = blobs(60, 3, 8.0)


class Lopsided:
    """Symmetric but for a spike, which a few directions would miss."""

    dimension = 2

    def support_point(self, w):
        return max([w / np.linalg.norm(w), np.array([1.00001, 0])], key=lambda point: point @ w)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        *[(lambda w=w: Norm(2, [1, w]), "must be positive.* weight 1 is") for w in (0, -1, 1e-200)],
        (lambda: Norm(2, [1, np.nan]), "NaN"),
        (lambda: Norm(Norm(2, [1]), [2]), "has weights already"),
        (lambda: distance(X, X + 9, norm=Norm(1, [1, 2])), "2 weights for 3 columns"),
        (lambda: hullgap.check(X, Y, norm=Norm(1, [1, 2])), "2 weights for 3 columns"),
        (lambda: HullClassifier(norm=Norm(1, [1])).fit(X, Y), "1 weights for 3 columns"),
        (lambda: distance(X, X + 9, norm=Norm(2, WEIGHTS), kernel="rbf"), "only the Euclidean norm"),
        (lambda: Norm.of([[1, 0], [0, 1], [-1, -1]]), "must be symmetric"),
        (lambda: Norm.of(Ball([0.01, 0], 1)), "must be symmetric"),
        (lambda: Norm.of(Lopsided())([1, 0]), "must be symmetric"),
        (lambda: Norm.of([[1, 3], [-1, -3]]), "needs an interior"),
        (lambda: Norm.of(Ellipsoid([0, 0], [1, 0])), "needs an interior"),
        (lambda: Norm.of(Ball([0, 0], 0)), "needs an interior"),
        (lambda: distance(X, X + 9, norm=Norm.of(Ellipsoid([0, 0], [1, 2]))), "2 dimensions and the points 3"),
        (lambda: hullgap.check(X, Y, norm=ELLIPSOID), "serves only distance"),
        (lambda: HullClassifier(norm=ELLIPSOID).fit(X, Y).certify(X, Y), "serves only distance"),
        (lambda: HullClassifier(norm=ELLIPSOID, kernel="rbf").fit(X, Y), "needs kernel='linear'"),
        (lambda: HullClassifier(norm=ELLIPSOID).fit(X[:, :2], Y), "3 dimensions and the points 2"),
        (lambda: distance(X, Hyperplane([1, 0, 0]), kernel="rbf"), "does not keep a solid body or a plane"),
        (lambda: distance(X, Hyperplane([1, 0])), "3 and 2 dimensions"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(hullgap.InputError, match=words):
        make()


def test_a_subclass_is_not_read_as_its_p():
    class Doubled(Norm):
        def __call__(self, x):
            return 2 * super().__call__(x)

    class Named(Norm):
        name = "taxi"

    with pytest.raises(hullgap.InputError, match=r"Doubled changes the methods.*Norm\.of"):
        distance([[1, 1]], [[0, 0]], norm=Doubled(1))
    assert distance([[1, 1]], [[0, 0]], norm=Named(1)).value == pytest.approx(2)


def test_the_norm_of_a_ball_or_of_a_thin_box():
    assert Norm.of(Ball([0, 0], 2, norm=Norm(3, [1, 4]))) == Norm(3, [0.5, 2])
    box = Norm.of(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * [1e-15, 1e15])
    assert_allclose(box([[2e-15, 1e15], [0, 3e15], [0, 0]]), [2, 3, 0])
    assert distance([[3, 4]], [[0, 0]], norm=Norm.of([[1, 0], [0, 1], [-1, 0], [0, -1]]).dual).value == pytest.approx(4)


def test_rows_give_the_norm_of_their_hull():
    corners = np.vstack([X[:7], -X[:7]])
    of_rows, of_hull = Norm.of(corners), Norm.of(Hull(corners))
    assert repr(of_rows) == repr(of_hull) == "Norm.of(Hull(...))"
    assert of_rows(X[7:12]).tolist() == of_hull(X[7:12]).tolist()


@pytest.mark.parametrize(("kind", "size"), [(Ball, 1), (Ellipsoid, [1, 1])])
def test_a_subclass_of_a_round_set_is_measured_by_its_own_support_points(kind, size):
    class Square(kind):
        def support_point(self, w):
            return np.sign(w)

    assert Norm.of(Square([0, 0], size))([3, 4]) == pytest.approx(4)


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("wide", [False, True])
def test_weights_act_as_scaled_columns(p, wide, tmp_path):
    rows, weights = X, WEIGHTS
    if wide:
        rows, weights = sp.hstack([sp.csr_array((60, 10**5)), X], format="csr"), np.r_[np.full(10**5, 7.0), WEIGHTS]
    norm, plain = Norm(p, weights), HullClassifier(norm=p).fit(X * WEIGHTS, Y)
    width = pytest.approx(2 * plain.margin_[0], rel=1e-4)
    assert distance(rows[Y == 0], rows[Y == 1], norm=norm).value == width

    report = hullgap.check(rows, Y, norm=norm, degree_time=0)
    proved = hullgap.verify(report.proof, rows, Y)
    assert [report.pairs[0].distance.value, proved.pairs[0].lower, proved.pairs[0].upper] == [width] * 3
    assert report.norm_weights == norm.weights and "multiplies the columns by: 10, 0.1, 3." in str(proved)
    assert ("Room for error" in str(report)) == (p == np.inf) and "weighted norm" in str(report)

    model = HullClassifier(norm=norm).fit(rows, Y)
    hullgap.save(model, tmp_path / "model")
    for each in (model, hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert each.norm == norm and 2 * each.boundary_distance(rows).min() == width
    assert hullgap.verify(model.certify(rows, Y), rows, Y).pairs[0].lower == width


def test_a_proof_is_held_to_its_weights():
    proof = hullgap.check(X, Y, norm=Norm(1, WEIGHTS)).proof
    for weights in (WEIGHTS * 2, WEIGHTS / 2, WEIGHTS * [1, 0, 1], -WEIGHTS, WEIGHTS[:2]):
        forged = copy.deepcopy(proof)
        forged["claims"][0]["distance"]["norm_weights"] = weights.tolist()
        assert not hullgap.verify(forged, X, Y)
    assert not hullgap.verify({**proof, "hullgap_proof": 1}, X, Y)


def test_a_light_weight_cannot_make_a_gap_negligible():
    rows, labels = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), [0, 0, 1, 1]
    proof = hullgap.check(rows, labels, norm=Norm(2, [1e-9, 1]), degree_time=0).proof
    claim = proof["claims"][0]
    del claim["plane"], claim["distance"]["direction"]
    claim["distance"]["lower"] = 0.0
    claim.update(verdict="overlapping", strength="tolerance", tolerance=1e-7)
    assert "is not small" in hullgap.verify(proof, rows, labels).reason


def test_units_on_the_command_line(cli):
    """The classes are 1 cm and 30 g apart, which are 10 and 15 times the errors."""
    pd.DataFrame({"cm": [1, 2, 3, 4], "g": [10, 20, 50, 70], "y": list("aabb")}).to_csv("rows.csv", index=False)
    given = "rows.csv", "--label", "y", "--norm", "inf", "--units"
    assert "off by less than 7.5 units" in cli("check", *given, "cm=0.1,G=2", "--proof", "proof").out
    assert "multiplies the columns by: 10, 0.5." in cli("verify", "proof", "rows.csv").out
    figures = cli("train", *given, "g=2,cm=0.1", "-o", "model", "--json").json
    assert (figures["norm"], figures["norm_weights"], figures["margin"]) == ("inf", [10, 0.5], [pytest.approx(7.5)])
    assert cli("predict", "model", "rows.csv", "--json").json["correct"] == 4
    assert cli("plot", *given, "cm=0.1,g=2", "-o", "gap.png").status == 0
    for rest, words in (
        ("cm=1", "has none for: g"),
        ("cm=1,g=0", "must be a positive number"),
        ("cm=1,kg=1", "names no column"),
        ("cm=1,g=1,cm=2", "twice"),
        ("cm=1,g=1 --scale standard", "sets the scale itself"),
    ):
        assert words in cli("check", *given, *rest.split()).err
    assert "Add that" in cli("train", "rows.csv", "--label", "y", "--units", "cm=1,g=1").err


def test_sets_that_meet_a_plane():
    plane, rows = Hyperplane([0, 2], 2), np.array([[0.0, 0], [4, 4], [9, 3]])
    crossing = distance(plane, rows)
    assert (crossing.value, crossing.direction) == (0, None)
    assert_allclose([*crossing.points, crossing.coefficients[1] @ rows], [[1, 1]] * 3)
    touching = distance(Ball([5, -2], 3), plane)
    assert touching.status == "hulls meet" and touching.direction.tolist() == [0, -1]
    assert_allclose(distance(plane, Hyperplane([1, 1], 5)).points, [[4, 1]] * 2)


@pytest.mark.parametrize("seed", range(12))
def test_hulls_have_a_common_tangent_exactly_if_they_touch(seed):
    random, width = np.random.default_rng(seed), 2 + seed % 4
    A, B = random.normal(size=(2, 40, width))
    A[:, 0], B[:, 0] = np.abs(A[:, 0]), -np.abs(B[:, 0])
    A[: 1 + seed % 3, 0] = 0
    B[0] = A[: 1 + seed % 3].mean(axis=0)
    turn, norm = random.normal(size=(width, width)) * np.exp(2 * random.normal(size=width)), Norm(1 + seed % 3)
    d = distance(A @ turn, B @ turn, norm=norm)
    assert d.value == 0 and norm.dual(d.direction) == pytest.approx(1)
    heights = [d.planes[0].signed_distance(rows @ turn) for rows in (A, B)]
    assert min(heights[0].min(), -heights[1].max()) > -1e-8 * heights[0].max()
    B[0] += 1e-3 * (A.mean(axis=0) - B[0])
    assert distance(A @ turn, B @ turn).planes is None


def test_reduced_hulls_that_touch_have_one_too():
    first, second = Hull([[0], [2], [9]], mu=0.5), Hull([[-5], [-1], [3]], mu=0.5)
    assert distance(first, second).planes[1].distance([1]) == pytest.approx(0)


def test_papers_touching_hulls_have_a_common_tangent():
    assert hullgap.distance([[0], [1]], [[1], [2]]).planes[0].distance([1]) == pytest.approx(0)


def test_papers_distance_from_a_point_to_a_plane():
    assert hullgap.distance([[2, -2]], Hyperplane([3, -4], 2)).value == pytest.approx(12 / 5)


def test_papers_weighted_norm():
    assert hullgap.distance([[1, 1]], [[0, 0]], norm=Norm(1, weights=[2, 3])).value == pytest.approx(5)
