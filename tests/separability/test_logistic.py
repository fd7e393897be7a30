"""`check_logistic`, held to linear programmes that share no code with it."""

import copy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import datasets

import hullgap
from hullgap import check_logistic, verify
from hullgap.solvers.geometric import cones
from tests.separability.references import by_linear_programmes
from tests.support import TABLES, blobs


def random_table(classes, seed):
    random = np.random.default_rng([classes, seed])
    while True:
        X = random.integers(
            0, random.integers(2, 5), (random.integers(classes + 2, 9 * classes), random.integers(1, 4))
        )
        y = (X @ random.normal(size=(X.shape[1], classes)) - random.normal(size=classes)) * random.choice([0.1, 1, 9])
        y = (y + random.gumbel(size=y.shape)).argmax(axis=1)
        if len(set(y)) == classes and np.linalg.matrix_rank(np.column_stack([X, np.ones(len(y))])) > X.shape[1]:
            return X, y


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("classes", [2, 3, 4])
def test_random_tables(classes):
    kinds = set()
    for seed in range(40):
        X, y = random_table(classes, seed)
        result, (kind, limits) = check_logistic(sp.csr_array(X) if seed % 2 else X, y), by_linear_programmes(X, y)
        assert (result.separation, result.finite, str(result.infinite)) == (kind, kind == "none", str(limits)), seed
        assert verify(result.proof, X, y) and result.proof.strength == "exact"
        kinds.add(kind)
    assert kinds >= {"none", "quasi-complete"} and (classes > 2 or "complete" in kinds)


def test_neither_pairs_nor_the_rest_decide_the_multinomial_model():
    """Three classes in turn on a line: the first and the last are apart, yet the fit is finite."""
    X, y = np.array([[0], [2], [1], [4], [3], [5]]), np.repeat([0, 1, 2], 2)
    assert hullgap.check(X, y).pairs[1].verdict == "separable" and check_logistic(X, y).finite


def test_iris_is_no_all_clear():
    iris = datasets.load_iris(as_frame=True)
    result = check_logistic(iris.data, pd.Series(iris.target_names[iris.target], name="species"))
    assert (result.finite, result.separation) == (False, "quasi-complete") and len(result.infinite) == 10
    assert "species=setosa stands apart from versicolor, virginica" in repr(result) and "Firth" in repr(result)


def test_the_first_level_is_the_reference_and_the_signs_are_for_the_last_class():
    table = pd.read_csv(TABLES / "factor.csv")
    assert check_logistic(table[["g"]], 1 - table.y).infinite == {"g=trt": -np.inf}
    reordered = table[["g"]].astype(pd.CategoricalDtype(["unused", "trt", "ctl"]))
    assert check_logistic(reordered, table.y).infinite == {"(intercept)": np.inf, "g=ctl": -np.inf}


def test_an_interaction_can_be_what_separates():
    table = pd.read_csv(TABLES / "inter.csv")
    assert check_logistic(table[["f", "g"]], table.y).finite
    result = check_logistic(table[["f", "g"]], table.y, interactions=["f:g"])
    assert result.infinite == {"f=b:g=v": np.inf} and result.reasons == ["all 2 rows with f=b:g=v have y=1"]
    assert "f=b:g=v, plus infinity" in str(verify(result.proof, table[["f", "g"]], table.y))


def test_aliased_columns_are_left_out_and_are_no_separation():
    X, y = blobs()
    X = (8 * X).round()
    result = check_logistic(np.column_stack([X, np.ones(60), X.sum(axis=1)]), y)
    assert result.finite and result.aliased == [2, 3] and "Aliased" in repr(result)


def test_a_dependence_that_one_row_breaks_is_none():
    X, y = blobs(200)
    X = np.column_stack([X, X[:, 0]])
    X[1, 2] += 1
    result = check_logistic(X, y)
    assert (result.aliased, result.infinite, result.separated_rows) == ([], {0: -np.inf, 2: np.inf}, [1])


