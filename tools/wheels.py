"""Build the sdist, and from it a wheel for each system, with Zig as the cross-compiler. Then check them all.

    python -m tools.wheels [PLATFORM ...]

It runs on Linux, with the packages of tools/requirements.txt. Nothing reaches dist/ unless every check passes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_support.hullgap_backend import zig_compiler
from tools.inspection import faults_of
from tools.targets import TARGETS, Target

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
WORK = ROOT / "build/wheels"
ZIG_CACHE = ROOT / "build/zig"  # kept, since it holds the C++ runtime of each target

# A developer's own settings must not reach a wheel for other machines.
LOCAL_SETTINGS = ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "ARCHFLAGS", "CMAKE_", "SKBUILD_")


def main() -> None:
    targets = chosen_targets()
    shutil.rmtree(WORK, ignore_errors=True)
    built = WORK / "built"
    source = unpacked_sdist(built)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # Zig builds a runtime on one core
        wheels = list(pool.map(lambda target: build_wheel(source, target, built), targets))

    faults = [
        f"{wheel.name}: {fault}"
        for wheel, target in zip(wheels, targets, strict=True)
        for fault in faults_of(wheel, target, source)
    ]
    if faults:
        sys.exit("\n".join(faults))
    run("twine", "check", "--strict", *built.iterdir())
    shutil.copytree(built, DIST, dirs_exist_ok=True)
    for file in sorted(built.iterdir()):
        print(f"dist/{file.name}  {file.stat().st_size / 1e6:.1f} MB")


def chosen_targets() -> list[Target]:
    known = {target.platform: target for target in TARGETS}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("platforms", nargs="*", metavar="PLATFORM", help=f"by default, all: {', '.join(known)}")
    platforms = parser.parse_args().platforms
    if unknown := set(platforms) - set(known):
        parser.error(f"there is no wheel for {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    return [target for target in TARGETS if target.platform in platforms or not platforms]


def unpacked_sdist(built: Path) -> Path:
    """Build the sdist and return its files. Wheels that are made from those show that it lacks nothing."""
    run("build", "--sdist", "--no-isolation", "--outdir", built, ROOT)
    (sdist,) = built.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(WORK, filter="data")
    return WORK / sdist.name.removesuffix(".tar.gz")


def build_wheel(source: Path, target: Target, built: Path) -> Path:
    print(f"Building for {target.platform}", flush=True)
    run(
        *("build", "--wheel", "--no-isolation", "--outdir", built, source),
        f"-Cbuild-dir={WORK / target.platform}",
        f"-Ccmake.define.CMAKE_SYSTEM_NAME={target.system}",
        "-Ccmake.define.HULLGAP_STRICT=ON",
        CXX=f"{zig_compiler()} -target {target.triple}",
        SKBUILD_WHEEL_TAGS=f"py3-none-{target.platform}",
        ZIG_GLOBAL_CACHE_DIR=str(ZIG_CACHE),
    )
    (wheel,) = built.glob(f"*-{target.platform}.whl")
    if target.triple.endswith("-musl"):
        rename_musl(wheel, target)
    return wheel


def rename_musl(wheel: Path, target: Target) -> None:
    """Zig calls the C library ``libc.so``. musl's loader answers to either name, and auditwheel only to Alpine's."""
    unpacked = WORK / target.platform / "unpacked"
    run("wheel", "unpack", "--dest", unpacked, wheel)
    (tree,) = unpacked.iterdir()
    for library in target.libraries:
        renaming = ["--replace-needed", "libc.so", f"libc.musl-{target.processor}.so.1"]
        subprocess.run([Path(sys.executable).with_name("patchelf"), *renaming, tree / library], check=True)
    run("wheel", "pack", "--dest-dir", wheel.parent, tree)


def run(module: str, *arguments: str | Path, **variables: str) -> None:
    """Run a tool of this environment, and show what it says only if it fails."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(LOCAL_SETTINGS)}
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        env=environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout)


if __name__ == "__main__":
    main()
