"""From a table's prepared rows to a design."""

from hullgap.arrays import Matrix
from hullgap.files.index_layout import IndexLayout
from hullgap.files.preparation import TableLayout
from hullgap.proofs.numbers import Numbers
from hullgap.separability.design import Design, DesignTerm


def design_of(X: Matrix, layout: TableLayout | IndexLayout, numbers: Numbers = Numbers.BINARY) -> Design:
    if isinstance(layout, IndexLayout):
        return Design(X, numbers, layout.features)
    terms, first = [], 0
    for column in layout.columns:
        columns, is_date = range(first, first + len(column.features)), bool(column.quantity and column.quantity.dates)
        terms.append(DesignTerm(column.name, columns, column.levels is not None, is_date))
        first += len(column.features)
    return Design(X, numbers, layout.features, terms)
