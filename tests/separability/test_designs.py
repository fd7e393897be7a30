"""`check` on real designs: its reasons, counts, interactions, frames, decimals and suspects."""

import copy
import json
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import datasets

import hullgap
from hullgap import check, verify
from hullgap.proofs.numbers import Numbers
from hullgap.separability import check as checking
from hullgap.separability import suspects
from tests.separability.references import exact_verdict
from tests.support import TABLES, blobs

# Reasons


def test_one_column_comes_with_its_roundest_threshold():
    frame = pd.DataFrame({"age": [19, 33, 20, 21], "bwt": [709, 2495, 2523, 4990]})
    (pair,) = check(frame, [1, 1, 0, 0]).pairs
    assert pair.sufficient_columns == ["bwt"] and pair.reasons == ["bwt alone separates, at about 2500; is it a leak?"]


@pytest.mark.parametrize(("count", "needed"), [(300, [1, 6]), (300, [0, 3, 4, 9]), (5000, [2, 5, 7])])
def test_a_few_columns_that_are_enough(count, needed):
    X = np.random.default_rng(0).normal(size=(count, 12))
    (pair,) = check(X, y := X[:, needed].sum(axis=1) > 0, degree_time=0).pairs
    assert pair.sufficient_columns == needed and pair.reasons[0].startswith(f"{len(needed)} of the 12 columns")
    assert check(X[:, needed], y, degree_time=0).verdict == "separable"


def test_a_factor_counts_as_one_column():
    frame = pd.DataFrame({"x": np.arange(40) % 7, "ward": list("abcd") * 10})
    assert check(frame, frame.ward.isin(["a", "c"])).pairs[0].reasons == ["ward alone separates; is it a leak?"]


def test_with_no_time_the_columns_are_still_enough_and_very_many_are_not_searched(monkeypatch):
    X = np.random.default_rng(0).normal(size=(90, 501))
    assert check(X, X[:, 0] > X[:, 1], degree_time=0).pairs[0].sufficient_columns is None
    monkeypatch.setattr(checking, "_REASON_SECONDS", 0)
    assert check(X[:, :4], X[:, 0] > X[:, 1]).pairs[0].sufficient_columns == [0, 1, 2, 3]


def test_touching_speaks_in_levels_thresholds_and_counts():
    frame = pd.DataFrame({"g": list("aabbccd") * 2, "dose": [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 1]})
    y = pd.Series(list("NYNYNYN" + "NYNYYYN"), name="ill")
    report = check(frame, y)
    assert sorted(report.pairs[0].reasons) == ["all 2 rows with dose > 1 have ill=Y", "all 2 rows with g=d have ill=N"]
    assert "g=a" not in repr(report)


def test_what_no_single_column_explains_is_counted():
    (pair,) = check([[0, 0], [0, 0], [1, 1], [1, 1], [2, 1], [-1, 0], [-1, -2]], [0, 1, 0, 1, 1, 0, 1]).pairs
    assert pair.reasons[-1].startswith("a plane in column 0, column 1 gets") and pair.verdict == "touching"


# Weights, interactions and frames


