"""The pages work in a real browser: by keyboard, on a phone, in a notebook's frame, and with markup as text."""

import shutil
from pathlib import Path

import pytest

from hullgap import plot
from tests.support import blobs

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = '</svg></script>"><b id=planted>$x^$</b>'

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="needs Chromium")]


@pytest.fixture
def opened():
    """Opens a file on a phone's width. No page may log an error, or ask for anything but itself."""
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        faults = []

        def open_file(name, **options):
            page, address = (
                browser.new_page(viewport={"width": 340, "height": 700}, **options),
                Path(name).resolve().as_uri(),
            )
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url == address or faults.append(request.url))
            page.goto(address)
            return page

        yield open_file
        browser.close()
    assert faults == []


@pytest.fixture
def marked_up(iris_table):
    table = iris_table.rename(columns={"petal length": MARKUP}).replace("virginica", MARKUP * 3)
    table.loc[101, "species"] = "setosa"  # row 142 is its twin
    table.to_csv("rows.csv", index=False)
    return "rows.csv", "--label", "species"


def shown(figure):
    return figure.locator("dl:visible").inner_text(), figure.locator("g.shown").first.inner_html()


@pytest.mark.parametrize("command", ["check --drop site --html", "plot --drop site -o", "plot --columns 4,5 -o"])
def test_the_slider_over_nu_by_keyboard(command, cli, marked_up, opened):
    name, *options = command.split()
    assert cli(name, *marked_up, *options, "page.html").status == 0
    page = opened("page.html")
    assert page.locator("#planted").count() == 0 and MARKUP in page.locator(".legend").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    first, second = page.locator("figure").nth(0), page.locator("figure").nth(1)
    untouched = shown(second)
    page.keyboard.press("Tab")
    page.keyboard.press("Home")
    assert "They meet" in shown(first)[0] and first.get_by_label("nu").get_attribute("aria-valuetext") == "0"
    full = shown(first)
    page.keyboard.press("ArrowRight")
    assert shown(first)[1] != full[1]
    page.keyboard.press("End")
    assert "Matching C" in shown(first)[0] and first.locator("g.shown .slab").is_visible()
    assert shown(second) == untouched and (name == "plot" or page.locator("td", has_text="103").count())


@pytest.mark.parametrize("command", ["check --html", "plot -o"])
def test_the_sliders_over_c_and_gamma(command, cli, marked_up, opened):
    name, output = command.split()
    options = "--columns", "4,5", "--kernel", "rbf", "--classes", "setosa,versicolor"
    assert cli(name, *marked_up, *options, output, "page.html").status == 0
    page = opened("page.html")
    boundaries = set()
    for key in ("Tab", "End", "Tab", "End", "ArrowLeft"):
        page.keyboard.press(key)
        boundaries.add(page.locator("g.shown .plane").get_attribute("d"))
    assert len(boundaries) == 4 and page.locator("#planted").count() == 0


def test_in_a_notebook_and_without_scripts(opened, tmp_path):
    X, y = blobs(shift=2.0)
    page = plot.sliders(X, [[MARKUP, "b"][code] for code in y])
    (tmp_path / "notebook.html").write_text(f"<!doctype html><p>cell</p>{page._repr_html_()}", "utf-8")
    notebook = opened(tmp_path / "notebook.html")
    figure = notebook.frame_locator("iframe").locator("figure")
    start = shown(figure)
    figure.get_by_label("nu").press("Home")
    assert shown(figure) != start and notebook.locator("#planted").count() == figure.locator("#planted").count() == 0

    page.save(tmp_path / "page.html")
    still = opened(tmp_path / "page.html", java_script_enabled=False).locator("figure")
    assert shown(still) == start and still.get_by_label("nu").is_disabled()
