"""The pictures show the true geometry, and the page works in a real browser."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import hullgap
from hullgap import plot
from hullgap.geometry import Ball, Ellipsoid, Norm
from hullgap.plot.images import pair_drawing
from hullgap.separability.design import Design
from tests.judging import ADVICE
from tests.support import blobs, wave

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_hulls_show_the_nearest_points_and_a_ball_that_touches_them(norm, ax):
    X, y = blobs(shift=7.0)
    assert plot.hulls(X, y, norm=norm, ax=ax) is ax
    width = hullgap.distance(X[y == 0], X[y == 1], norm=norm).value
    first, second = next(line for line in ax.lines if line.get_label() == "nearest points").get_xydata()
    ball = next(patch for patch in ax.patches if str(patch.get_label()).startswith("ball")).get_xy()
    assert np.linalg.norm(first - second, norm) == pytest.approx(width, rel=1e-3)
    assert_allclose(np.linalg.norm(ball - (first + second) / 2, norm, axis=1), width / 2, rtol=1e-3)


def test_the_gap_along_the_direction_is_true_to_scale(ax):
    X, y = blobs(80, 6, 8.0)
    left, right = (points.get_offsets()[:, 0] for points in plot.direction(X, y, ax=ax).collections[:2])
    assert right.min() - left.max() == pytest.approx(hullgap.distance(X[y == 0], X[y == 1]).value, rel=1e-3)


@pytest.mark.parametrize("model", [hullgap.SVR(epsilon=0.25), hullgap.NuSVR(nu=0.3), hullgap.LinearSVR(epsilon=0.5)])
def test_the_tube_holds_the_rows_that_cost_nothing(model, ax):
    X, y = wave()
    band, inside, outside = plot.tube(model.fit(X, y), X, y, ax=ax).collections
    inside, outside = (np.asarray(rows.get_offsets()) for rows in (inside, outside))
    misses = [np.abs(rows[:, 1] - model.predict(rows[:, :1])) for rows in (inside, outside)]
    corners = band.get_paths()[0].vertices
    half_width = np.abs(corners[:, 1] - model.predict(corners[:, :1])).mean()
    assert misses[0].max() == pytest.approx(half_width, rel=0.02) and misses[1].min() > half_width
    assert len(inside) + len(outside) == len(y)


def test_predictions_lie_against_the_actual_targets(ax):
    assert plot.predictions([1, 2, 3], [1, 4, 3], ax=ax).collections[0].get_offsets().tolist() == [
        [1, 1],
        [2, 4],
        [3, 3],
    ]
    with pytest.raises(hullgap.InputError, match="one for each"):
        plot.predictions([1, 2], [1], ax=ax)


def test_a_one_class_boundary_sets_the_outliers_apart(ax):
    X = blobs()[0]
    model = hullgap.OneClassSVM(nu=0.3).fit(X)
    assert_allclose(drawn(plot.boundary(model, X, ax=ax), "outlier").get_offsets(), X[model.predict(X) < 0])


def test_distances_grow_with_nu_and_with_the_degree():
    for draw in (plot.distance_by_nu, plot.distance_by_degree):
        heights = draw(*blobs(24, shift=1.5)).lines[0].get_ydata()
        assert heights[0] == 0 < heights[-1] and np.diff(heights).min() >= -1e-9
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("", "pairs"),
        ("--classes setosa,virginica", "direction"),
        ("--classes versicolor,virginica --columns 4,5 --norm 1", "hulls"),
        ("--columns 4,5", "boundary"),
        ("--classes versicolor,virginica --kind nu", "nu"),
        ("--classes versicolor,virginica --kind degree --drop site", "degree"),
    ],
)
def test_the_command_draws_what_suits_the_data(options, kind, cli, iris_csv):
    assert cli("plot", iris_csv, "--label", "species", *options.split(), "-o", "out.png", "--json").json["kind"] == kind
    assert plt.imread("out.png")[..., :3].std() > 0.03


def test_the_command_draws_a_models_weights(cli, iris_csv):
    cli("train", iris_csv, "--label", "species", "--kernel", "linear", "-o", "model")
    assert cli("plot", "model", "-o", "out.svg").status == 0 and "petal length" in Path("out.svg").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_in_a_browser(cli, iris_table, tmp_path):
    markup = "<b id=planted>$x^$</b>"
    iris_table.rename(columns={"sepal width": markup}).replace("virginica", markup).to_csv("rows.csv", index=False)
    assert cli("check", "rows.csv", "--label", "species", "--drop", "site", "--html", "page.html").status == 0
    assert not re.search(r"<script|<link|url\(|(src|href)=\"(?!data:|#)", Path("page.html").read_text("utf-8"))
    options = ["--headless", "--disable-gpu", "--disable-background-networking", f"--user-data-dir={tmp_path}/profile"]
    options += [
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1000,3000",
        "--screenshot=page.png",
        "--dump-dom",
    ]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []  # Chromium does not start as root otherwise
    page = subprocess.run([BROWSER, *options, (tmp_path / "page.html").as_uri()], capture_output=True, text=True).stdout
    assert "&lt;b id=planted&gt;" in page and '<b id="planted"' not in page and "<td>135</td>" in page
    assert "Likelier labels" in page
    is_marker_blue = np.abs(plt.imread("page.png")[..., :3] - [0.25, 0.585, 0.773]).max(axis=2) < 0.03
    assert is_marker_blue.sum() > 300  # the pictures were drawn


def drawn(ax, name):
    return next(each for each in [*ax.lines, *ax.collections] if each.get_label().startswith(name))


def test_bodies_with_their_slab_or_their_tangent(ax):
    plot.bodies(Ellipsoid([81, 12], [85, 17]), Ellipsoid([0, 0], [10, 5]), ax=ax)
    assert_allclose(drawn(ax, "common tangent").get_xydata() @ [3, 8], 50, atol=0.05)
    other = plot.bodies(Ball([5, 0], 1), Ball([0, 0], 1), norm=Norm(1, [2, 1]), ax=Figure().subplots())
    assert_allclose(drawn(other, "nearest").get_xydata(), [[4, 0], [1, 0]], atol=1e-3)
    overlapping = plot.bodies(Ball([1, 0], 1), Ball([0, 0], 1), ax=Figure().subplots())
    titles = [each.get_title() for each in (ax, other, overlapping)]
    assert titles == ["The sets touch", "The sets are 6 apart", "The sets overlap"]


@pytest.mark.parametrize("draw", [plot.hulls, plot.direction])
@pytest.mark.parametrize(
    ("shift", "opening"), [(2, "Reduced hulls"), (1, "The classes touch"), (0.5, "The classes overlap")]
)
def test_a_title_first_says_whether_the_classes_meet(draw, shift, opening, ax):
    square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    X = np.vstack([square, square + np.array([shift, 0.2])])
    assert draw(X, np.arange(8) // 4, nu=0.9 if shift == 2 else None, ax=ax).get_title().startswith(opening)


def test_the_feature_space_is_true_to_scale():
    X, y = blobs()
    y = np.hypot(*(X - X.mean(axis=0)).T) > 1.5
    kernel = hullgap.kernels.Polynomial(2)
    ax = plot.direction(X, y, kernel=kernel)
    assert ax.figure.axes[0].get_title() == "Input space"
    plt.close(ax.figure)
    features = hullgap.FeatureMap(kernel).fit_transform(X)
    explicit = plot.direction(features, y, ax=Figure().subplots())
    for name in ("False", "True"):
        assert_allclose(*(np.abs(drawn(each, name).get_offsets().data) for each in (ax, explicit)), atol=0.02)


def test_a_boundary_names_its_model_and_rings_its_support_vectors(cli, ax):
    X, y = blobs()
    table = pd.DataFrame(X * 50 + 7, columns=["a", "b"]).assign(y=y)
    table.to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "--label", "y", "-C", 3, "--gamma", 0.25, "-o", "model")
    model = hullgap.load("model")
    plot.boundary(model, table[["a", "b"]], y, ax=ax)
    assert ax.get_title().endswith("SVC, Gaussian(gamma=0.25), C = 3")
    assert_allclose(drawn(ax, "support").get_offsets(), table.iloc[np.sort(model.support_), :2])
    assert cli("plot", "model", "rows.csv", "-o", "saved.png", "--json").json["kind"] == "boundary"
    assert "-C does not go with a saved model" in cli("plot", "model", "rows.csv", "-o", "saved.png", "-C", 1).err
    cli("train", "rows.csv", "--label", "b", "-o", "regression")
    assert cli("plot", "regression", "rows.csv", "-o", "saved.png", "--json").json["kind"] == "predictions"
    assert cli("plot", "rows.csv", "--label", "y", "--kind", "direction", "--gamma", 1, "-o", "both.png").status == 0


def test_a_touching_report_is_drawn_with_its_own_plane(ax):
    X, y = blobs(60, 3, 0.5)
    X[:, 1] = 7 * (y == 0) * (np.arange(60) % 3 == 0) + 2
    report = hullgap.check(X, y, scale="standard")
    pair_drawing(report, report.pairs[0], Design(X), y)(ax=ax)
    for index in (0, 1):
        assert_allclose(drawn(ax, str(index)).get_offsets()[:, 0], (2 - X[y == index, 1]) / X[:, 1].std(), atol=1e-9)


@pytest.mark.filterwarnings(f"ignore:{ADVICE}")
def test_bars_are_as_long_as_their_labels_say(ax):
    X, y = blobs()
    plot.weights(hullgap.SVC(kernel="poly", degree=2, coef0=1).fit(X * [1, 9], y), ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], [float(text.get_text()) for text in ax.texts], rtol=5e-3)
