"""The build back end: scikit-build-core's, with Zig's C++ compiler from PyPI where the machine has none that serves."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403 (the hooks that need no compiler)

ZIG = "ziglang>=0.17,<0.18"  # its flags still change between minor versions

TRIAL_PROGRAM = "#include <string_view>\nint main() { return std::string_view().size(); }\n"


def get_requires_for_build_wheel(config_settings=None):
    return _compiler_requirements() + build.get_requires_for_build_wheel(config_settings)


def get_requires_for_build_editable(config_settings=None):
    return _compiler_requirements() + build.get_requires_for_build_editable(config_settings)


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with _chosen_compiler():
        return build.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    with _chosen_compiler():
        return build.build_editable(wheel_directory, config_settings, metadata_directory)


def _compiler_requirements():
    return [] if _machine_compiler() else [ZIG]


def _machine_compiler():
    """Return the compiler that ``CXX`` names, or else one on the PATH that can build C++17, or else None."""
    if os.environ.get("CXX"):
        return os.environ["CXX"]
    if os.name == "nt":
        return None  # MSVC has no vector extensions, and MinGW's GCC misaligns wide vectors on the stack
    return next(filter(_can_build, ["c++", "g++", "clang++"]), None)


def _can_build(compiler):
    """Try it, since it may be too old, or be the stub that macOS has until its developer tools are installed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cpp").write_text(TRIAL_PROGRAM)
        try:
            subprocess.run([compiler, "-std=c++17", "trial.cpp"], cwd=folder, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            return False
    return True


@contextmanager
def _chosen_compiler():
    """Name the compiler to CMake, through the environment of this process, which ends with the build."""
    with tempfile.TemporaryDirectory() as zig_cache:
        os.environ.setdefault("ZIG_GLOBAL_CACHE_DIR", zig_cache)
        os.environ["CXX"] = _machine_compiler() or zig_compiler()
        if "ziglang" in os.environ["CXX"]:
            os.environ["SKBUILD_INSTALL_STRIP"] = "false"  # Zig has done it, and the machine may have no `strip`
        yield


def zig_compiler():
    package = find_spec("ziglang")
    if package is None:
        raise SystemExit(f"hullgap needs a C++17 compiler. Install GCC or Clang, or run: pip install '{ZIG}'")
    zig = Path(package.origin).with_name("zig.exe" if os.name == "nt" else "zig")
    # Left alone, Zig uses every instruction of the machine that it runs on.
    return f'"{zig.as_posix()}" c++ -mcpu=baseline -s'