def test_counts_act_as_repeated_rows():
    X, y = blobs(40, 2, 2.0, 3)
    counts = np.arange(40) % 4
    weighted, repeated = (
        check(X, y, sample_weight=counts, scale="standard"),
        check(X.repeat(counts, 0), y.repeat(counts)),
    )
    for pair, other in zip(weighted.pairs, repeated.pairs, strict=True):
        assert (pair.verdict, pair.critical_nu) == (other.verdict, pytest.approx(other.critical_nu))
        assert counts[pair.proof_rows + pair.suspects].all() and verify(pair.proof, X, y)
    shown = verify(weighted.proof, X, y)
    assert shown.scale == "standard" and "Only 30 of 40 rows" in str(shown)
    assert len(check(X, y, sample_weight=y != 1).pairs) == 1


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_an_interaction_of_numbers(container):
    X, y = container([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), [0, 0, 1, 1]
    report = check(X, y, interactions=[(0, 1)])
    assert report.pairs[0].sufficient_columns == ["0:1"] and "Interactions added: 0:1" in str(
        verify(report.proof, X, y)
    )


@pytest.mark.parametrize(
    ("interactions", "words"),
    [
        ("a:b", "must be a list"),
        (["a"], "two or more"),
        (["a:c"], "'c' is not one"),
        (["a:__import__('os')"], "not one"),
    ],
)
def test_bad_interactions_are_named(interactions, words):
    with pytest.raises(hullgap.InputError, match=words):
        check(pd.DataFrame({"a": [1, 2], "b": [2, 1]}), [0, 1], interactions=interactions)


def test_a_frame_is_prepared_as_its_file_would_be_and_keeps_its_positions(cli, iris_table):
    table = iris_table.iloc[50:].assign(rare=np.nan, site=lambda rows: rows.site.astype("category"))
    table.loc[[55, 60], "petal width"], table.loc[70, "site"], table.loc[80, "species"] = np.nan, None, None
    table.loc[117, "species"] = "versicolor"
    table.to_csv("rows.csv", index=False)
    X, y = table.drop(columns="species"), table.species
    report, of_file = check(X, y), cli("check", "rows.csv", "--label", "species", "--json").json
    assert (report.verdict, list(report.shape)) == (of_file["verdict"], of_file["shape"]) and report.shape == (96, 7)
    assert [row + 2 for row in report.suspects] == of_file["suspects"] and report.suspects[0] == 117 - 50
    assert "Dropped 3 of 99 rows as incomplete." in report.notes and "--" not in repr(report)

    proof = json.loads(json.dumps(report.proof))
    assert "Columns used: sepal length" in str(verify(proof, X, y))
    assert not verify(proof, X.assign(site="north"), y) and not verify(proof, X.to_numpy(), y)
    proof["weights"][5] = 1.0
    assert "has a gap" in verify(proof, X, y).reason


def test_a_frame_of_complete_numbers_is_taken_as_it_is():
    frame = pd.DataFrame({"id": np.arange(60), "x": blobs()[0][:, 0]})
    report = check(frame, frame.id > 29)
    assert report.shape == (60, 2) and "design" not in report.proof


def test_columns_weights_and_their_proof_on_the_command_line(cli, iris_csv):
    arguments = "check", iris_csv, "--label", "species"
    result = cli(*arguments, "--columns", "petal width,id", "--json").json
    assert result["shape"] == [150, 2] and result["verdict"] == "separable"
    assert (
        "all 10 cases with dose=low have y=alive"
        in cli("check", TABLES / "counts.csv", "--label", "y", "--weights", "n", "--proof", "proof").out
    )
    assert "Weights: n." in cli("verify", "proof", TABLES / "counts.csv").out
    for options, words in (
        (["--columns", "id", "--drop", "id"], "or a dropped column"),
        (["--weights", "site"], "line 2: the weight 'north'"),
        (["--interact", "site:id"], "'id' is not one of the columns in use"),
        (["--proof", "out", "--suspects", "./out"], "same file"),
    ):
        assert words in cli(*arguments, *options).err


# Numbers as written


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", range(27))
def test_moving_the_decimal_point_changes_no_verdict(seed, cli):
    random = np.random.default_rng(seed)
    steps, y = np.r_[random.integers(-9, 9, 4), 0, 0], np.arange(6) % 2
    X = np.outer(steps, random.integers(1, 9, 2)) + random.integers(0, 99, 2)
    X[4:, 0] += [-1, 1] if seed % 3 else [1, 0]
    places = random.choice([1, 2, 7, -3, 200], 2)
    cells = [
        [str(Decimal(int(value)).scaleb(-int(place))) for value, place in zip(row, places, strict=True)] for row in X
    ]
    pd.DataFrame(cells, columns=["a", "b"]).assign(y=y).to_csv("rows.csv", index=False)
    result = cli("check", "rows.csv", "--label", "y", "--proof", "proof", "--removal", "--json").json
    assert result["verdict"] == exact_verdict(X, y == 1) and cli("verify", "proof", "rows.csv").status == 0


def test_a_libsvm_file_is_text_too_and_an_array_file_is_not(cli, tmp_path):
    (tmp_path / "rows").write_text("0\n0 1:1 2:3\n1 1:0.1 2:0.3\n")
    np.savez("rows.npz", X=[[0, 0], [1, 3], [0.1, 0.3]], y=[0, 0, 1])
    as_text, as_doubles = (
        cli("check", name, "--proof", f"{name}.json", "--json").json for name in ("rows", "rows.npz")
    )
    assert (as_text["verdict"], as_doubles["verdict"]) == ("overlapping", "separable")
    assert "shortest decimals the values are overlapping" in str(as_doubles["pairs"][0]["notes"])
    for name, change in (
        ("rows", lambda proof: proof.pop("numbers")),
        ("rows.npz", lambda proof: proof.update(numbers="decimal", hullgap_proof=4)),
    ):
        assert cli("verify", f"{name}.json", name).status == 0
        change(proof := copy.deepcopy(hullgap.load(f"{name}.json")))
        hullgap.save(proof, "forged")
        assert cli("verify", "forged", name).status == 1


def test_a_product_of_decimals_is_a_decimal(cli, tmp_path):
    (tmp_path / "rows.csv").write_text(
        "a,b,c,y\n"
        + "".join(
            f"0.{a},0.{b},0.0{a * b},{a % 2}\n" for a, b in [(1, 1), (2, 3), (3, 3), (1, 7), (2, 2), (3, 1), (4, 2)]
        )
    )
    result = cli(
        "check", "rows.csv", "--label", "y", "--logistic", "--columns", "a,b,c", "--interact", "a:b", "--json"
    ).json
    assert result["aliased"] == ["a:b"]


def test_digits_that_a_double_loses_are_noted(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n9007199254740993,a\n9007199254740992,b\n0.30000000000000004,a\n")
    assert "9007199254740993 is taken as 9007199254740992.0" in cli("check", "rows.csv", "--label", "y").out
    for X in (rows := [[2**53 + 1], [2**53]], np.array(rows), pd.DataFrame(rows), np.array(rows, np.uint64)):
        assert "do not fit in a double" in repr(check(X, [0, 1]))
    assert not check(np.array([[2**60], [-(2**53)]]), [0, 1]).notes


def test_both_readings_against_fractions():
    random = np.random.default_rng(0)
    values = np.r_[
        random.normal(size=40), random.normal(size=40).round(3), 0, 5e-324, 1e23, -1.7e308, 1e15, 123456789012345.6
    ]
    for numbers, exact in ((Numbers.BINARY, Fraction), (Numbers.DECIMAL, lambda value: Fraction(repr(value)))):
        places = numbers.places(values).clip(0) + 1
        expected = [
            exact(value) * numbers.base**place for value, place in zip(values.tolist(), places.tolist(), strict=True)
        ]
        assert numbers.whole(values, places).tolist() == expected
        assert all(
            abs(exact(value) - Fraction(value)) <= blur
            for value, blur in zip(values.tolist(), numbers.blur(values[None]), strict=True)
        )


# Suspects


def test_one_ranked_list_over_all_classes(cli, tmp_path):
    X, y = datasets.load_wine(return_X_y=True)
    wrong = [3, 100, 160]
    labels = np.array(["a", "=b", "c"])[(y + np.isin(np.arange(178), wrong)) % 3]
    report = check(X, labels, degree_time=0)
    assert sorted(report.suspects[:3]) == wrong and len(report.suspects) <= 10
    assert [label for _, label in sorted(zip(report.suspects[:3], report.likelier_labels, strict=False))] == [
        "a",
        "=b",
        "c",
    ]
    assert sorted(report.suspect_scores, reverse=True) == report.suspect_scores and 0.5 < report.suspect_scores[2] < 1
    assert sorted(row for pair in report.pairs for row in pair.suspects) == sorted(report.suspects)

    pd.DataFrame(X).add_prefix("x").assign(id=[f"w{row}" for row in range(178)], y=labels).to_csv(
        "rows.csv", index=False
    )
    assert cli("check", "rows.csv", "--label", "y", "--suspects", "out.csv", "--degree-time", 0).status == 0
    written = pd.read_csv("out.csv").set_index("line")
    assert written.loc[102].tolist()[:3] == ["w100", "c", "'=b"] and len(written) == len(report.suspects)


@pytest.mark.parametrize("kernel", ["rbf", hullgap.kernels.Polynomial(2)], ids=str)
def test_suspects_follow_the_kernel(kernel):
    X, y = datasets.make_circles(300, noise=0.08, factor=0.4, random_state=0)
    y[:5] ^= 1
    assert sorted(check(X, y, kernel=kernel, degree_time=0).suspects[:5]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("share", [0.01, 0.15])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_few_or_many_wrong_labels_among_more_rows_than_are_fitted(share, container, monkeypatch):
    monkeypatch.setattr(suspects, "_MAX_FITTED_ROWS", 3000)
    X, y = blobs(7000, 4, 6.0)
    count = int(share * 7000)
    y[:count] ^= 1
    listed = np.array(check(container(X), y, degree_time=0).suspects)
    assert np.mean(listed[:count] < count) > 0.95 and len(listed) < 1.3 * count


@pytest.mark.parametrize(("rarity", "shift"), [(0.5, 1.5), (0.03, 2.5)])
@pytest.mark.parametrize("seed", range(4))
def test_honest_overlap_is_not_accused_and_planted_errors_are(rarity, shift, seed):
    random = np.random.default_rng(seed)
    y = random.random(3000) < rarity
    X = random.normal(size=(3000, 3)) + np.outer(y, [shift, 0, 0])
    misplaced = np.count_nonzero((X[:, 0] * shift - shift**2 / 2 > np.log(1 / rarity - 1)) != y)
    assert len(check(X, y, degree_time=0).suspects) < misplaced / 6
    planted = np.argsort(X[:, 0])[:30]
    y[planted] = True
    assert set(planted) <= set(check(X, y, degree_time=0).suspects)


@pytest.mark.parametrize("seed", range(5))
def test_labels_that_no_column_explains_have_no_suspects(seed):
    random = np.random.default_rng(seed)
    assert check(random.normal(size=(300, 4)), random.integers(2, size=300), degree_time=0).suspects == []


def test_a_table_of_counts_has_the_suspects_of_its_rows():
    X, y = np.repeat(np.arange(8.0), 2)[:, None], np.tile([0, 1], 8)
    chances = 1 / (1 + np.exp(1.5 * (3.5 - X[:, 0])))
    counts = np.round(200 * np.where(y, chances, 1 - chances))
    misplaced = counts[(chances > 0.5) != y].sum()
    assert counts[check(X, y, sample_weight=counts, degree_time=0).suspects].sum() < misplaced / 6
    counts[1] += 25
    assert 1 in check(X, y, sample_weight=counts, degree_time=0).suspects[:2]


def test_one_thing_is_said_of_hulls_that_meet_at_every_nu():
    X, y = np.r_[np.arange(20.0), 9, 12][:, None], np.arange(22) >= 20
    assert "meet at every nu" in repr(check(X, y)) and "Critical nu" not in repr(check(X, y))
    assert "Critical nu" in repr(check(X + 9 * y[:, None], y))


def test_default_with_its_rare_class(data):
    table = pd.read_csv(data / "tables/Default.csv")
    X, y = table[["student", "balance", "income"]], table.default == "Yes"
    untouched = check(X, y, degree_time=0)
    assert untouched.suspects == [] and "meet at every nu" in repr(untouched) and "Critical nu" not in repr(untouched)
    flipped = np.random.default_rng(0).choice(10_000, 500, replace=False)
    assert np.isin(check(X, y ^ table.index.isin(flipped), degree_time=0).suspects[:500], flipped).mean() > 0.85


def test_check_takes_a_file_as_it_is_written(cli_json):
    """The third column is the sum of the others, so both classes have the mean (0.15, 0.15, 0.3)."""
    assert cli_json("check sum.csv --label y")["verdict"] == "overlapping"


def test_check_notes_a_verdict_that_rounding_made():
    """As decimals the first three rows lie on a + b = 1, and the classes touch."""
    pair = hullgap.check([[0.1, 0.9], [0.3, 0.7], [0.4, 0.6], [0, 0], [1, 1]], [0, 1, 0, 0, 1]).pairs[0]
    assert pair.verdict == "touching" or "decimal" in " ".join(pair.notes)


def test_check_counts_rows_by_their_weight(cli_json):
    assert cli_json("check counts.csv --label y --weights n")["verdict"] == "touching"


def test_check_names_the_column_that_is_enough():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    assert hullgap.check(X, X.c > 0.2).pairs[0].sufficient_columns == ["c"]


def test_check_takes_a_frame_with_text():
    table = pd.read_csv(TABLES / "factor.csv")
    assert hullgap.check(table[["g"]], table.y).verdict == "touching"


@pytest.mark.slow
def test_check_finds_wrong_labels_beside_a_rare_class():
    """The first 20 labels are flipped. A logistic fit ranks 19 of them first."""
    table = pd.read_csv(TABLES / "rare_planted.csv")
    suspects = hullgap.check(table[["a", "b"]], table.y).pairs[0].suspects
    assert sum(row < 20 for row in suspects[:20]) >= 17 and len(suspects) <= 60
