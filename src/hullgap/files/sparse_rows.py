"""Sparse rows whose columns have names and types, as in ARFF, and how they become a matrix that is still sparse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, as_matrix
from hullgap.caching import cached_property
from hullgap.errors import InputError
from hullgap.files.arff_syntax import NUMBERS, Attribute
from hullgap.files.index_layout import IndexLayout
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import find_column, listed
from hullgap.files.table import Table

_MAX_CELLS = 2**28  # to which rows may be filled out


@dataclass(frozen=True)
class SparseRows(IndexedRows):
    """``X`` has a column for each attribute, the label among them: its numbers, or the places of its levels."""

    attributes: tuple[Attribute, ...] = ()
    weights: Floats | None = None
    has_header = True

    @cached_property
    def places(self) -> dict[str, int]:
        return {attribute.name: place for place, attribute in enumerate(self.attributes)}

    @cached_property
    def heading(self) -> Table:
        """The names alone, to find columns by."""
        return Table(
            self.name, pd.DataFrame(np.empty((0, len(self.places))), columns=list(self.places)), self.lines, True
        )

    def column(self, wanted: str | None, option: str) -> str:
        """Return the attribute that the value of an option names or numbers; by default, the last."""
        if wanted is None or wanted in self.places:
            return wanted or self.attributes[-1].name
        return find_column(self.heading, wanted, option)

    def table(self, names: Sequence[str] | None = None) -> Table:
        """Return those attributes, or all, with their omitted cells filled in."""
        attributes = self.attributes if names is None else [self.attributes[self.places[name]] for name in names]
        if len(self.lines) * len(attributes) > _MAX_CELLS:
            raise InputError(
                f"{self.name} has {len(self.lines):,} x {len(attributes):,} cells, which are too many to fill out as a "
                "table. Split the file, or train the model on sparse rows."
            )
        X = self.X if names is None else self.X[:, [self.places[name] for name in names]]
        frame = pd.DataFrame(
            {own.name: _cells(own, values) for own, values in zip(attributes, X.toarray().T, strict=True)}
        )
        return Table(
            self.name,
            frame,
            self.lines,
            has_header=True,
            ends_in_label=True,
            text_columns=frozenset(own.name for own in attributes if own.kind == "string"),
            has_nulls=True,
            weights=self.weights,
        )


def _cells(attribute: Attribute, values: Floats) -> Any:
    if attribute.kind in NUMBERS:
        return values
    codes = np.nan_to_num(values, nan=-1).astype(np.int64) if attribute.levels else np.full(len(values), -1)
    cells = pd.Categorical.from_codes(codes, list(attribute.levels))
    return cells if attribute.kind == "nominal" else np.asarray(cells, object)


@dataclass(frozen=True)
class SparseLayout(IndexLayout):
    """The attributes in use. A nominal one has a feature for each level but the first, which sparse rows omit."""

    attributes: tuple[Attribute, ...]
    label: str | None

    @classmethod
    def of(cls, attributes: Sequence[Attribute], label: str | None) -> "SparseLayout":
        return cls(sum(len(_features(own)) for own in attributes), 1, tuple(attributes), label)

    @property
    def features(self) -> list[str]:
        return self._names

    @cached_property
    def _names(self) -> list[str]:
        return [feature for attribute in self.attributes for feature in _features(attribute)]

    @property
    def is_numeric(self) -> Mask:
        return np.array([own.kind in NUMBERS for own in self.attributes for _ in _features(own)], bool)

    def by_attribute(self, X: Matrix) -> tuple[list[str], Ints, Matrix]:
        """Return the attributes' names, each feature's attribute, and encoded rows as numbers and places of levels."""
        counts = [len(_features(own)) for own in self.attributes]
        owners = np.arange(len(counts)).repeat(counts)
        places = np.concatenate([np.arange(1.0, count + 1) for count in counts])
        joining = sp.csr_array((places, owners, np.arange(self.width + 1)), (self.width, len(counts)))
        return [own.name for own in self.attributes], owners, X @ joining

    def matrix(self, rows: SparseRows, chosen: Mask | None = None) -> Matrix:
        """Return the chosen rows, or all, encoded. Their attributes are found by name."""
        self._require_attributes(rows)
        lines, X = rows.lines, sp.csr_array(rows.X[:, [rows.places[own.name] for own in self.attributes]])
        if chosen is not None:
            lines, X = lines[chosen], X[np.flatnonzero(chosen)]
        X.eliminate_zeros()
        for entry in np.flatnonzero(~np.isfinite(X.data))[:1]:
            raise InputError(
                f"{rows.name}, line {lines[np.searchsorted(X.indptr, entry, 'right') - 1]}: the value of "
                f"{self.attributes[X.indices[entry]].name!r} is missing or infinite, which sparse rows cannot hold. "
                "Give it one, or remove the row; or train with --drop."
            )
        firsts = np.cumsum([0, *(len(_features(own)) for own in self.attributes)])
        is_level = np.array([own.kind == "nominal" for own in self.attributes])[X.indices]
        columns = firsts[X.indices] + np.where(is_level, X.data - 1, 0).astype(np.int64)
        return as_matrix(sp.csr_array((np.where(is_level, 1.0, X.data), columns, X.indptr), (len(lines), self.width)))

    def _require_attributes(self, rows: SparseRows) -> None:
        if lacking := [own.name for own in self.attributes if own.name not in rows.places]:
            raise InputError(f"{rows.name} lacks columns that the model needs: {listed(lacking)}.")
        for own in self.attributes:
            theirs = rows.attributes[rows.places[own.name]]
            if theirs.levels != own.levels or (theirs.kind == "nominal") != (own.kind == "nominal"):
                raise InputError(
                    f"{rows.name} declares {own.name!r} in another way than the training file. Give both one header."
                )


def _features(attribute: Attribute) -> list[str]:
    if attribute.kind in NUMBERS:
        return [attribute.name]
    return [f"{attribute.name}={level}" for level in attribute.levels[1:]]


def sparse_layout_to_json(layout: SparseLayout) -> dict[str, Any]:
    levels = {own.name: list(own.levels) for own in layout.attributes if own.kind == "nominal"}
    return {"kind": "sparse", "names": [own.name for own in layout.attributes], "levels": levels, "label": layout.label}


def sparse_layout_from_json(fields: Any) -> SparseLayout:
    names, levels, label = fields["names"], fields["levels"], fields["label"]
    texts = [*names, *(level for own in levels.values() for level in own), label or ""]
    if not (names and all(isinstance(text, str) for text in texts) and len({*names, label}) == len(names) + 1):
        raise ValueError("columns that the file did not have")
    return SparseLayout.of(
        [
            Attribute(name, "nominal", tuple(levels[name])) if name in levels else Attribute(name, "numeric")
            for name in names
        ],
        label,
    )
