"""`verify` states the whole claim, and refuses whatever is not part of one."""

import json

import numpy as np
import pytest
import scipy.sparse as sp

import hullgap
from hullgap import SVC, NuSVC, check, kernels, verify
from tests.support import ROOT, blobs

FORMATS = ROOT / "tests/formats"
X, Y = blobs(18, 2, 9.0, 3)
TABLE = "a,b,g,y\n0,5,u,p\n2,1,v,p\n1,4,w,q\n3,2,u,q\n,3,v,q\n9,9,w,r\n4,0,u,p\n"


def test_the_space_and_the_pairs_are_stated():
    report = check(X, Y, norm=1, scale="standard", degree_time=0)
    result = verify(report.pairs[1].proof, X, Y)
    assert (result.shape, result.kernel, result.norm, result.scale) == ((18, 2), kernels.Linear(), 1, "standard")
    (pair,) = result.pairs
    assert (pair.classes, pair.rows, pair.verdict, result.total_pairs) == ((0, 2), 12, "separable", 3)
    assert (pair.lower, pair.upper) == (report.pairs[1].distance.lower, report.pairs[1].distance.upper)
    assert "18 rows, 2 columns, standardised, kernel Linear(), norm 1, 1 of 3 pairs" in str(result)
    assert result.notes == ["Nothing is claimed about: 0 / 1, 1 / 2."]


def test_a_certificate_states_its_problem():
    weights = np.arange(18) % 4
    result = verify(SVC(C=2.5).fit(X, Y, weights).certify(X, Y, weights), X, Y)
    assert [pair.C for pair in result.pairs] == [2.5] * 3
    assert "C = 2.5" in str(result) and "weights, from 1 to 3" in str(result) and "Only 13 of 18 rows" in str(result)
    result = verify(NuSVC(nu=0.5).fit(X, Y).certify(X, Y), X, Y)
    assert result.pairs[0].mu == pytest.approx(1 / 3) and "mu = 0.333" in str(result)


def test_a_scale_of_the_proofs_own_is_named():
    proof = check(X, Y, degree_time=0).pairs[0].proof
    distance = proof["claims"][0]["distance"]
    distance |= {"spread": [0.5, 0.5], "lower": 1.9 * distance["lower"], "upper": 2.1 * distance["upper"]}
    assert verify(proof, X, Y).scale == "custom"


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from objects_in(entry)


@pytest.mark.parametrize("name", ["check-1.json", "certificate-1.json"])
def test_an_unknown_key_is_refused_anywhere(name, cli, tmp_path):
    proof = json.loads((FORMATS / name).read_text())
    options = [] if "preparation" in proof else ["--label", "kind", "--drop", "id,colour"]

    def status():
        (tmp_path / "proof").write_text(json.dumps(proof))
        return cli("verify", "proof", FORMATS / "table.csv", *options).status

    assert status() == 0
    for fields in list(objects_in(proof)):
        fields["remark"] = "separable"
        assert status() == 1, list(fields)
        del fields["remark"]


def test_even_a_plain_proof_has_the_newest_format():
    for proof in (check(X, Y, degree_time=0).proof, SVC(kernel="linear").fit(X, Y).certify(X, Y)):
        assert proof["hullgap_proof"] == 5 and verify(proof, X, Y)


def test_fields_that_do_not_apply_are_refused():
    verdicts = check(X, Y, degree_time=0).proof
    gaussian = check(X, Y, kernel="rbf", degree_time=0).proof
    in_norm_1 = check(X, Y, norm=1, degree_time=0).proof["claims"]
    certificate = SVC(kernel="linear").fit(X, Y).certify(X, Y)
    other_C = SVC(kernel="linear", C=2).fit(X, Y).certify(X, Y)["claims"]
    first, second, _ = verdicts["claims"]
    curved = gaussian["claims"][0]
    optimal = certificate["claims"][0]
    free = optimal["objective"] | {"C": 0, "lower": 0, "upper": 0, "rows": [], "multipliers": [], "w": [0, 0]}
    blank = {"classes": [0, 1], "verdict": "undecided", "strength": "none"}
    near = {"classes": [0, 1], "verdict": "overlapping", "strength": "tolerance", "tolerance": 20.0}
    for proof, claims, reason in [
        (verdicts | {"hullgap_proof": 1, "weights": [1] * 18}, [first], "takes no weights"),
        (verdicts | {"hullgap_proof": 1, "numbers": "decimal"}, [first], "does not belong"),
        (verdicts | {"shares": True}, [first], "does not belong"),
        (verdicts, [first | {"tolerance": 1.0}], "needs no tolerance"),
        (verdicts, [first | {"separated_rows": [0]}], "only touching"),
        (verdicts, [first | {"mu": 0.5}], "does not belong"),
        (verdicts, [first | {"least_degree": {"above": 0, "degree": 1}}], "by a plane"),
        (verdicts, [first | {"verdict": "undecided", "strength": "none"}], "its witnesses show separable"),
        (verdicts, [near | {"distance": first["distance"] | {"lower": 0}}], "not small"),
        (verdicts, [blank], "claims nothing"),
        (verdicts, [first, first], "two claims"),
        (verdicts, [first, in_norm_1[1]], "different norms"),
        (verdicts, [second, optimal], "different types"),
        (verdicts, [first, blank | {"classes": [2, None]}], "against the rest"),
        (gaussian, [curved | {"distance": curved["distance"] | {"direction": [1, 0]}}], "does not belong"),
        (certificate, [optimal, other_C[1]], "different values of C"),
        (certificate, [optimal | {"objective": free, "gap": 0}], "not positive"),
        (certificate, [optimal | {"gap": float("inf")}], "not finite"),
    ]:
        assert reason in verify(proof | {"claims": claims}, X, Y).reason


