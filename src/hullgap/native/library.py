"""Loading the compiled library, and its C interface: the structures of the ``cpu`` headers, and the functions."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from hullgap.arrays import Array, Ints
from hullgap.errors import DeviceError, InputError

VECTOR_BYTES = {"baseline": 16, "avx2": 32, "avx512": 64}
"""The instruction sets that the library is built for, where the processor's family has them."""

_INDEX, _NUMBER, _POINTER = ctypes.c_int64, ctypes.c_double, ctypes.c_void_p


def _structure(name: str, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


CRowData = _structure("CRowData", **_all(_POINTER, "values columns starts"), **_all(_INDEX, "count width is_float32"))
CRows = _structure(
    "CRows",
    data=CRowData,
    own_terms=_POINTER,
    places=_POINTER,
    far=CRowData,
    far_scale=_NUMBER,
    measure=_INDEX,
    profile=_INDEX,
    scale=_NUMBER,
    parameters=_POINTER,
    parameter_count=_INDEX,
    unit=_NUMBER,
)
CTerms = _structure(
    "CTerms",
    sources=_POINTER,
    count=_INDEX,
    coefficients=_POINTER,
    lines=_INDEX,
    segment_starts=_POINTER,
    segments=_INDEX,
    outputs=_POINTER,
    output_count=_INDEX,
)
CBoxes = _structure("CBoxes", corners=_POINTER, **_all(_INDEX, "count width"))
CNearness = _structure("CNearness", **_all(_POINTER, "is_near cell_of_target cell_of_source"), source_cell_count=_INDEX)
CVariables = _structure(
    "CVariables", **_all(_POINTER, "rows linear lower upper groups"), **_all(_INDEX, "count group_count")
)
CBatch = _structure("CBatch", variables=CVariables, starts=_POINTER, count=_INDEX)
CBatchState = _structure("CBatchState", **_all(_POINTER, "dual gradient error squared_moves steps stages"))
CStorePlan = _structure(
    "CStorePlan",
    problems=_POINTER,
    **_all(_INDEX, "problem_count most_rows has_twins"),
    **_all(_POINTER, "first_sizes shelf_of shelf_sizes"),
    **_all(_INDEX, "shelf_count lanes threads_in_a_lane"),
)
CHandle = _structure("CHandle", object=_POINTER)
CMatrix = _structure(
    "CMatrix",
    rows=CRows,
    **_all(_POINTER, "diagonal scales"),
    least_curvature=_NUMBER,
    **_all(_INDEX, "rows_at_once is_mirrored"),
)
CStopRule = _structure(
    "CStopRule",
    **_all(_NUMBER, "tolerance fraction noise"),
    **_all(_INDEX, "scale_free max_steps"),
    **_all(_NUMBER, "max_work free_step_work patience least_free_share"),
    **_all(_INDEX, "needs_most_rows is_sparing"),
    **_all(_NUMBER, "step_base_work step_work value_work"),
)
CFloat32Bounds = _structure(
    "CFloat32Bounds",
    **_all(_POINTER, "target_factors source_factors"),
    is_relative=_INDEX,
    harmless_error=_NUMBER,
    features=CRowData,
)
CDistinctRows = _structure("CDistinctRows", rows=_POINTER, starts=_POINTER, count=_INDEX)
CHeldVariables = _structure("CHeldVariables", variables=CVariables, **_all(_POINTER, "dual gradient error anchor"))
CActiveSet = _structure(
    "CActiveSet",
    variables=CVariables,
    distinct=CDistinctRows,
    nearness=CNearness,
    **_all(_POINTER, "dual gradient rising falling highest lowest panels anchor error_factors term_sizes"),
)
CSummaryCounts = _structure("CSummaryCounts", **_all(_INDEX, "unsettled free"))
CBlock = _structure("CBlock", places=_POINTER, count=_INDEX, capacity=_INDEX, depth=_NUMBER, turn=_INDEX)
CSides = _structure("CSides", rising=_POINTER, falling=_POINTER, groups=_INDEX, count=_INDEX)
CSeeds = _structure("CSeeds", rows=CRows, members=_POINTER, nearness=CNearness)
CContrast = _structure("CContrast", near_value=_NUMBER, typical_value=_NUMBER)
CRoundReport = _structure(
    "CRoundReport",
    **_all(_INDEX, "size steps rows_computed changed"),
    **_all(_NUMBER, "change_mass term_size mass_gained move_gained"),
)
CDesign = _structure("CDesign", rows=CRowData, constant=_NUMBER)
CResidualLoss = _structure(
    "CResidualLoss", signs=_POINTER, caps=_POINTER, epsilon=_NUMBER, is_squared=_INDEX, count=_INDEX
)
CSmoothing = _structure("CSmoothing", loss=CResidualLoss, residuals=_POINTER, duals=_POINTER, width=_NUMBER)
CSmoothingSums = _structure("CSmoothingSums", **_all(_NUMBER, "loss excess move"))
CSlope = _structure("CSlope", **_all(_NUMBER, "descent_rate curvature"))
CSweeps = _structure(
    "CSweeps",
    order=_POINTER,
    **_all(_INDEX, "count active visits random"),
    **_all(_NUMBER, "last_violation tolerance"),
    is_solved=_INDEX,
)
CProductGames = _structure(
    "CProductGames",
    **_all(_POINTER, "present absent coefficients differs"),
    **_all(_INDEX, "row_count background_count player_count vector_count"),
)
CQuadrature = _structure("CQuadrature", **_all(_POINTER, "nodes weights reaches starts"), count=_INDEX)
CScanResult = _structure("CScanResult", **_all(_INDEX, "rows hard_numbers fault fault_place"))

# The arguments of each function: an index, a number, a pointer to an array, or a pointer to a structure.
_ARGUMENTS: dict[str, list[Any]] = {
    "seconds_shared": [_POINTER],
    "values_computed": [_INDEX, _POINTER],
    "count_roundings": [CRowData, _INDEX, _POINTER],
    "kernel_sums": [CRows, _POINTER, _INDEX, CRows, CTerms, CNearness, _INDEX, _POINTER],
    "kernel_values": [CRows, _POINTER, _INDEX, CRows, _POINTER, _INDEX, _INDEX, _POINTER],
    "split_into_cells": [CRowData, _INDEX, _POINTER, CBoxes],
    "mark_near_cells": [CBoxes, CBoxes, _INDEX, _NUMBER, _INDEX, _POINTER],
    "open_problems": [CMatrix, CFloat32Bounds, CBatch, CBatchState, CStorePlan, CHandle],
    "solve_some": [CHandle, _POINTER, _INDEX, CStopRule, _NUMBER],
    "close_problems": [CHandle],
    "solve_block": [CMatrix, CVariables, _POINTER, CStopRule, _INDEX, _POINTER, CRoundReport],
    "pack_active": [CRows, CActiveSet, _INDEX],
    "take_up": [CHeldVariables, _POINTER, _INDEX, CActiveSet, CSummaryCounts],
    "hand_back": [CActiveSet, _POINTER, _POINTER, _NUMBER, _INDEX, CHeldVariables],
    "find_slack": [CHeldVariables, _POINTER, _POINTER, _INDEX, _POINTER],
    "summarise": [CActiveSet, _INDEX, CSummaryCounts],
    "select_violators": [CSides, CBlock],
    "select_neighbours": [CSides, CRows, _POINTER, CSeeds, _INDEX, CBlock, CContrast],
    "run_round": [CMatrix, CActiveSet, CStopRule, _INDEX, _INDEX, CBlock, CSummaryCounts, CRoundReport],
    "sum_gap": [CBatch, *[_POINTER] * 5, _INDEX, _POINTER, _POINTER],
    "make_feasible": [CBatch, _POINTER, _POINTER],
    "find_medians": [CRowData, _POINTER],
    "find_signs": [CRowData, _NUMBER, _POINTER, _POINTER],
    "count_moved_entries": [CRowData, _POINTER, _INDEX, _POINTER],
    "prepare_rows": [CRowData, _POINTER, _NUMBER, _INDEX, _INDEX, CRowData, _POINTER],
    "hash_rows": [CRowData, _POINTER, _INDEX, _INDEX, _POINTER],
    "mark_different_rows": [CRowData, _POINTER, _INDEX, _INDEX, _POINTER],
    "add_outer_products": [CRowData, _POINTER, _POINTER],
    "invert_shifted": [_POINTER, _POINTER, _NUMBER, _INDEX, _INDEX, _POINTER, _POINTER],
    "eliminate": [_POINTER, _POINTER, _INDEX, _POINTER, _INDEX, _POINTER, _POINTER, _POINTER],
    "multiply_rows": [CDesign, _POINTER, _INDEX, _POINTER],
    "sum_rows": [CDesign, _POINTER, _INDEX, _INDEX, _POINTER],
    "add_square": [CDesign, _POINTER, _POINTER, _INDEX, _INDEX, _POINTER],
    "smooth": [CSmoothing, _POINTER, _POINTER, CSmoothingSums],
    "sum_losses": [CSmoothing, CSmoothingSums],
    "find_clearance": [CSmoothing, _POINTER],
    "slope_at": [CSmoothing, _POINTER, _NUMBER, CSlope],
    "project_on_simplex": [_POINTER, _INDEX, _INDEX],
    "descend_by_rows": [CDesign, CResidualLoss, _POINTER, _INDEX, CSweeps, _POINTER, _POINTER],
    "descend_by_columns": [CRowData, CResidualLoss, _INDEX, CSweeps, _POINTER, _POINTER],
    "descend_jointly": [CDesign, _POINTER, _POINTER, _INDEX, _INDEX, CSweeps, _POINTER, _POINTER],
    "add_shapley_values": [CProductGames, CQuadrature, _INDEX, _POINTER],
    "scan_libsvm": [_POINTER, _INDEX, _INDEX, _INDEX, *[_POINTER] * 6, CScanResult],
}


class Library:
    """The loops for one instruction set. A call releases the GIL."""

    def __init__(self, instructions: str) -> None:
        loaded = _open(instructions)
        self.instructions = instructions
        self.panel_bytes: int = loaded.hullgap_panel_bytes()
        self._functions: dict[str, Callable[..., int]] = {}
        for name, arguments in _ARGUMENTS.items():
            function = self._functions[name] = getattr(loaded, f"hullgap_{name}")
            function.argtypes = [
                ctypes.POINTER(kind) if issubclass(kind, ctypes.Structure) else kind for kind in arguments
            ]

    def call(self, name: str, *arguments: Any) -> None:
        if self._functions[name](*arguments):
            raise MemoryError(f"There is not enough memory for {name}. Lower cache_size, or use fewer rows.")


def usable_instruction_sets() -> list[str]:
    """Return those that this processor can run, the widest last."""
    widest = _open("baseline").hullgap_widest_vector_bytes()
    return [name for name, size in VECTOR_BYTES.items() if size <= widest]


@cache
def library() -> Library:
    """Return the widest loops that the processor can run, or those that ``HULLGAP_INSTRUCTIONS`` names."""
    usable = usable_instruction_sets()
    wanted = os.environ.get("HULLGAP_INSTRUCTIONS") or usable[-1]
    if wanted not in usable:
        raise DeviceError(f"HULLGAP_INSTRUCTIONS is {wanted!r}, but this processor runs only: {', '.join(usable)}.")
    return Library(wanted)


def _open(instructions: str) -> Any:
    """``HULLGAP_LIBRARIES`` names a folder of other builds, such as those with a sanitizer."""
    suffix = ".dll" if os.name == "nt" else ".so"
    try:
        folder = os.environ.get("HULLGAP_LIBRARIES") or import_module("hullgap_loops").__path__[0]
        return ctypes.CDLL(os.path.join(folder, f"loops-{instructions}{suffix}"))
    except (ImportError, OSError) as error:
        raise DeviceError(f"hullgap's compiled loops cannot be loaded ({error}). Install hullgap again.") from None


def in_one_piece(array: Any, dtype: Any) -> Array:
    """Return the array with that type, C-ordered and aligned: itself if it is, and otherwise a copy."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()  # type: ignore[no-any-return]


def pointer(array: Array | None, dtype: Any, *shape: int, is_written: bool = False) -> int | None:
    """Return the address of an array that has exactly this type and shape, and lies in one piece; None for None."""
    if array is None:
        return None
    flags = array.flags
    is_usable = flags.c_contiguous and flags.aligned and (flags.writeable or not is_written)
    if array.dtype != dtype or array.shape != shape or not is_usable:
        raise InputError(
            f"An array of {array.dtype} with the shape {array.shape} stands where one of {np.dtype(dtype)} with the "
            f"shape {shape} is needed, in one piece. If it is part of a stored model, that is damaged; train again."
        )
    if flags.writeable and array.size:  # a third of the time of the usual way, and a fit needs hundreds
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return int(array.ctypes.data)


def index_pointer(indices: Ints, limit: int, *shape: int, is_written: bool = False) -> int | None:
    """Return the address of an array of indices, each from 0 to below ``limit``."""
    address = pointer(indices, np.int64, *(shape or indices.shape[:1]), is_written=is_written)
    if indices.size and int(np.maximum.reduce(indices.view(np.uint64), axis=None)) >= limit:
        raise InputError("An index is out of range. If it is part of a stored model, that is damaged; train again.")
    return address


def starts_pointer(starts: Ints, total: int) -> int | None:
    """Return the address of the places where some stretches start: from 0, never falling, up to ``total``."""
    address = pointer(starts, np.int64, len(starts))
    if not len(starts) or starts[0] != 0 or starts[-1] != total or np.count_nonzero(starts[1:] < starts[:-1]):
        raise InputError("The rows of a sparse matrix, or the parts of a stored model, do not fit its entries.")
    return address
