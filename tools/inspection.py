"""What can be checked of a wheel without running it."""

import hashlib
import json
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import lief

from tools.targets import Target

ARCHITECTURES = {"x86_64": lief.Header.ARCHITECTURES.X86_64, "aarch64": lief.Header.ARCHITECTURES.ARM64}

# The libraries that every installation of the system has. For Linux, auditwheel knows them.
SYSTEM_LIBRARIES = {"Darwin": r"/usr/lib/libSystem\.B\.dylib", "Windows": r"KERNEL32\.dll|api-ms-win-crt-.*\.dll"}

# Exports that Zig's linker adds and has no flag to hide: on macOS `operator new` and `operator delete`.
RUNTIME_EXPORTS = {
    "Linux": "",
    "Darwin": r"_Z(n[wa]m|d[la]Pv).*|_mh_dylib_header|__dso_handle",
    "Windows": r"_CRT_INIT|__mingw_module_is_dll|_*unw_getcontext|atexit",
}

# From Apple's cs_blobs.h. A signature is a list of blobs, of which the code directory has a hash of each page.
CODE_DIRECTORY_SLOT = 0
AD_HOC_FLAG = 0x2
SHA256_TYPE = 2

lief.logging.disable()  # it remarks on harmless things in Zig's files


def faults_of(wheel: Path, target: Target, source: Path) -> Iterator[str]:
    sources = "".join(file.read_text() for file in (source / "src/hullgap/native/cpu").glob("*.cpp"))
    interface = set(re.findall(r"\bint (hullgap_\w+)\(", sources))
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        names = {name for name in archive.namelist() if name.startswith("hullgap_loops/")}
        if names != target.libraries:
            yield f"it holds {sorted(names)}, and not {sorted(target.libraries)}"
        for name in sorted(names):
            library = Path(archive.extract(name, folder))
            yield from (f"{name} {fault}" for fault in _faults_of_library(library, target, interface))
    if target.system == "Linux" and (tag := _audited_tag(wheel)) != target.platform:
        yield f"auditwheel finds it fit for {tag}"


def _audited_tag(wheel: Path) -> str:
    command = [sys.executable, "-m", "auditwheel", "show", "--json", wheel]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["overall_tag"]


def _faults_of_library(library: Path, target: Target, interface: set[str]) -> Iterator[str]:
    binary = lief.parse(library)
    if (architecture := binary.abstract.header.architecture) != ARCHITECTURES[target.processor]:
        yield f"is for {architecture.name}"

    prefix = "_" if target.system == "Darwin" else ""
    exports = {function.name.removeprefix(prefix) for function in binary.exported_functions}
    if missing := interface - exports:
        yield f"does not export {sorted(missing)}"
    if strays := [name for name in exports - interface if not re.fullmatch(RUNTIME_EXPORTS[target.system], name)]:
        yield f"also exports {sorted(strays)}"

    if target.system in SYSTEM_LIBRARIES:
        needed = [name for name in binary.abstract.libraries if not name.endswith(library.name)]
        if foreign := [name for name in needed if not re.fullmatch(SYSTEM_LIBRARIES[target.system], name)]:
            yield f"needs {foreign}"

    if target.system == "Darwin":
        major, minor, _ = binary.build_version.minos
        if not target.platform.startswith(f"macosx_{major}_{minor}_"):
            yield f"needs macOS {major}.{minor}"
        if target.processor == "aarch64" and not _is_signed_ad_hoc(binary, library.read_bytes()):
            yield "has no valid ad hoc signature, without which Apple silicon does not load it"


def _is_signed_ad_hoc(binary: lief.MachO.Binary, content: bytes) -> bool:
    """Return whether the signature holds the hash of every page before it."""
    if not binary.has_code_signature:
        return False
    signed_size = binary.code_signature.data_offset
    signature = content[signed_size:]
    (blob_count,) = struct.unpack_from(">8xI", signature)
    blob_offsets = dict(struct.unpack_from(">II", signature, 12 + 8 * blob) for blob in range(blob_count))
    directory = signature[blob_offsets[CODE_DIRECTORY_SLOT] :]
    flags, hashes_offset, hash_type, page_bits = struct.unpack_from(">12xII16xxBxB", directory)

    page_size = 2**page_bits
    pages = (content[start : min(start + page_size, signed_size)] for start in range(0, signed_size, page_size))
    hashes = b"".join(hashlib.sha256(page).digest() for page in pages)
    return bool(flags & AD_HOC_FLAG) and hash_type == SHA256_TYPE and directory[hashes_offset:].startswith(hashes)
