"""Ids that repeat, however they are named and written, keep noise from scoring well."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

PATIENTS = np.repeat(np.arange(60), 4)


@pytest.fixture
def visits():
    """Each patient has four rows that are nearly the same, and a label that is a coin toss."""
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 12))[PATIENTS] + 0.05 * random.normal(size=(240, 12))
    return (
        pd.DataFrame(X.round(3))
        .add_prefix("m")
        .assign(patient_id=PATIENTS + 100, y=random.integers(2, size=60)[PATIENTS])
    )


def validated(cli, table, *options):
    table.to_csv("t.csv", index=False)
    return cli("train", "t.csv", "--label", "y", "--cv", "--json", *options)


@pytest.mark.parametrize("options", [["--keep", "patient_id"], ["--categorical", "patient_id"]])
def test_an_id_that_is_used_is_still_the_groups(options, visits, cli):
    result = validated(cli, visits, *options).json
    assert result["groups"] == "patient_id" and result["cv_accuracy"] < 0.7


@pytest.mark.parametrize("name", ["patient_nbr", "USUBJID", "PATNO", "Subject#", "MRN"])
def test_other_names_of_a_subject(name, visits, cli):
    assert validated(cli, visits.rename(columns={"patient_id": name})).json["groups"] == name


@pytest.mark.parametrize("is_subject", [True, False])
def test_codes_whose_rows_share_their_label_are_pointed_at(is_subject, visits, cli):
    codes = PATIENTS if is_subject else np.arange(240) % 60
    said = validated(cli, visits.drop(columns="patient_id").assign(seq=codes)).err
    assert ("share a value of seq" in said) == is_subject


def test_two_ids_that_cross_are_asked_about_and_nested_ones_are_not(visits, cli):
    crossed = visits.assign(doctor_id=np.arange(240) % 41)
    assert "Both 'doctor_id' and 'patient_id' repeat" in validated(cli, crossed).err
    assert validated(cli, crossed, "--groups", "patient_id").json["cv_accuracy"] < 0.7
    assert validated(cli, visits.assign(doctor_id=PATIENTS // 2)).json["groups"] == "doctor_id"


@pytest.mark.parametrize("options", [[], ["--groups", "patient_id"]])
def test_an_id_that_is_written_once_for_its_rows_is_asked_about(options, visits, cli):
    visits["patient_id"] = visits.patient_id.where(np.arange(240) % 4 == 0)
    refused = validated(cli, visits, *options)
    assert refused.status == 2 and "Fill it in" in refused.err
    assert validated(cli, visits, "--groups", "none").status == 0


def test_a_merged_cell_belongs_to_all_its_rows(visits, cli):
    visits[["patient_id", *visits.columns.drop("patient_id")]].to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    for first in range(2, 242, 4):
        book.active.merge_cells(f"A{first}:A{first + 3}")
    book.save("t.xlsx")
    merged = cli("train", "t.xlsx", "--label", "y", "--cv", "--json").json
    assert merged["cv_accuracy"] == validated(cli, visits).json["cv_accuracy"] < 0.7
