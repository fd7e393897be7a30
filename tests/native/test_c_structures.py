"""Python mirrors the C structures and functions by hand. These tests hold each mirror to its declaration."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest

from hullgap.native import library
from hullgap.native.variables import GapSums
from tests.support import ROOT

NATIVE = ROOT / "src/hullgap/native"
HEADERS = [NATIVE / "cpu/interface.hpp", NATIVE / "cpu/linear.hpp"]
MIRRORS = {
    name.removeprefix("C"): value
    for name, value in vars(library).items()
    if isinstance(value, type) and issubclass(value, ctypes.Structure)
}
# Python reads an array of these as a table of numbers, so it passes a plain pointer.
TABLES = {
    "GapSums": type("CGapSums", (ctypes.Structure,), {"_fields_": [(n, ctypes.c_double) for n in GapSums._fields]})
}
LAYOUTS = MIRRORS | TABLES
SCALARS = {"Index": ctypes.c_int64, "std::uint64_t": ctypes.c_int64, "double": ctypes.c_double}


def code_of(path):
    return re.sub(r"//.*", "", path.read_text("utf-8"))


def structures_in(path):
    """The body of each structure, by name."""
    return dict(re.findall(r"^struct (\w+)[^{;]*\{(.*?)\};$", code_of(path), re.DOTALL | re.MULTILINE))


def parsed(declaration):
    """The name, the type and whether it is a pointer. Any other form fails, so that no field is passed over."""
    match = re.fullmatch(r"(?:const )?([\w: ]+?)(\*?) (\w+)", " ".join(declaration.split()))
    assert match, f"Declare one plain name at a time, not {declaration!r}."
    return match[3], match[1], bool(match[2])


DECLARED = {name: body for header in HEADERS for name, body in structures_in(header).items()}
FUNCTIONS = dict(re.findall(r"\bhullgap_(\w+)\(([^)]+)\)", code_of(NATIVE / "cpu/exports.cpp")))  # that take arguments


def test_every_structure_and_function_has_a_mirror():
    assert DECLARED.keys() == LAYOUTS.keys()
    assert FUNCTIONS.keys() == library._ARGUMENTS.keys()


@pytest.mark.parametrize("structure", DECLARED)
def test_fields_have_the_same_names_order_and_types(structure):
    fields = map(parsed, DECLARED[structure].split(";")[:-1])
    expected = [
        (name, ctypes.c_void_p if is_pointer else (SCALARS | MIRRORS)[kind]) for name, kind, is_pointer in fields
    ]
    assert LAYOUTS[structure]._fields_ == expected


@pytest.mark.parametrize("function", FUNCTIONS)
def test_arguments_have_the_same_order_and_types(function):
    arrays = dict.fromkeys([*SCALARS, *TABLES, "Column", "Sign", "float", "bool", "unsigned char"], ctypes.c_void_p)
    arguments = map(parsed, FUNCTIONS[function].split(","))
    expected = [(arrays | MIRRORS if is_pointer else SCALARS)[kind] for _, kind, is_pointer in arguments]
    assert library._ARGUMENTS[function] == expected


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_compiler_gives_the_same_sizes_and_offsets(tmp_path):
    facts = []
    for structure, layout in LAYOUTS.items():
        facts.append(f"sizeof({structure}) == {ctypes.sizeof(layout)}")
        for name, _ in layout._fields_:
            field = getattr(layout, name)
            facts.append(f"offsetof({structure}, {name}) == {field.offset}")
            facts.append(f"sizeof({structure}::{name}) == {field.size}")
    lines = ["#include <cstddef>", *(f'#include "{header.as_posix()}"' for header in HEADERS)]
    source = tmp_path / "layouts.cpp"
    source.write_text("\n".join(lines + [f'static_assert({fact}, "{fact}");' for fact in facts]), "utf-8")
    result = subprocess.run(["c++", "-std=c++17", "-fsyntax-only", source], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def cuda_record(structure):
    """The NumPy type of a structure of rounds.cu. Those that the host reads or allocates hold only doubles."""
    source = NATIVE / "cuda/rounds.cu"
    groups = int(re.search(r"\bMAX_GROUPS = (\d+), MAX_SIDES = 2 \* MAX_GROUPS\b", code_of(source))[1])
    shapes = {None: (), "MAX_GROUPS": (groups,), "MAX_SIDES": (2 * groups,)}
    fields = []
    for declaration in structures_in(source)[structure].split(";")[:-1]:
        kind, names = declaration.split(maxsplit=1)
        assert kind == "double"
        for entry in names.split(","):
            name, length = re.fullmatch(r"(\w+)(?:\[(\w+)\])?", entry.strip()).groups()
            fields.append((name, np.float64, shapes[length]))
    return np.dtype(fields)


def test_the_host_knows_the_structures_of_the_gpu(gpu):
    from hullgap.native.cuda import rounds

    assert cuda_record("Summary") == rounds.SUMMARY
    assert cuda_record("Findings").itemsize == rounds._FINDINGS * np.dtype(np.float64).itemsize