def test_a_row_of_weight_zero_takes_no_part():
    X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    result = check_logistic(X, y, sample_weight=[5, 0, 1, 2])
    assert result.separation == "complete" and result.separated_rows == [0, 2, 3] and check_logistic(X, y).finite
    assert "Only 3 of 4 rows" in str(verify(result.proof, X, y))


def test_what_is_not_proved_is_said(monkeypatch, ticking_clock):
    ticking_clock(1e-6)
    X, y = blobs(200, 5)
    assert "UNDECIDED" in repr(result := check_logistic(X, y, max_time=1e-9)) and result.finite is None
    assert "nothing is proved" in str(verify(result.proof, X, y))
    monkeypatch.setattr(cones, "MAX_UNKNOWNS", 3)
    result = check_logistic(X, y := X[:, 0] > 0)
    assert result.separation == "complete" and np.isnan(list(result.infinite.values())).all()
    assert "past the limit" in result.notes[0] and "sign not proved" in str(verify(result.proof, X, y))
    with pytest.raises(hullgap.InputError, match="Choose fewer columns"):
        check_logistic(np.eye(3, 2000), [0, 1, 0])


def negated(plane):
    plane["integers"] = [str(-int(weight)) for weight in plane["integers"]]


@pytest.mark.parametrize(
    ("forge", "words"),
    [
        (lambda claim: claim.update(separation="none"), "show quasi-complete"),
        (lambda claim: claim.update(separation="complete"), "show quasi-complete"),
        (lambda claim: claim.pop("balance"), "show undecided"),
        (lambda claim: claim.pop("direction") and claim.update(separation="none"), "do not balance"),
        (lambda claim: negated(claim["direction"]), "loses a comparison"),
        (lambda claim: claim["other_directions"].append({"integers": ["1", "0", "0"]}), "loses a comparison"),
        (lambda claim: claim["bounds"][0].update(rows=[3], numerators=["1"]), "not about one coefficient"),
        (lambda claim: claim["bounds"][0].update(rows=[1], numerators=["1"]), "about a finite coefficient"),
        (lambda claim: claim["balance"].update(rows=[4], numerators=["1"]), "that is won"),
        (lambda claim: claim.update(verdict="separable"), "does not belong"),
    ],
)
def test_forgeries_fail(forge, words):
    X, y = [[0], [0], [0], [1], [1]], [0, 1, 0, 1, 1]
    proof = copy.deepcopy(check_logistic(X, y).proof)
    forge(proof["claims"][0])
    assert words in verify(proof, X, y).reason


def test_the_command(cli):
    arguments = "check", TABLES / "inter.csv", "--label", "y", "--logistic"
    assert cli(*arguments, "--require", "finite").status == 0
    outcome = cli(*arguments, "--interact", "F:g", "--proof", "proof", "--require", "finite")
    assert outcome.status == 1 and "NOT FINITE: quasi-complete" in outcome.out and "lines 8, 9" in outcome.out
    assert cli(*arguments, "--interact", "f:g", "--json").json["infinite"] == {"f=b:g=v": "inf"}
    assert "f=b:g=v, plus infinity" in cli("verify", "proof", TABLES / "inter.csv").out
    for option in ("--kernel rbf", "--norm 1", "--removal", "--suspects out", "--scale none", "--against rest"):
        assert f"{option.split()[0]} does not go with --logistic" in cli(*arguments, *option.split()).err


def test_endometrial(data):
    table = pd.read_csv(data / "tables/endometrial.csv")
    assert check_logistic(table.drop(columns="HG"), table.HG).infinite == {"NV": np.inf}


def test_check_logistic_gives_the_sign_of_an_infinite_estimate():
    table = pd.read_csv(TABLES / "factor.csv")
    result = hullgap.check_logistic(table[["g"]], table.y)
    assert not result.finite and result.infinite == {"g=trt": np.inf}


def test_check_logistic_with_three_classes():
    """One class stands apart from two that overlap, so the multinomial fit has no finite optimum."""
    table = pd.read_csv(TABLES / "three.csv")
    assert not hullgap.check_logistic(table[["x"]], table.y).finite
