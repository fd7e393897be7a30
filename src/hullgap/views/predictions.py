"""Predictions as CSV."""

import csv
import io

import pandas as pd

from hullgap.arrays import Array
from hullgap.files.cells import spelling
from hullgap.text import cell


def predictions_csv(columns: list[tuple[str, Array]], with_header: bool) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if with_header:
        writer.writerow([cell(name) for name, _ in columns])
    writer.writerows(zip(*(_cells(values) for _, values in columns), strict=True))
    return text.getvalue().encode(errors="replace")


def _cells(values: Array) -> list[str]:
    codes, distinct = pd.factorize(values)
    texts = [cell(spelling(value)) for value in distinct]
    return [texts[code] for code in codes.tolist()]
