"""Nothing in a table that could carry signal is dropped, merged or filled on a guess."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import hullgap


def write(name, *lines, encoding="utf-8"):
    Path(name).write_text("\n".join(lines) + "\n", encoding, newline="\r\n")


def write_levels(levels, label="y"):
    write("t.csv", f"kind,{label}", *(f"{level},{row % 2}" for row, level in enumerate(levels)))


def features(cli, *options):
    trained = cli("train", "t.csv", "--label", "y", "-o", "model", *options)
    assert trained.status == 0, trained.err
    return hullgap.load("model").get_feature_names_out().tolist()


def predictions(cli, name="new.csv"):
    return cli("predict", "model", name, "--json").json["predictions"]["prediction"]


# Levels


@pytest.mark.parametrize(
    ("spellings", "count"),
    [
        (["Yes", "yes", "YES", " no", "No"], 2),
        (["Y", "y", "N", "n"], 2),
        (["New York", "new  york", "Paris"], 2),
        (["AA", "Aa", "aa"], 3),
        (["A/A", "A/a", "a/a"], 3),
        (["A", "a", "B", "b"], 4),
        (["Co", "CO", "Ni"], 3),
        (["250.1", "250.10", "V10"], 3),
        (["EU", "NA", "APAC"], 3),
        (["north", "NA", "south"], 2),
        (["none", "mild", "severe"], 3),
        (["Na", "K", "Ca", "NA"], 3),
        (["Wild", "Het", "Null"], 3),
        (["1 mW", "1 MW", "2 mW"], 3),
        (["007", "07", "7", "8"], 4),
    ],
)
def test_spellings_are_one_level_only_where_they_cannot_be_codes(spellings, count, cli):
    write_levels(spellings * 6)
    assert len(features(cli)) == count


def test_levels_that_were_kept_apart_are_predicted_apart(cli):
    write("t.csv", "gene,y", *["AA,well", "Aa,well", "aa,ill"] * 6)
    write("new.csv", "gene", "aa", "aa", "AA")
    assert len(features(cli)) == 3 and predictions(cli) == ["ill", "ill", "well"]


def test_categories_that_differ_in_case_stay_apart():
    genotype = pd.Categorical(["AA"] * 10 + ["Aa"] * 10 + ["aa"] * 6)
    X = pd.DataFrame({"age": np.arange(26) * 7 % 13, "genotype": genotype})
    assert hullgap.check_logistic(X, [0, 1] * 10 + [1] * 6).separation == "quasi-complete"


@pytest.mark.parametrize(
    ("others", "last", "options"),
    [
        (["250.1", "V10"], "250.10", ""),
        (["250.1", "410.2"], "250.10", "--categorical kind"),
        (["north", "south"], "NA", "--keep kind"),
        (["north", "south"], "", "--missing impute"),
    ],
)
def test_a_level_with_only_cases_has_no_finite_fit_and_the_proof_holds(others, last, options, cli):
    rows = [f"{level},{row % 2}" for level in others for row in range(10)] + [f"{last},1"] * 6
    write("t.csv", "kind,y", *rows)
    result = cli("check", "t.csv", "--label", "y", "--logistic", "--proof", "proof", "--json", *options.split()).json
    assert result["finite"] is False and result["shape"][0] == 26
    assert cli("verify", "proof", "t.csv").status == 0


@pytest.mark.parametrize(("levels", "each", "is_used"), [(25, 8, True), (50, 2, True), (120, 1, False)])
def test_a_factor_is_used_however_many_levels_it_has_if_they_repeat(levels, each, is_used, cli):
    centres = np.repeat([f"H{level:03}" for level in range(levels)], each)
    pd.DataFrame({"centre": centres, "age": np.arange(len(centres)) % 53, "y": np.arange(len(centres)) % 2}).to_csv(
        "t.csv", index=False
    )
    assert len(features(cli)) == 1 + levels * is_used


def test_a_first_column_that_counts_up_is_no_id_unless_it_is_named_so():
    X, y = pd.DataFrame({"day": range(1, 41), "arm": ["a", "b"] * 20}), [0] * 20 + [1] * 20
    assert {hullgap.check_logistic(rows, y).separation for rows in (X, X[["arm", "day"]])} == {"complete"}
    report = hullgap.check_logistic(X.rename(columns={"day": "id"}), y)
    assert report.finite and "with 1 column left out" in repr(report)


def test_numerals_that_a_frame_declares_to_be_text_are_codes_or_asked_about():
    X = pd.DataFrame({"code": ["250.1", "250.10", "3"] * 8})
    assert hullgap.check(X, [0, 1, 0] * 8).verdict == "separable"
    with pytest.raises(hullgap.InputError, match=r"'code' holds numerals as text.*TableEncoder"):
        hullgap.check(pd.DataFrame({"code": np.arange(40).astype(str)}), [0, 1] * 20)


def test_measurements_that_are_stored_as_text_are_numbers():
    X = pd.DataFrame({"mass": (np.arange(40) / 8).astype(str)})
    report = hullgap.check(X, np.arange(40) // 20)
    assert report.shape == (40, 1) and "stored as text: mass" in repr(report)


# Cells


def test_a_sheet_and_its_csv_have_the_same_percentages(cli):
    book = openpyxl.Workbook()
    book.active.append(["rate", "y"])
    for rate in range(5, 96, 3):
        book.active.append([rate / 100, "high" if rate > 50 else "low"])
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save("t.xlsx")
    write("new.csv", "rate", "10%", "20%", "80%", "90%")
    cli("train", "t.xlsx", "--label", "y", "--kernel", "linear", "-o", "model")
    assert predictions(cli) == ["low", "low", "high", "high"]


def test_years_of_two_digits_keep_their_order(cli):
    write("t.csv", "born,y", *(f"25/03/{year % 100},{int(year < 1960)}" for year in range(1940, 2000, 2)))
    assert cli("check", "t.csv", "--label", "y", "--json").json["verdict"] == "separable"


def test_none_among_counts_is_asked_about(cli):
    write("t.csv", "smoked,y", *(f"{'none' if row % 2 else 10 + row},{row % 2}" for row in range(40)))
    refused = cli("train", "t.csv", "--label", "y")
    assert refused.status == 2 and "'none' in column 'smoked'" in refused.err and "--na" in refused.err
    assert features(cli, "--na", "none") == ["smoked"]


def test_numbers_with_a_trailing_minus_are_negative(cli):
    write("t.csv", "balance,y", *(f"{10 + row}.50{'-' * (row % 2)},{row % 2}" for row in range(40)))
    assert cli("check", "t.csv", "--label", "y", "--json").json["verdict"] == "separable"


def write_column(cells):
    pd.DataFrame({"v": cells, "y": np.arange(len(cells)) * 2 // len(cells)}).to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        ("mW", "5 MW", "another unit"),
        ("mm", "5 mM", "another unit"),
        ("months", "5", "has no unit"),
        ("mL", "5 ml", None),
        ("kg", "5 KG", None),
        ("kg", "0", None),
    ],
)
def test_an_amount_that_may_be_in_another_unit_is_asked_about(usual, odd, words, cli):
    write_column([odd, *(f"{amount} {usual}" for amount in range(6, 36))])
    checked = cli("check", "t.csv", "--label", "y")
    assert words in checked.err and checked.status == 2 if words else "31 rows, 1 column" in checked.out
    assert (cli("check", "t.csv", "--label", "y", "--keep", "v").status == 2) == (words == "another unit")


@pytest.mark.parametrize(
    ("form", "later", "is_refused"),
    [
        ("${}", "¥5", True),
        ("{}", "5%", True),
        ("{} mW", "5 MW", True),
        ("{}%", "$5", True),
        ("${}", "5", False),
        ("0.{:02}", "5%", False),
        ("{}00%", "500%", False),
    ],
)
def test_a_later_file_must_have_the_unit_of_training(form, later, is_refused, cli):
    write_column([form.format(amount) for amount in range(30)])
    write("new.csv", "v", later)
    assert features(cli) == ["v"]
    assert ("not in the unit of training" in cli("predict", "model", "new.csv").err) == is_refused


MONTHS = pd.date_range("1998-01-01", periods=48, freq="MS")


@pytest.mark.parametrize("form", ["%b-%y", "%b %Y", "%B %Y", "%Y-%m", "%A, %d %B %Y", "period"])
def test_months_and_weekdays_are_dates(form):
    X = pd.DataFrame({"when": MONTHS.to_period() if form == "period" else MONTHS.strftime(form)})
    days = hullgap.TableEncoder(scale="none").fit_transform(X)[:, 0]
    assert days.tolist() == (MONTHS - pd.Timestamp("1970-01-01")).days.tolist()


def test_a_time_of_day_is_its_share_of_the_day():
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=24, freq="h").time})
    assert hullgap.TableEncoder(scale="none").fit_transform(X)[:, 0] == pytest.approx(np.arange(24) / 24)


@pytest.mark.parametrize("form", ["{}-Jan", "USD {}", "R$ {}", "1.{}*"])
def test_numbers_in_an_unknown_form_are_no_free_text(form, cli):
    write_column([form.format(amount) for amount in range(1, 31)])
    assert "column 'v'" in cli("check", "t.csv", "--label", "y").err.rpartition("error:")[2]


def test_a_named_code_is_missing_in_typed_columns_too():
    days = pd.to_datetime(["2020-01-01", "2020-01-03", "2099-12-31"])
    X = pd.DataFrame({"day": days, "x": np.float32([1, 3, -99.9])})
    encoded = hullgap.TableEncoder(na=["2099-12-31", -99.9], scale="none").fit_transform(X)
    assert encoded[2].tolist() == encoded[:2].mean(axis=0).tolist()


# Encodings


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_short_file_is_decoded_as_the_training_file_was_or_as_unicode(encoding, cli):
    levels = ["Montréal", "sévère", "Québec", "North"]
    rows = [f"{40 + row * 7 % 23}.5;{levels[row % 4]};{'yes' if row % 4 == 1 else 'no'}" for row in range(60)]
    write("t.csv", "x;site;y", *rows, encoding="cp1252")
    write("new.csv", "x;site", "54.9;sévère", "47.8;North", "62.4;North", encoding=encoding)
    assert "site=sévère" in features(cli, "--kernel", "linear") and predictions(cli) == ["yes", "no", "no"]


def test_a_few_words_among_many_numbers_are_decoded_rightly(cli):
    rows = [f"{40 + row * 7 % 23}.5;{['North', 'South'][row % 2]};{row % 3}" for row in range(300)]
    write("t.csv", "возраст;site;y", *rows, encoding="cp1251")
    assert "возраст" in features(cli)


# Which lines are rows


def test_a_last_row_with_the_level_average_is_a_row(cli):
    levels = ["poor", "good", "average"]
    write("t.csv", "age,credit,y", *(f"{20 + row * 7 % 41},{levels[row % 3]},{int(row % 3 > 0)}" for row in range(60)))
    write("new.csv", "age,credit", "30,good", "40,poor", "50,good", "40,average")
    assert cli("train", "t.csv", "--label", "y", "-o", "model", "--json").json["shape"][0] == 60
    assert len(predictions(cli)) == 4


@pytest.mark.parametrize("is_true", [True, False])
def test_rows_of_mean_and_deviation_are_skipped_if_they_add_up(is_true, cli):
    x, y = np.random.default_rng(0).normal(100, 5, (2, 30)).round(1)
    rows = [f"p{row},{a},{b}" for row, (a, b) in enumerate(zip(x, y, strict=True))]
    below = [f"Mean,{x.mean():.2f},{y.mean():.2f}", f"SD,{x.std(ddof=1):.2f},{y.std(ddof=1):.2f}"]
    write("t.csv", "plot,nitrogen,crop", *rows, *(below if is_true else ["Mean,80,120"]))
    trained = cli("train", "t.csv", "--label", "crop", "--json")
    if is_true:
        assert trained.json["shape"][0] == 30 and trained.json["reading"]["left_out_rows"][0]["lines"] == [32, 33]
    else:
        assert trained.status == 2 and "line 32" in trained.err
        assert cli("train", "t.csv", "--label", "crop", "--keep", "plot", "--json").json["shape"][0] == 31


def test_a_footnote_as_a_spreadsheet_saves_it_is_no_class(cli):
    rows = (f"{'xy'[row % 2]},{row * 1.5},{row % 7}" for row in range(30))
    write("t.csv", "kind,a,b", *rows, ",,", "Source: survey 2021,,")
    assert cli("train", "t.csv", "--label", "kind", "--json").json["classes"] == ["x", "y"]


def test_a_header_of_wavelengths_is_not_predicted(cli):
    X = np.random.default_rng(0).normal(size=(40, 4)).round(3)
    frame = pd.DataFrame(X, columns=[400, 450, 500, 550])
    frame.assign(y=np.where(X[:, 0] > 0, "a", "b")).to_csv("t.csv", index=False)
    frame[:3].to_csv("new.csv", index=False)
    assert len(features(cli)) == 4 and len(predictions(cli)) == 3


def test_a_column_may_be_named_like_one_of_its_levels(cli):
    write("t.csv", "dose,cured", *(f"{2 * row + 3},{'cured' if row % 3 else 'not cured'}" for row in range(24)))
    assert cli("check", "t.csv", "--label", "cured", "--proof", "proof", "--json").json["shape"] == [24, 1]
    assert cli("verify", "proof", "t.csv").status == 0


def test_a_codebook_before_the_data_is_passed_over(cli):
    with pd.ExcelWriter("t.xlsx") as book:
        codebook = pd.DataFrame({"variable": ["x", "y"], "meaning": ["dose", "outcome"]})
        codebook.to_excel(book, sheet_name="Codebook", index=False)
        pd.DataFrame({"x": np.arange(20) * 1.5, "y": [0, 1] * 10}).to_excel(book, sheet_name="Data", index=False)
    assert cli("check", "t.xlsx", "--label", "y", "--proof", "proof", "--json").json["shape"] == [20, 1]
    assert cli("verify", "proof", "t.xlsx").status == 0
