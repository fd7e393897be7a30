"""Each slide shows the machine that it names, as scikit-learn finds it."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import kernels, plot
from hullgap.plot import pages
from tests.support import blobs


def facts_of(page):
    slides = re.findall(r"<dl .*?</dl>", page)
    return [
        {name: html.unescape(text) for name, text in re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", each)}
        for each in slides
    ]


def values_of(page):
    return [[float(value) for value in values.split()] for values in re.findall(r'data-values="(.*?)"', page)]


def drawn(page, slide, kind):
    """The points of a slide's paths, in the units of the axes' own labels."""
    groups = "".join(re.findall(rf'<g data-slide="{slide}".*?</g>', page, re.DOTALL))
    paths = " ".join(re.findall(rf'<path class="{kind}"[^>]* d="(.*?)"', groups)).replace("h0", " ")
    pixels = np.array(re.findall(r"-?\d+", paths), float).reshape(-1, 2)
    across = np.array(re.findall(r'd="M(\d+) 0v700"/><text[^>]*>(.*?)<', page), float)
    up = np.array(re.findall(r'd="M0 (\d+)h860"/><text[^>]*>(.*?)<', page), float)
    return np.column_stack(
        [np.polyval(np.polyfit(*ticks.T, 1), side) for ticks, side in zip((across, up), pixels.T, strict=True)]
    )


def on_the_named_side(words, table):
    return table.eval(re.sub(r"(\d) ([a-z])", r"\1 * \2", words.partition(" where ")[2])).to_numpy()


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_matching_c_gives_the_plane_and_the_gap_of_each_slide(width, is_weighted):
    X, y = blobs(151, width, 2.5)
    table = pd.DataFrame(X * 10.0 ** np.arange(width) + 2020, columns=list("abcde"[:width]))
    weights = 1 + is_weighted * (np.arange(151) % 3)
    page = plot.sliders(table, y, sample_weight=weights, scale="standard").html
    scaled, (nus,) = StandardScaler().fit_transform(table), values_of(page)
    critical = (
        2 * svm.SVC(kernel="linear", C=1e3).fit(scaled, y, weights).dual_coef_.clip(0).sum() / 1e3 / weights.sum()
    )
    assert nus[0] == 0 and len(nus) > 15
    for nu, facts in list(zip(nus, facts_of(page), strict=True))[:-1]:  # at the largest nu, the offset is not unique
        if abs(nu - critical) > 0.01:
            assert ("Matching C" in facts) == (nu > critical)
        if "Matching C" in facts:
            reference = svm.SVC(kernel="linear", C=float(facts["Matching C"].partition(",")[0]), tol=1e-6).fit(
                scaled, y, weights
            )
            mass = reference.dual_coef_.clip(0).sum()
            assert 2 * mass / reference.C / weights.sum() == pytest.approx(nu, rel=0.02)
            assert float(facts["Reduced hulls"].split()[0]) == pytest.approx(
                np.linalg.norm(reference.coef_) / mass, rel=0.03
            )
            is_clear = np.abs(reference.decision_function(scaled)) > 0.1
            assert (on_the_named_side(facts["Plane"], table) == reference.predict(scaled))[is_clear].all()


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_two_columns_are_drawn_in_their_own_units(norm):
    X, y = blobs(shift=7.0)
    X = X * [1, 300] + [50, 4000]
    page, spread = plot.sliders(X, y, norm=norm, scale="standard").html, X.std(axis=0)
    gap = hullgap.distance(X[y == 0] / spread, X[y == 1] / spread, norm=norm)
    assert_allclose(drawn(page, 0, "nearest")[:2] / spread, gap.points, atol=0.02)
    assert ("Matching C" in page) == (norm == 2) and facts_of(page)[0]["On own side"].count("100%") == 2
    areas = [np.ptp(drawn(page, slide, "hull class0") / spread, axis=0).prod() for slide in range(len(facts_of(page)))]
    assert (np.diff(areas) < 0.02).all() and areas[-1] < 1e-3 * areas[0]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_many_columns_are_seen_so_that_the_gap_is_true_to_scale(container):
    X, y = blobs(80, 6, 8.0)
    page = plot.sliders(container(X), y).html
    width = drawn(page, 0, "hull class1")[:, 0].min() - drawn(page, 0, "hull class0")[:, 0].max()
    assert width == pytest.approx(hullgap.distance(X[y == 0], X[y == 1]).value, rel=0.02)


def test_very_wide_sparse_rows():
    X, y = blobs(40, 3, 8.0)
    wide = sp.hstack([sp.csr_array((40, 10**6)), X], format="csr")
    ours, narrow = (facts_of(plot.sliders(rows, y, scale="standard").html)[0] for rows in (wide, X))
    assert ours["Hulls"] == narrow["Hulls"] and "x100000" in ours["Plane"]


def test_each_kernel_slide_has_the_boundary_of_its_c_and_gamma():
    X, y = blobs(60, 2, 2.0)
    page = plot.sliders(X, y, kernel=kernels.Gaussian(0.4), C=2).html
    Cs, gammas = values_of(page)
    assert len(facts_of(page)) == len(Cs) * len(gammas) == 49
    assert f'<dl data-slide="{Cs.index(2) * 7 + gammas.index(0.4)}" class="shown">' in page
    for slide in (3 * 7 + 1, 2 * 7 + 3, 4 * 7 + 2):
        reference = svm.SVC(C=Cs[slide // 7], gamma=gammas[slide % 7]).fit(X, y)
        assert np.abs(reference.decision_function(drawn(page, slide, "plane"))).max() < 0.1
        assert abs(int(facts_of(page)[slide]["Support vectors"].split()[0]) - len(reference.support_)) <= 1


def test_under_a_kernel_many_columns_are_drawn_by_their_scores():
    X, y = blobs(60, 4, 2.0)
    page = plot.sliders(X, y, kernel="linear", C=1).html
    (Cs,), reference = values_of(page), svm.SVC(kernel="linear").fit(X, y)
    right = np.mean(reference.predict(X[y == 0]) == 0)
    assert float(facts_of(page)[Cs.index(1)]["On own side"].partition("%")[0]) == pytest.approx(100 * right, abs=0.1)


def test_a_gamma_that_overflows_and_a_fit_that_is_stopped_are_said(ticking_clock):
    X, y = blobs(30, 2, 1.0)
    assert "the kernel overflows" in plot.sliders(X, y, kernel=kernels.Exponential(5.0)).html
    ticking_clock(10.0)
    assert "Not converged" in plot.sliders(X, y, kernel="rbf").html


def test_hulls_that_never_part():
    X, y = np.r_[blobs(60, 3, 0.0)[0], np.zeros((3, 3))], np.arange(63) >= 60
    page = plot.sliders(X, y).html
    assert all("meet at every nu" in str(facts) for facts in facts_of(page)) and "Matching C" not in page


@pytest.mark.parametrize("rows", [199, 201])
def test_a_sample_is_said_and_keeps_the_classes_weights(rows, monkeypatch):
    monkeypatch.setattr(pages, "_FULL", pages._FULL._replace(linear_rows=200, nus=4))
    X, y = blobs(10 * rows, 2, 3.0)
    keep = np.r_[np.flatnonzero(y == 0)[: rows - 10], np.flatnonzero(y == 1)[:10]]
    page = plot.sliders(X[keep], y[keep]).html
    assert ("of a sample" in page) == (rows > 200) and values_of(page)[0][-1] == pytest.approx(20 / rows, rel=0.01)


def test_the_page_of_a_sampled_check_has_the_gap_of_all_the_rows(cli, monkeypatch):
    monkeypatch.setattr(pages, "_FULL", pages._FULL._replace(linear_rows=40, nus=4))
    X, y = blobs(600, 3, 8.0)
    pd.DataFrame(X * [1, 10, 100]).assign(y=y, n=np.arange(600) % 3).to_csv("rows.csv", index=False)
    options = "--label y --weights n --html page.html --json"
    (pair,) = cli("check", "rows.csv", *options.split()).json["pairs"]
    gap = facts_of(Path("page.html").read_text("utf-8"))[0]["Hulls"].split()[0]
    assert float(gap) == pytest.approx(pair["distance"]["upper"], rel=0.01)


@pytest.mark.parametrize("columns", ["dose,a", "dose,a,b"])
def test_a_touching_report_is_drawn_with_its_own_plane(columns, cli):
    X, y = blobs(60, 2, 0.5)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(dose=7 * (y == 0) * (np.arange(60) % 3 == 0) + 2, y=y)
    table.to_csv("rows.csv", index=False)
    assert cli("check", "rows.csv", "--label", "y", "--columns", columns, "--html", "page.html").status == 0
    page = Path("page.html").read_text("utf-8")
    assert facts_of(page)[0]["Plane"].endswith("class 1 is where dose < 2.") and len(drawn(page, 0, "plane")) == 2


@pytest.mark.parametrize(
    ("options", "sliders"), [("", 3), ("--norm 1 --nu 0.25", 3), ("--kernel rbf --classes setosa,virginica", 2)]
)
def test_the_command_writes_a_page_and_may_replace_it(options, sliders, cli, iris_csv):
    for _ in range(2):
        result = cli("plot", iris_csv, "--label", "species", "--columns", "4,5", *options.split(), "-o", "a.html")
        assert result.status == 0, result.err
    assert len(values_of(Path("a.html").read_text("utf-8"))) == sliders
    Path("mine.html").write_text("<!doctype html><p>mine")
    assert "left as it is" in cli("plot", iris_csv, "--label", "species", "-o", "mine.html").err


@pytest.mark.parametrize(
    "options",
    ["--kind hulls -o a.html", "--kind sliders -o a.png", "--task outliers -o a.html", "--nu 0.2 -C 1 -o a.html"],
)
def test_the_command_refuses_what_has_no_sliders(options, cli, iris_csv):
    result = cli("plot", iris_csv, "--label", "species", *options.split())
    assert result.status and "slider" in result.err and not list(Path().glob("a.*"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": np.arange(60) % 7}, "2 to 6 classes"),
        ({"y": np.zeros(60)}, "class"),
        ({"nu": 1.5}, "nu"),
        ({"C": 0}, "C"),
        ({"kernel": "rbf", "norm": 1}, "belong to the slider over nu"),
        ({"kernel": lambda A, B: A @ B.T}, "hullgap.kernels"),
        ({"scale": "range"}, "scale"),
    ],
)
def test_refusals(options, words):
    X, y = blobs(60)
    with pytest.raises(hullgap.InputError, match=words):
        plot.sliders(X, **{"y": y} | options)
