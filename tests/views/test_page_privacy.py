"""The page and the table of suspects are passed on, so they show no cell of a column that takes no part."""

import itertools
from pathlib import Path

import pandas as pd
import pytest

NAMES = [f"Secret {first}{second}" for first, second in itertools.product("abcdefgh", "vwxyz")]
CODES = [f"secret-{i}" for i in range(40)]


def outputs(cli, columns, *options):
    labels = ["ill" if (i > 19) ^ (i in (3, 36)) else "well" for i in range(40)]
    pd.DataFrame(columns | {"x": [i * 1.5 + 0.125 for i in range(40)], "y": labels}).to_csv("t.csv", index=False)
    command = "check t.csv --label y --degree-time 0 --html page.html --suspects s.csv"
    result = cli(*command.split(), *options)
    assert result.status == 0, result.err
    page = Path("page.html").read_text()
    assert "<td>4.625</td><td>ill</td>" in page
    return page, Path("s.csv").read_text()


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"contact": CODES}, ["--drop", "contact"]),
        ({"id": CODES}, ["--drop", "id"]),
        ({"id": CODES}, ["--columns", "x"]),
        ({"ward": ["secret-a", "secret-b"] * 20}, ["--drop", "ward"]),
        ({"name": NAMES}, []),
        ({"patient": NAMES}, []),
        ({"patient": [name.replace(" ", "") for name in NAMES]}, []),
        ({"user": [f"{code}@example.org" for code in CODES]}, []),
        ({"remark": ["secret", "Secret", "secret", "other"] * 3 + [None] * 28}, []),
    ],
)
def test_no_cell_of_a_dropped_column_is_shown(columns, options, cli):
    page, suspects = outputs(cli, columns, *options)
    assert "secret" not in (page + suspects).lower()


def test_an_id_of_codes_is_in_the_table_of_suspects_alone(cli):
    page, suspects = outputs(cli, {"name": NAMES, "id": CODES})
    assert "secret" not in page.lower()
    assert suspects.startswith("line,id,label,") and "\n5,secret-3,ill," in suspects and "Secret" not in suspects


def test_the_label_is_shown_however_far_to_the_right(cli):
    wide = {f"c{column}": [0.5] * 40 for column in range(35)}
    pd.DataFrame({"x": range(40)} | wide | {"y": [(i > 19) ^ (i == 3) for i in range(40)]}).to_csv("t.csv", index=False)
    assert cli(*["check", "t.csv", "--label", "y", "--degree-time", "0", "--html", "page.html"]).status == 0
    assert '>c28</th><th scope="col">y</th>' in Path("page.html").read_text()
