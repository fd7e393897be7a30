"""What can spoil a table of bits or counts, whose columns are neither scaled nor centred."""

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.files.dataset import Dataset
from hullgap.files.names import listed
from hullgap.kernels import Kernel, Tanimoto

LEAST_WIDTH = 8  # among which one column can stand out
MOST_SHARE = 0.8  # of what the kernel sees, that one column may have


def check_counts(data: Dataset, name: str, kind: type[Kernel]) -> None:
    """Refuse blanks that stand for zeros, and add a note for each column that would distort the kernel."""
    if sp.issparse(data.X):
        return
    is_blank = np.isnan(data.X)
    lacks_zero = is_blank.any(axis=0) & ~(data.X == 0).any(axis=0) & data.layout.is_numeric
    if lacks_zero.mean() > 1 / 2 and is_blank.mean() > 1 / 2:
        raise InputError(
            f"Most cells of {name} are blank, and most columns have no 0. If a blank means none, write 0 there: as a "
            "missing value it would get its column's median."
        )
    if factors := [column.name for column in getattr(data.layout, "columns", ()) if column.levels is not None]:
        data.notes.append(
            f"warning: the {kind._name} kernel takes each level of {listed(factors)} as a bit, so that a shared 'no' "
            "counts like a shared 'yes'. Write bits as 0 and 1."
        )
    parts = _parts_of_columns(np.where(is_blank, 0, data.X), kind)
    if len(parts) >= LEAST_WIDTH and parts.max() > MOST_SHARE * parts.sum():
        data.notes.append(
            f"warning: {data.layout.features[int(parts.argmax())]} is so large that the {kind._name} kernel sees "
            "little else. If it is no bit or count like the others, use --drop."
        )


def _parts_of_columns(X: Floats, kind: type[Kernel]) -> Floats:
    """Return what each column adds to a squared length or, about, to a chi-squared distance."""
    with np.errstate(all="ignore"):
        parts = np.square(X).mean(axis=0) if kind is Tanimoto else X.var(axis=0) / X.mean(axis=0)
    return np.asarray(np.nan_to_num(parts))