def test_a_repeated_key_is_refused(tmp_path):
    (tmp_path / "proof").write_text('{"hullgap_proof": 1, "claims": [], "claims": []}')
    with pytest.raises(hullgap.InputError, match="given twice"):
        hullgap.load(tmp_path / "proof")


def test_a_label_cannot_add_a_line():
    labels = np.array(["a\nb / c: separable (exact)", "b", "c"])[Y]
    assert len(str(verify(check(X, labels, degree_time=0).proof, X, labels)).splitlines()) == 5


@pytest.fixture
def recorded(cli, tmp_path):
    """Returns the proof that `check` writes for a table."""

    def make(*options, table=TABLE):
        (tmp_path / "t.csv").write_text(table)
        assert cli("check", "t.csv", "--label", "y", "--proof", "proof", "--degree-time", 0, *options).status == 0
        return json.loads((tmp_path / "proof").read_text())

    return make


def forged(cli, tmp_path, proof, rows, labels, *options):
    """Verify a true proof about other rows, under a record that makes those rows of the file."""
    claims = check(rows, labels, kernel=kernels.Gaussian(1.0) if "gamma" in proof["kernel"] else "linear").proof
    (tmp_path / "proof").write_text(json.dumps(claims | {"preparation": proof["preparation"]}))
    return cli("verify", "proof", "t.csv", *options)


def test_the_command_states_the_rows_and_columns_used(recorded, cli):
    recorded("--drop", "b", "--classes", "p,q", "--kernel", "rbf", "--scale", "range")
    found = cli("verify", "proof", "t.csv", "--json").json
    assert (found["kernel"]["name"], found["scale"], found["shape"]) == ("gaussian", "range", [5, 4])
    text = cli("verify", "proof", "t.csv").out
    assert all(note in text for note in found["notes"])
    for words in ("5 of the file's 7", "another class: 1 row", "incomplete: 1 row", "used: a, g.", "dropped: b."):
        assert words in text


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", ["none", "standard"])
def test_a_recorded_scaling_cannot_round_rows_together(kernel, kind, recorded, cli, tmp_path):
    proof = recorded("--kernel", kernel, table="a,y\n0,p\n1,p\n8,q\n9,q\n")
    proof["preparation"]["scaling"] = {"kind": kind, "fill": [4.5], "centre": [1e30], "spread": [1.0]}
    outcome = forged(cli, tmp_path, proof, np.full((4, 1), -1e30), list("ppqq"))
    assert outcome.status == 1 and "not those of these rows" in outcome.out


def test_a_true_scaling_that_rounds_rows_together_says_so(recorded, cli, tmp_path):
    table = "a,y\n1e-30,p\n2e-30,q\n2,q\n"
    proof = recorded("--kernel", "rbf", "--scale", "range", table=table)
    assert "rounds distinct rows together: 3 become 2" in cli("verify", "proof", "t.csv").out
    outcome = forged(cli, tmp_path, proof | {"kernel": {}}, [[-1.0], [-1.0], [1.0]], list("pqq"))
    assert outcome.status == 1 and "as given" in outcome.out


def test_a_record_cannot_choose_the_filled_values(recorded, cli, tmp_path):
    proof = recorded("--missing", "impute", table="a,y\n0,p\n1,p\n2,p\n,q\n9,q\n")
    assert "Missing values in 1 row" in cli("verify", "proof", "t.csv").out
    proof["preparation"]["scaling"]["fill"] = [8.0]
    assert forged(cli, tmp_path, proof, np.c_[[0.0, 1, 2, 8, 9]], list("pppqq")).status == 1


def test_a_record_cannot_merge_levels(recorded, cli, tmp_path):
    proof = recorded("--categorical", "g", table="g,y\nu,p\nv,p\nw,q\nw,q\n")
    proof["preparation"]["layout"]["columns"][0]["levels"] = {"u": "u"}
    assert "a level" in forged(cli, tmp_path, proof, np.c_[[1.0, 0, 0, 0]], list("ppqq")).out


def test_a_record_cannot_use_the_label_or_rename_columns(recorded, cli, tmp_path):
    proof = recorded(table="a,y\n0,0\n1,0\n0,1\n1,1\n")
    layout = proof["preparation"]["layout"]
    layout["columns"][0]["name"] = "y"
    assert "takes the label" in forged(cli, tmp_path, proof, np.c_[[0.0, 0, 1, 1]], [0, 0, 1, 1]).out
    layout |= {"source": ["y", "z"], "has_header": False, "columns": [{"name": "z", "levels": None}]}
    swapped = np.c_[[0.0, 0, 1, 1]], [0, 1, 0, 1]
    assert "Label: a. Columns used: y." in forged(cli, tmp_path, proof, *swapped).out
    assert forged(cli, tmp_path, proof, *swapped, "--label", "y").status == 1


def test_proofs_of_every_kind_in_format_1_hold():
    for case in json.loads((FORMATS / "proofs-1.json").read_text()):
        result = verify(case["proof"], case["X"], case["y"])
        assert result, (case["name"], result.reason)


def test_a_proof_in_format_2_holds():
    rows = sp.csr_array(([1.0, 2.0, 1.0, 3.0], [7, 2**20, 7, 2**24 - 1], [0, 1, 2, 4]), (3, 2**24))
    proof = hullgap.load(FORMATS / "wide-2.json")
    assert verify(proof, rows, [0, 0, 1]).pairs[0].verdict == "separable"
