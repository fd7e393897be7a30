"""Shares of successes, and labels and levels in a declared order, in a logistic check."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from hullgap import InputError, check, check_logistic, verify
from tests.separability.references import by_linear_programmes

DOSE = np.arange(6.0)[:, None]
SHARES = np.array([0, 1, 3, 6, 9, 10]) / 10
TRIALS = np.full(6, 10)


def checked(cli, file, *options):
    """Returns the answer, and what its proof states once it is verified."""
    answer = cli("check", file, "--label", "y", "--logistic", "--proof", "proof", "--json", *options).json
    stated = cli("verify", "proof", file, "--json").json
    assert stated["holds"]
    return answer, " ".join(stated["claims"] + stated["notes"])


def test_proportions_are_not_called_separated():
    result = check_logistic(DOSE, SHARES, sample_weight=TRIALS)
    assert (result.finite, result.classes, result.shape) == (True, [0, 1], (6, 1))
    assert len(result.notes) == 1 and "shares of successes" in result.notes[0]
    assert verify(result.proof, DOSE, SHARES) and not verify(result.proof, DOSE, SHARES[::-1])


def test_shares_agree_with_linear_programmes_on_the_single_trials():
    kinds = set()
    for seed in range(40):
        random = np.random.default_rng(seed)
        X, trials = random.integers(0, 3, (7, 2)), random.integers(0, 5, 7)
        successes = random.binomial(trials, 1 / (1 + np.exp(-random.choice([1, 4]) * (X[:, 0] - 1))))
        shares = successes / np.maximum(trials, 1)
        rows = np.repeat(np.vstack([X, X]), np.r_[trials - successes, successes], axis=0)
        y = np.repeat([0, 1], [(trials - successes).sum(), successes.sum()])
        if np.linalg.matrix_rank(np.column_stack([np.ones(len(y)), rows])) < 3 or not (shares % 1).any():
            continue
        result = check_logistic(sp.csr_array(X) if seed % 2 else X, shares, sample_weight=trials)
        separation, limits = by_linear_programmes(rows, y)
        assert result.separation == separation
        np.testing.assert_equal(result.infinite, limits)
        assert not (shares[result.separated_rows] % 1).any()
        assert verify(result.proof, X, shares)
        kinds.add(separation)
    assert kinds == {"none", "quasi-complete"}


def test_the_reasons_count_trials():
    result = check_logistic(pd.DataFrame({"g": ["ctl", "trt"]}), [0.3, 1.0], sample_weight=[10, 7])
    assert (result.infinite, result.separated_rows) == ({"g=trt": np.inf}, [1])
    assert result.reasons == ["all 7 cases with g=trt have y=1"]


def test_equal_shares_and_empty_groups_in_a_frame():
    frame, shares = pd.DataFrame({"g": ["a", "b", "c"]}), pd.Series([0.5, 0.5, None], dtype="Float64")
    result = check_logistic(frame, shares, sample_weight=[2, 4, 0])
    assert result.finite and verify(result.proof, frame, shares)


def test_shares_of_one_outcome_are_refused():
    with pytest.raises(InputError, match="only failures or only successes"):
        check_logistic(pd.DataFrame({"x": [0, 1, np.nan]}), [1, 1, 0.5], sample_weight=[2, 2, 2])


@pytest.mark.parametrize(("share", "is_remarked"), [(1 / 3, False), (0.333, False), (0.33, True), (0.9999, True)])
def test_successes_that_are_not_whole_are_answered_with_a_note(share, is_remarked):
    result = check_logistic(DOSE[:3], [0, share, 1], sample_weight=[3, 3, 3])
    assert result.separation == "quasi-complete"
    assert any("not whole in 1 row" in note for note in result.notes) == is_remarked


def test_fractions_are_classes_only_if_declared():
    with pytest.raises(InputError, match="trials as sample_weight"):
        check_logistic(DOSE, SHARES)
    with pytest.raises(InputError, match=r"1\.5 is no share"):
        check_logistic(DOSE, [0, 0.5, 1.5] * 2, sample_weight=TRIALS)
    for labels in (pd.Categorical([0, 0.5, 1] * 2), ["0", "0.5", "1"] * 2, [0.0, 1.0, 2.0] * 2):
        assert len(check_logistic(DOSE, labels, sample_weight=TRIALS).classes) == 3


@pytest.mark.parametrize(
    "change",
    [{"shares": False}, {"class_order": [0, 1]}, {"hullgap_proof": 4}, {"shares": None}],
    ids=["false", "with an order", "an older format", "removed"],
)
def test_a_proof_about_shares_cannot_be_bent(change):
    proof = check_logistic(DOSE, SHARES, sample_weight=TRIALS).proof | change
    assert not verify({key: value for key, value in proof.items() if value is not None}, DOSE, SHARES)


def test_only_a_logistic_claim_on_shares_may_say_so():
    y = [0, 2, 0, 2, 0, 2]
    for proof in (check_logistic(DOSE, y).proof, check(DOSE, y).proof):
        assert not verify(proof | {"shares": True, "hullgap_proof": 5}, DOSE, y)


@pytest.mark.parametrize("spelled", ["{:.4f}".format, "{:.2%}".format], ids=["fractions", "percentages"])
def test_shares_in_a_file(spelled, cli):
    lines = [f"{dose},ctl,{spelled(dose / 40)},40" for dose in range(41)] + ["7,trt,#DIV/0!,0", "8,ctl,,5"]
    Path("t.csv").write_text("\n".join(["dose,g,y,n", *lines, f"3,trt,{spelled(1)},6"]))
    assert checked(cli, "t.csv", "--weights", "n", "--drop", "g")[0]["finite"]
    answer, stated = checked(cli, "t.csv", "--weights", "n")
    assert (answer["infinite"], answer["separated_rows"]) == ({"g=trt": "inf"}, [45])
    assert "share of successes" in stated
    Path("t.csv").write_text("\n".join(["dose,g,y,n", *lines, f"3,trt,{spelled(0.5)},6"]))
    assert cli("verify", "proof", "t.csv").status == 1


def test_fractions_in_a_file_are_classes_only_if_declared(cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{x % 3 / 2}\n" for x in range(12)))
    assert "trials as --weights" in cli("check", "t.csv", "--label", "y", "--logistic").err
    assert len(checked(cli, "t.csv", "--categorical", "y")[0]["classes"]) == 3
    assert len(checked(cli, "t.csv", "--classes", "0.5,1")[0]["classes"]) == 2
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{['250.1', 'V10'][x % 2]}\n" for x in range(12)))
    assert checked(cli, "t.csv")[0]["classes"] == ["250.1", "V10"]
    Path("rows.svm").write_text("0.5 1:1\n1 1:2\n0.5 1:3\n")
    assert "--classes" in cli("check", "rows.svm", "--logistic").err


@pytest.mark.parametrize("form", [pd.Categorical, pd.Series, pd.DataFrame])
@pytest.mark.parametrize("categories", [["low", "high"], ["unused", "low", "high"], [1, 0]])
def test_the_first_category_of_the_label_is_the_reference(categories, form):
    X, y = (
        pd.DataFrame({"x": [0, 0, 0, 1, 1]}),
        pd.Categorical([categories[i] for i in (-2, -1, -2, -1, -1)], categories),
    )
    y = form({"y": y} if form is pd.DataFrame else y)
    result = check_logistic(X, y)
    assert (result.infinite, result.classes) == ({"x": np.inf}, categories[-2:])
    stated = verify(result.proof, X, y)
    assert f"with {categories[-2]} as the reference" in stated.claims[0] and "x, plus infinity" in stated.claims[1]
    for order in (categories[:-3:-1], categories[-1:], [*categories[-2:], "more"], "low"):
        assert not verify(result.proof | {"class_order": order}, X, y)


@pytest.mark.parametrize("seed", range(5))
def test_several_categories_keep_their_order(seed):
    random = np.random.default_rng(seed)
    X, codes = np.arange(9)[:, None] // 2, np.sort(np.r_[:3, random.integers(0, 3, 6)])
    names = random.permutation(["low", "mid", "high"]).tolist()
    result = check_logistic(X, pd.Categorical.from_codes(codes, names))
    limits = by_linear_programmes(X, codes)[1]
    assert result.classes == names
    np.testing.assert_equal(result.infinite, {(names[code], column): limit for (code, column), limit in limits.items()})


@pytest.mark.parametrize("source", ["frame", "t.parquet", "t.arff"])
def test_declared_orders_give_both_references(source, cli):
    rows = [("placebo", "well"), ("placebo", "ill"), ("drug", "ill"), ("drug", "ill")]
    frame = pd.DataFrame(rows, columns=["g", "y"])
    frame = frame.astype({"g": pd.CategoricalDtype(["placebo", "drug"]), "y": pd.CategoricalDtype(["well", "ill"])})
    if source == "frame":
        result = check_logistic(frame[["g"]], frame.y)
        assert (result.classes, result.infinite) == (["well", "ill"], {"g=drug": np.inf})
        assert "g=drug, plus infinity" in verify(result.proof, frame[["g"]], frame.y).claims[1]
        return
    frame.to_parquet("t.parquet")
    head = "@relation t\n@attribute g {placebo,drug}\n@attribute y {well,ill}\n@data\n"
    Path("t.arff").write_text(head + frame.to_csv(header=False, index=False))
    answer, stated = checked(cli, source)
    assert (answer["classes"], answer["infinite"]) == (["well", "ill"], {"g=drug": "inf"})
    assert "with well as the reference" in stated and "g=drug, plus infinity" in stated


@pytest.mark.parametrize("gap", ["", "NA"])
def test_a_missing_level_is_a_level_and_its_proof_verifies(gap, cli):
    lines = [f"{x},{g},{y}" for x in (1, 2, "") for g in "ab" for y in (0, 1)] + [f"1,{gap},1", f"2,{gap},1"]
    Path("t.csv").write_text("\n".join(["x,g,y", *lines]))
    assert checked(cli, "t.csv")[0]["finite"]
    answer, stated = checked(cli, "t.csv", "--missing", "impute")
    assert answer["infinite"] == {"g=(missing)": "inf"} and "g=(missing), plus infinity" in stated
