"""The pictures show the true geometry."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import hullgap
from hullgap import plot
from hullgap.files.table import Dialect
from hullgap.geometry import Ball, Ellipsoid, Norm
from hullgap.plot.names import distinct
from hullgap.workflows import plot as drawings
from hullgap.workflows.rows import RowOptions
from tests.judging import ADVICE
from tests.support import blobs, wave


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


@pytest.mark.filterwarnings(f"ignore:{ADVICE}")
def test_bars_are_as_long_as_their_labels_say(ax):
    X, y = blobs()
    plot.weights(hullgap.SVC(kernel="poly", degree=2, coef0=1).fit(X * [1, 9], y), ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], [float(text.get_text()) for text in ax.texts], rtol=5e-3)


def far_from_zero(shift):
    X, y = blobs(shift=shift)
    table = pd.DataFrame(X * [0.5, 900] + [2020, 3e4], columns=["year", "mass"]).assign(y=y)
    table.to_csv("rows.csv", index=False)
    return table, drawings.rows_to_draw("rows.csv", Dialect(), RowOptions("y"), None, lambda *_: None)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_a_files_hulls_are_in_its_own_units(norm, cli, ax):
    table, rows = far_from_zero(7.0)
    drawings.drawing_of_rows("hulls", rows, {"kernel": "linear"}, {"norm": norm})(ax=ax)
    X, spread = table[["year", "mass"]].to_numpy(), table[["year", "mass"]].std(ddof=0).to_numpy()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("year", "mass")
    assert_allclose(drawn(ax, "0").get_offsets(), X[table.y == 0])
    first, second = drawn(ax, "nearest points").get_xydata()
    width = hullgap.distance(X[table.y == 0] / spread, X[table.y == 1] / spread, norm=norm).value
    ball = next(patch for patch in ax.patches if str(patch.get_label()).startswith("ball")).get_xy()
    assert_allclose(np.linalg.norm((ball - (first + second) / 2) / spread, norm, axis=1), width / 2, rtol=2e-3)
    side = re.search(r"class 1: (.*)\.\n", ax.texts[0].get_text())[1]
    assert (table.eval(re.sub(r"(\d) ([a-z])", r"\1 * \2", side)) == table.y).all()


@pytest.mark.parametrize("options", ["--kernel rbf", "--kernel vovk --scale ball", "--kind direction --gamma 1"])
def test_a_files_boundary_is_in_its_own_units(options, cli):
    far_from_zero(2.0)
    assert cli("plot", "rows.csv", "--label", "y", *options.split(), "-o", "out.svg").status == 0
    words = re.findall(r"<!-- (.*) -->", Path("out.svg").read_text("utf-8"))
    assert {"year", "mass", "30000"} <= set(words) and "standardised" not in " ".join(words)


def passengers():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["f", "m"], 300), "deck": random.integers(1, 4, 300) * 1.0})
    table["age"] = random.uniform(1, 70, 300).round()
    chances = np.where(table.sex == "f", 0.98, 0.3) - 0.09 * table.deck
    table.loc[:4, "age"] = np.nan
    return table, np.where(random.random(300) < chances, "saved", "lost")


@pytest.mark.parametrize("draw", [plot.direction, plot.distance_by_nu])
def test_a_picture_takes_the_frames_that_check_takes(draw, ax):
    table, y = passengers()
    assert (
        f"With {hullgap.check(table, y, degree_time=0).left_out} left out."
        in draw(table, y, ax=ax).texts[-1].get_text()
    )


def test_rows_that_a_factor_piles_up_are_spread_named_and_counted(ax):
    table, y = passengers()
    plot.direction(table, y, highlight=[0, 7], ax=ax)
    women = (table.sex == "f") & table.age.notna()
    caption = f"sex=f\nlost: {(y[women] == 'lost').sum()}\nsaved: {(y[women] == 'saved').sum()}"
    assert caption in [text.get_text() for text in ax.texts] and ax.get_ylabel() == "deck"
    across = drawn(ax, "saved").get_offsets()[:, 0]
    assert len(np.unique(across.round(3))) > 50 and (across > 0).sum() == (y[women] == "saved").sum()
    assert drawn(ax, "suspects").get_offsets()[:, 1].round().tolist() == [table.deck[7]]


def test_a_boundary_leaves_out_incomplete_rows_and_refuses_text(ax):
    table, y = passengers()
    numbers = table[["deck", "age"]]
    model = hullgap.SVC(gamma=0.1).fit(numbers[5:], y[5:])
    assert len(drawn(plot.boundary(model, numbers, y, ax=ax), "support").get_offsets()) >= len(model.support_)
    with pytest.raises(hullgap.InputError, match="two columns of numbers"):
        plot.boundary(model, table[["sex"]], y, ax=ax)


@pytest.mark.parametrize("seed", range(20))
def test_long_names_stay_short_and_apart(seed):
    random = np.random.default_rng(seed)
    stem = "".join(random.choice(list("abc "), 70))
    names = list({stem[:place] + "X" + stem[place:][: random.integers(60)] for place in random.integers(70, size=8)})
    short = distinct(names, 20)
    assert len(set(short)) == len(names) and max(map(len, short)) <= 24


def test_long_classes_show_where_they_differ(ax):
    X, y = blobs(shift=7.0)
    names = np.array([f"Malignant neoplasm of the upper lobe, {side} bronchus or lung" for side in ("left", "right")])
    legend = " ".join(text.get_text() for text in plot.hulls(X, names[y], ax=ax).get_legend().texts)
    other = plot.class_pairs(hullgap.check(X, names[y]), ax=Figure().subplots())
    ticks = " ".join(text.get_text() for text in other.get_xticklabels() + other.get_yticklabels())
    assert all("left" in words and "right" in words for words in (legend, ticks))


def test_the_reduced_hulls_of_xor_never_part(ax):
    assert plot.hulls([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], ax=ax).get_title().endswith("meet at every nu")
    assert not ax.texts


@pytest.mark.parametrize("options", ["-o out.html", "-o out.svg", "-C 1 -o out.svg", "-C 1 -o out.html"])
def test_dates_are_shown_as_dates(options, cli):
    X, y = blobs(shift=3.0)
    days = pd.Timestamp("2024-06-01") + pd.to_timedelta((X[:, 0] * 200).round(), "D")
    pd.DataFrame({"when": days, "dose": X[:, 1], "y": y}).to_csv("rows.csv", index=False)
    assert cli("plot", "rows.csv", "--label", "y", *options.split()).status == 0
    picture = Path(options.split()[-1]).read_text("utf-8")
    assert re.search(r">202\d-\d\d-\d\d<|<!-- 2025 -->", picture) and ("-C" in options or "days since 1970" in picture)
