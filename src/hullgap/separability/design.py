"""Rows with what their columns mean: names, the levels of factors, and interactions. No text is ever evaluated."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense, standard_spread
from hullgap.errors import InputError
from hullgap.proofs.numbers import Numbers
from hullgap.text import some

Interactions = Sequence[Sequence[Any]]

_MAX_NAMED_COLUMNS = 20
_MAX_INTERACTION_ENTRIES = 10**8  # of an interaction


class DesignTerm(NamedTuple):
    """A user's column, or a product of several, and the columns of the design that it gives."""

    name: Any
    columns: range
    is_factor: bool = False  # whether those are indicators of its levels
    is_date: bool = False  # whether it holds days since 1970


@dataclass(frozen=True)
class Design:
    """Without ``names`` the columns go by their positions, and without ``terms`` each is a term of its own."""

    X: Matrix
    numbers: Numbers = Numbers.BINARY
    names: Sequence[Any] | None = None
    terms: Sequence[DesignTerm] | None = None

    def name_of(self, column: int) -> Any:
        return column if self.names is None else self.names[column]

    def term_of(self, column: int) -> DesignTerm:
        if self.terms is None:
            return DesignTerm(self.name_of(column), range(column, column + 1))
        return next(term for term in self.terms if column in term.columns)

    @property
    def dates(self) -> frozenset[str]:
        return frozenset(str(term.name) for term in self.terms or () if term.is_date)

    def spread(self, X: Matrix) -> Floats:
        """Return the standard deviations of some of its rows, in the columns in use. A factor's levels stay 0 or 1."""
        spread = standard_spread(X)
        for term in self.terms or ():
            if term.is_factor and X.shape[1] == self.X.shape[1]:
                spread[term.columns] = 1.0
        return spread

    def completed(self, interactions: Interactions, reference_rows: Ints | None) -> "Design":
        """Return the design with its interactions. With rows, it is coded for a regression on them."""
        return (self if reference_rows is None else self.with_references(reference_rows)).with_interactions(
            interactions
        )

    def with_references(self, rows: Ints) -> "Design":
        """Return the design without the levels that those rows lack, and without each factor's first of the others."""
        if self.terms is None:
            return self
        kept: list[int] = []
        terms = []
        for term in self.terms:
            columns = list(term.columns)
            if term.is_factor:
                columns = [column for column in columns if self.X[rows, column].any()][1:]
            terms.append(term._replace(columns=range(len(kept), len(kept) + len(columns))))
            kept += columns
        if not kept:
            raise InputError("No column varies among these rows, so the model has only an intercept. Add a column.")
        return Design(as_matrix(self.X[:, kept]), self.numbers, [self.name_of(column) for column in kept], terms)

    def with_interactions(self, interactions: Interactions) -> "Design":
        """Return the design with every product of one column from each of the named terms."""
        if not interactions:
            return self
        width = self.X.shape[1]
        names = [self.name_of(column) for column in range(width)]
        terms = list(self.terms or map(self.term_of, range(width)))
        by_name, blocks = {term.name: term for term in terms}, [self.X]
        for interaction in interactions:
            factors = [by_name[name] for name in interaction]
            choices = list(itertools.product(*(term.columns for term in factors)))
            if len(choices) * self.X.shape[0] > _MAX_INTERACTION_ENTRIES:
                raise InputError(f"The interaction {_joined(interaction)} has {len(choices):,} columns. Merge levels.")
            columns = range(len(names), len(names) + len(choices))
            terms.append(DesignTerm(_joined(interaction), columns, all(term.is_factor for term in factors)))
            names += [_joined([names[column] for column in choice]) for choice in choices]
            blocks += [self._product(choice)[:, None] for choice in choices]
        X = sp.hstack(blocks, format="csr") if sp.issparse(self.X) else np.hstack(blocks)
        return replace(self, X=as_matrix(X), names=names, terms=terms)

    def _product(self, columns: Sequence[int]) -> Floats:
        product: Floats = reduce(self.numbers.product, (dense(self.X[:, [column]])[:, 0] for column in columns))
        if not np.isfinite(product).all():
            raise InputError(f"The product {_joined(list(map(self.name_of, columns)))} overflows. Scale its columns.")
        return product


def _joined(names: Sequence[Any]) -> str:
    return ":".join(map(str, names))


def named_interactions(given: Any, design: Design, option: str) -> Interactions:
    """Return each interaction as the names of its terms. It is given as those, or as text with colons between them."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise InputError(f"{option} must be a list, such as [('a', 'b')] or ['a:b']. Got {given!r} instead.")
    if not given:
        return []
    names = (
        [term.name for term in design.terms] if design.terms else list(map(design.name_of, range(design.X.shape[1])))
    )
    interactions: list[list[Any]] = []
    for entry in given:
        wanted = entry.split(":") if isinstance(entry, str) else entry
        if not isinstance(wanted, Sequence) or len(wanted) < 2:
            raise InputError(f"{option}: {entry!r} does not name two or more columns. Write them as a:b.")
        found = [_term_named(name, names, option) for name in wanted]
        interactions += [] if found in interactions else [found]
    return interactions


def _term_named(wanted: Any, names: list[Any], option: str) -> Any:
    text = str(wanted).strip()
    alike = [name for name in names if str(name) == text]
    alike = alike or [name for name in names if str(name).casefold() == text.casefold()]
    if len(alike) != 1:
        raise InputError(
            f"{option}: {wanted!r} is not one of the columns in use, which are {some(names, _MAX_NAMED_COLUMNS)}."
        )
    return alike[0].item() if isinstance(alike[0], np.generic) else alike[0]
