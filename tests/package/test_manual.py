"""The manual's code blocks and the examples run, and its links and test names lead somewhere."""

import os
import re
import runpy
import shlex
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs one in a folder of its own, and returns what it printed."""

    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(ROOT / f"examples/{name}.py"))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "(?:python|sh)")], ids=lambda page: page.name)
@pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_`:FutureWarning")  # which skl2onnx reads
def test_code_blocks_run(page, cli, example, ticking_clock):
    if any("least degree" in block.lower() for block in blocks(page, "text")):
        ticking_clock(1e-4)  # what a check finds in its one second must not depend on the machine
    for name in {"iris_table", *re.findall(r"^python examples/(\w+)", page.read_text("utf-8"), re.MULTILINE)}:
        example(name)
    commands = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("hullgap ")]
    outcomes = [cli(*shlex.split(command, comments=True)[1:]) for command in commands]
    assert [outcome.err for outcome in outcomes if outcome.status] == []
    assert all(block in [outcome.out for outcome in outcomes] for block in blocks(page, "text"))
    code = "\n".join(blocks(page, "python"))
    if "import onnxruntime" in code:
        pytest.importorskip("onnxruntime")
        pytest.importorskip("skl2onnx", exc_type=ImportError)
    if "Client(" in code:  # it would become this process's default client
        subprocess.run([sys.executable, "-c", code], check=True)
    else:
        exec(code, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("swap_into_a_pipeline", "test accuracy 0.99"),
        ("find_wrong_labels", "5 of the 5 planted rows.\n\nThe proof holds.\nfirst / other: separable"),
        ("boosting_as_a_margin", "AdaBoost's after 300 rounds is 0.2"),
        ("read_a_polynomial", "Least degree: 2 (15 monomials, 100 rows)\nTraining accuracy: 1.0"),
    ],
)
def test_examples(name, words, example):
    assert words in example(name)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "picture"), [("draw_the_gap", "gap.png"), ("papers_figures", "papers.png")])
def test_examples_that_draw(name, picture, example):
    example(name)
    assert os.path.getsize(picture) > 20_000


def test_links_and_named_tests_exist():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    tests += (ROOT / "tests/cases/geometry.json").read_text("utf-8")
    for name in re.findall(r"`(test_\w+)`|case `([\w-]+)`", (ROOT / "docs/theorems.md").read_text("utf-8")):
        assert f"def {name[0]}(" in tests or f'"{name[1] or None}"' in tests, name


@pytest.mark.slow
def test_the_demo(tmp_path):
    demo = subprocess.run([sys.executable, ROOT / "examples/demo.py"], cwd=tmp_path, capture_output=True, text=True)
    assert demo.returncode == 0 and "The proof holds." in demo.stdout, demo.stderr
