"""Each row and column of a file is used or listed, and predictions can be lined up with it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hullgap


@pytest.fixture
def survey(cli):
    """Lines 4 to 43 are rows. Line 6 has no label, line 9 no age, and line 44 is their total."""
    ages = 20 + np.arange(40) * 7 % 41
    rows = [[100 + row, f"note {row}", age, "", "old" if age > 40 else "young"] for row, age in enumerate(ages)]
    rows[2][4] = rows[5][2] = ""
    rows.append(["", "Total", ages.sum() - ages[5], "", ""])
    lines = ["A survey", "", "id,remark,age,blank,y", *(",".join(map(str, row)) for row in rows)]
    Path("t.csv").write_text("\n".join(lines) + "\n")


def test_every_line_and_column_is_used_or_listed_with_its_reason(survey, cli):
    reading = cli("check", "t.csv", "--label", "y", "--json").json["reading"]
    assert [entry["lines"] for entry in reading["left_out_rows"]] == [[44], [6], [9]]
    assert [entry["lines"] for entry in reading["other_lines"]] == [[1]] and reading["rows"] == 38
    assert reading["columns"] == ["age"]
    assert [entry["name"] for entry in reading["left_out_columns"]] == ["id", "remark", "blank"]
    assert cli("train", "t.csv", "--label", "y", "--json").json["reading"]["rows"] == 39


@pytest.mark.parametrize("options", [[], ["--logistic"]])
def test_the_verdict_says_what_was_left_out(options, survey, cli):
    verdict = cli("check", "t.csv", "--label", "y", *options).out.splitlines()[1]
    assert verdict.endswith("with 3 rows and 3 columns left out")
    Path("clean.csv").write_text("x,y\n1,a\n2,a\n3,b\n")
    assert "left out" not in cli("check", "clean.csv", "--label", "y", *options).out


def test_the_verdict_on_a_frame_says_so_too():
    report = hullgap.check(pd.DataFrame({"x": [0, 1, np.nan, 3, 4]}), ["a", "a", "a", "b", None])
    assert report.left_out == "2 rows" and "with 2 rows left out" in repr(report)


@pytest.mark.parametrize(
    ("text", "heading", "lines"),
    [
        ("x\n1\n9\n", "prediction", [2, 3]),
        ("New rows\n\nx,z\n1,0\n\n9,0\n", "line,prediction", [4, 6]),
        ("New rows\n\nid,x\n7,1\n8,9\n", "id,prediction", [4, 5]),
        ("New rows\n\nid,x\n7,1\n7,9\n", "id,line,prediction", [4, 5]),
    ],
)
def test_predictions_carry_the_line_where_neither_their_order_nor_an_id_tells_it(text, heading, lines, cli):
    pd.DataFrame({"id": range(40), "x": np.arange(40) / 4, "y": np.arange(40) // 20}).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "-o", "model")
    Path("new.csv").write_text(text)
    assert cli("predict", "model", "new.csv").out.splitlines()[0] == heading
    assert cli("predict", "model", "new.csv", "--json").json["predictions"]["line"] == lines


def test_predictions_carry_no_name(cli):
    pd.DataFrame({"who": [f"person {row}" for row in range(40)], "x": range(40), "y": [0, 1] * 20}).to_csv(
        "t.csv", index=False
    )
    cli("train", "t.csv", "--label", "y", "-o", "model")
    assert cli("predict", "model", "t.csv").out.splitlines()[0] == "prediction"


def test_values_far_outside_the_training_range_are_named(cli):
    pd.DataFrame({"x": np.arange(11), "y": np.arange(11) // 6}).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "-o", "model")
    Path("new.csv").write_text("x\n-10\n20\n20.5\n-11\n")
    predicted = cli("predict", "model", "new.csv", "--json")
    assert predicted.json["reading"]["far_values"] == {"x": [4, 5]} and "x (line 4, 5)" in predicted.err


@pytest.mark.parametrize(("odd", "is_named"), [(-999, True), (9999, True), (-1, False), (-500, False)])
def test_a_likely_code_is_pointed_at(odd, is_named, cli):
    pd.DataFrame({"x": np.r_[odd, odd, 0:38], "y": [0, 1] * 20}).to_csv("t.csv", index=False)
    assert (f"--na={odd}" in cli("check", "t.csv", "--label", "y").err) == is_named


def test_a_named_code_is_missing_in_the_model_in_the_label_and_in_a_proof(cli):
    table = pd.DataFrame({"x": np.r_[-999, 1:40.0], "y": np.r_[1, 0, -999, np.arange(3, 40) // 20]})
    table.to_csv("t.csv", index=False)
    trained = cli("train", "t.csv", "--label", "y", "--na=-999", "--scale", "none", "-o", "model", "--json").json
    assert trained["classes"] == [0, 1] and hullgap.load("model").transform(table)[0] == np.median(np.r_[1, 3:40])
    assert cli("check", "t.csv", "--label", "y", "--json", "--classes", "0,1").json["verdict"] == "overlapping"
    assert cli("check", "t.csv", "--label", "y", "--na=-999", "--proof", "p", "--json").json["verdict"] == "separable"
    assert "Taken for missing: -999" in cli("verify", "p", "t.csv").out
    Path("new.csv").write_text("x\nrefused\n3\n")
    assert "--na" in cli("predict", "model", "new.csv").err
    assert cli("predict", "model", "new.csv", "--na", "refused", "--json").json["rows"] == 2
