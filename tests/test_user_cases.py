"""Ordinary jobs that once went wrong, each with the right result. The small tables are made up."""

import numpy as np
import pandas as pd
import pytest

import hullgap
from hullgap import kernels
from hullgap.geometry import Hyperplane, Norm
from tests.support import ROOT

TABLES = ROOT / "tests/cases/tables"


@pytest.fixture
def cli(cli):
    def run(line, refusal=None):
        """The JSON result; or None if the input was refused with a message that holds ``refusal``."""
        outcome = cli(*(TABLES / word if (TABLES / word).is_file() else word for word in line.split()), "--json")
        return None if refusal and outcome.status == 2 and refusal in outcome.err else outcome.json

    return run


# Tables and model files


def test_table_predict_keeps_the_decimal_mark_of_training(cli, tmp_path):
    cli("train de_train.csv --label Klasse -o m")
    cli("predict m de_new.csv -o out.csv")
    assert (tmp_path / "out.csv").read_text().split()[1:] == ["b", "b"]


def test_table_with_points_between_thousands(cli):
    result = cli("check de_thousands.csv --label Klasse --scale none", refusal="--decimal")
    assert result is None or result["pairs"][0]["distance"]["value"] == pytest.approx(250)


def test_table_number_cells_of_a_workbook_are_not_read_as_text(cli, tmp_path):
    rows = {"a": [1.234, 1.868, 2.868, 3.105], "b": ["0,5", "1,5", "1,5", "0,5"], "y": [0, 0, 1, 1]}
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", index=False)
    assert cli("check t.xlsx --label y --scale none")["pairs"][0]["distance"]["value"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["dates.csv", "paren.csv"])
def test_table_keeps_the_column_that_decides_the_label(cli, name):
    assert cli(f"train {name} --label y --cv -o m")["cv_accuracy"] > 0.9


def test_table_with_values_below_a_detection_limit(cli):
    result = cli("train lod.csv --label y --cv -o m", refusal="<1")
    assert result is None or result["cv_accuracy"] > 0.9


def test_table_total_row_is_not_a_class(cli):
    assert cli("train total.csv --label kind -o m")["classes"] == ["a", "b"]


def test_table_tuning_keeps_the_balance(cli):
    """Without --tune, the rare class's recall is 0.65."""
    cli("train rare.csv --label y --balanced --tune -o m")
    assert cli("predict m rare_test.csv -o out.csv")["balanced_accuracy"] > 0.7


def test_table_libsvm_model_whose_last_column_is_zero(tmp_path):
    X, y = [[0, 0], [1, 0], [2, 0], [3, 0]], [0, 0, 1, 1]
    hullgap.save(hullgap.SVC().fit(X, y), tmp_path / "m", format="libsvm")
    assert hullgap.load(tmp_path / "m").predict(X).tolist() == y


# Checking


def test_check_takes_a_file_as_it_is_written(cli):
    """The third column is the sum of the others, so both classes have the mean (0.15, 0.15, 0.3)."""
    assert cli("check sum.csv --label y")["verdict"] == "overlapping"


def test_check_notes_a_verdict_that_rounding_made():
    """As decimals the first three rows lie on a + b = 1, and the classes touch."""
    pair = hullgap.check([[0.1, 0.9], [0.3, 0.7], [0.4, 0.6], [0, 0], [1, 1]], [0, 1, 0, 0, 1]).pairs[0]
    assert pair.verdict == "touching" or "decimal" in " ".join(pair.notes)


def test_check_counts_rows_by_their_weight(cli):
    assert cli("check counts.csv --label y --weights n")["verdict"] == "touching"


def test_check_names_the_column_that_is_enough():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    assert hullgap.check(X, X.c > 0.2).pairs[0].sufficient_columns == ["c"]


def test_check_takes_a_frame_with_text():
    table = pd.read_csv(TABLES / "factor.csv")
    assert hullgap.check(table[["g"]], table.y).verdict == "touching"


def test_check_finds_wrong_labels_beside_a_rare_class():
    """The first 20 labels are flipped. A logistic fit ranks 19 of them first."""
    table = pd.read_csv(TABLES / "rare_planted.csv")
    suspects = hullgap.check(table[["a", "b"]], table.y).pairs[0].suspects
    assert sum(row < 20 for row in suspects[:20]) >= 17 and len(suspects) <= 60


def test_check_logistic_gives_the_sign_of_an_infinite_estimate():
    table = pd.read_csv(TABLES / "factor.csv")
    result = hullgap.check_logistic(table[["g"]], table.y)
    assert not result.finite and result.infinite == {"g=trt": np.inf}


def test_check_logistic_with_three_classes():
    """One class stands apart from two that overlap, so the multinomial fit has no finite optimum."""
    table = pd.read_csv(TABLES / "three.csv")
    assert not hullgap.check_logistic(table[["x"]], table.y).finite


# The papers


def alternating(count):
    return np.linspace(-0.9, 0.9, count)[:, None], np.arange(count) % 2


def test_papers_gaussian_hulls_of_distinct_points_never_meet():
    X, y = alternating(13)
    with pytest.warns(UserWarning, match=r"separable, since .* too thin for float64. A larger gamma"):
        assert hullgap.distance(X[y == 0], X[y == 1], kernel=kernels.Gaussian(1.0)).status != "hulls meet"


def test_papers_geometric_kernel_separates_as_many_points_as_it_has_terms(ticking_clock):
    ticking_clock(1.0)
    assert hullgap.check(*alternating(36), kernel=kernels.Geometric(36), max_time=2000).verdict == "separable"


def test_papers_touching_hulls_have_a_common_tangent():
    assert hullgap.distance([[0], [1]], [[1], [2]]).planes[0].distance([1]) == pytest.approx(0)


def test_papers_distance_from_a_point_to_a_plane():
    assert hullgap.distance([[2, -2]], Hyperplane([3, -4], 2)).value == pytest.approx(12 / 5)


def test_papers_weighted_norm():
    assert hullgap.distance([[1, 1]], [[0, 0]], norm=Norm(1, weights=[2, 3])).value == pytest.approx(5)


def test_papers_any_dot_product_kernel():
    """Under exp(<x, z>), the images of 0 and 1 are sqrt(e - 1) apart."""
    value = hullgap.distance([[0.0]], [[1.0]], kernel=lambda A, B: np.exp(A @ B.T)).value
    assert value == pytest.approx(np.sqrt(np.e - 1))


def test_papers_covers_with_unequal_radii():
    """The gap is 0.1, though the best plane between the centres cuts the large ball."""
    assert (
        hullgap.check_covered([[0, 0], [4, 3]], [[-0.1, 3], [-3, 0]], radius_a=[0, 4], radius_b=0).verdict
        == "separable"
    )
