"""The picture of a search shows what its results hold."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import model_selection, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import plot
from tests.support import blobs


def drawn(search, **options):
    """Returns the axes, and each tile's text by its C and gamma."""
    ax = plot.search(search, ax=Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    Cs, gammas = (
        [tick.get_text() for tick in ticks] or [None] for ticks in (ax.get_yticklabels(), ax.get_xticklabels())
    )
    texts = [(*text.get_position(), text.get_text()) for text in ax.texts if text.get_text()]
    return ax, {(Cs[row], gammas[column]): text for column, row, text in texts}


def test_a_walk_has_its_scores_its_folds_its_arrows_and_its_winner():
    X = np.random.default_rng(0).random((1200, 1))
    search = hullgap.SVCCV(cv=3).fit(X, (12 * X[:, 0]).astype(int) % 2)
    (ax, tiles), results = drawn(search), search.cv_results_
    for point, score, tried in zip(results["params"], results["mean_test_score"], results["folds_tried"], strict=True):
        first, *more = tiles[f"{point['C']:,g}", f"{float(format(point['gamma'], '.3g')):,g}"].split("\n")
        assert float(first) == pytest.approx(score, abs=1e-4) and more == [f"{tried} of 3 folds"] * int(tried < 3)
    assert sum(not text.get_text() for text in ax.texts) == results["took_lead"].sum() - 1 > 0
    [frame] = [patch for patch in ax.patches if patch.get_linewidth() > 2]
    [inside] = [text for text in ax.texts if text.get_text() and np.allclose(text.get_position(), frame.get_center())]
    assert float(inside.get_text()) == pytest.approx(search.best_score_, abs=1e-4)


def test_a_pipelines_tile_shows_the_best_of_its_other_parameters():
    grid = {"svc__C": [10, 0.001], "svc__gamma": ["scale", 0.1], "standardscaler__with_std": [True, False]}
    X, y = blobs(60, 2, 3.0)
    search = model_selection.GridSearchCV(make_pipeline(StandardScaler(), svm.SVC()), grid).fit(X * [1, 100], y)
    _, tiles = drawn(search)
    assert len(tiles) == 4 and max(map(float, tiles.values())) == pytest.approx(search.best_score_, abs=1e-4)
    assert float(tiles["10", "0.1"]) > 0.8


def test_it_shows_one_kernel_at_a_time():
    search = hullgap.SVCCV(kernel=["linear", "rbf"], Cs=[1, 10], gammas=[1000], cv=2).fit(*blobs(60, 2, 3.0))
    ax, tiles = drawn(search)
    assert "linear" in ax.get_title() and tiles.keys() == {("1", None), ("10", None)}
    assert drawn(search, kernel="rbf")[1].keys() == {("1", "1,000"), ("10", "1,000")}
    with pytest.raises(ValueError, match="It tried: 'linear', 'rbf'"):
        drawn(search, kernel="poly")


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("score", [1.0, np.nan])
def test_scores_that_are_all_alike_are_drawn(score):
    search = hullgap.SVCCV(Cs=[1, 2], gammas=[1], scoring=lambda *_: score).fit(*blobs())
    assert set(drawn(search)[1].values()) == {f"{score:.3f}"}


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(ValueError, match="fitted search"):
        drawn(hullgap.SVCCV())
    with pytest.raises(ValueError, match="search over C"):
        drawn(hullgap.GridSearchCV(hullgap.NuSVC(), {"nu": [0.5]}).fit(*blobs()))
    with pytest.raises(ValueError, match="refit"):
        drawn(hullgap.SVCCV(Cs=[1], gammas=[1], scoring=["f1", "recall"], refit=False).fit(*blobs()))
