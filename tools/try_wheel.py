"""Install this system's wheel from dist/, with nothing compiled, and run the demo and the tests on it.

    python tools/try_wheel.py [pytest's arguments]

It installs into the Python that runs it, which should be a new one. By default all the tests run on the widest
instruction set, and those that reach the compiled loops most run again on each of the others.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS_OF_THE_LOOPS = [
    f"tests/{name}" for name in ("native", "kernels", "matrices", "solvers", "training", "explaining")
]
LIST_INSTRUCTION_SETS = "from hullgap.native.library import usable_instruction_sets as sets; print(*sets())"


def main(arguments: list[str]) -> None:
    pip_install = (
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--no-warn-script-location",
        "--only-binary",
        ":all:",
    )
    # First with no index, so that no package of the same name can take the wheel's place.
    python(*pip_install, "--no-index", "--no-deps", "--force-reinstall", "--find-links", ROOT / "dist", "hullgap")
    python(*pip_install, "hullgap")
    with tempfile.TemporaryDirectory() as elsewhere:
        python(ROOT / "examples/demo.py", cwd=elsewhere)

    python(*pip_install, "hullgap[test]")
    widest, *others = reversed(python("-c", LIST_INSTRUCTION_SETS, stdout=subprocess.PIPE, text=True).stdout.split())
    run_tests(widest, arguments)
    for instructions in others:
        run_tests(instructions, arguments or ["-m", "not slow", *TESTS_OF_THE_LOOPS])


def run_tests(instructions: str, arguments: list[str]) -> None:
    print(f"The tests, with {instructions}:", flush=True)
    environment = os.environ | {"HULLGAP_INSTRUCTIONS": instructions}
    python("-m", "pytest", "-q", "-n", "auto", "-r", "fEs", *arguments, cwd=ROOT, env=environment)


def python(*arguments, **options) -> subprocess.CompletedProcess:
    done = subprocess.run([sys.executable, *arguments], **options)
    if done.returncode:
        sys.exit(done.returncode)
    return done


if __name__ == "__main__":
    main(sys.argv[1:])
