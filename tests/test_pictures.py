"""The pictures show the true geometry, and the page works in a real browser."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import hullgap
from hullgap import plot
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
    left, right = (points.get_offsets()[:, 0] for points in plot.direction(X, y, ax=ax).collections)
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
    assert_allclose(plot.boundary(model, X, ax=ax).collections[-1].get_offsets(), X[model.predict(X) < 0])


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
    assert cli("plot", "model", "-o", "out.svg").status == 0 and "petal length" in Path("out.svg").read_text()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_in_a_browser(cli, iris_table, tmp_path):
    markup = "<b id=planted>$x^$</b>"
    iris_table.rename(columns={"sepal width": markup}).replace("virginica", markup).to_csv("rows.csv", index=False)
    assert cli("check", "rows.csv", "--label", "species", "--drop", "site", "--html", "page.html").status == 0
    assert not re.search(r"<script|<link|url\(|(src|href)=\"(?!data:|#)", Path("page.html").read_text())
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
    is_marker_blue = np.abs(plt.imread("page.png")[..., :3] - [0.25, 0.585, 0.773]).max(axis=2) < 0.03
    assert is_marker_blue.sum() > 300  # the pictures were drawn
