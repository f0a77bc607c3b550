"""The report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import sc_mixtest as smt
from sc_mixtest.cli import main

BROWSER = next(filter(None, map(shutil.which, ["google-chrome", "chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="neither Chrome nor Chromium is on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


def open_alone(browser, folder, width=1100):
    """Open the report away from its other files, and check that it needs none of them."""
    alone = shutil.copy(folder / "report.html", folder.parent / "alone.html")
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}, offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(alone.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert errors == []
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") == len(
        list(folder.glob("*.png"))
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def test_the_demo_can_be_read_on_any_screen(browser, tmp_path):
    assert main(["demo", "--out", str(tmp_path / "out")]) == 0
    open_alone(browser, tmp_path / "out", width=390)
    page = open_alone(browser, tmp_path / "out")
    assert page.locator("h1").first.bounding_box()["y"] < 250
    assert "simulated" in page.locator(".note").inner_text()
    page.get_by_role("link", name="Do the groups differ?").click()
    assert page.locator("h1").last.bounding_box()["y"] < 200


def test_labels_stay_text(browser, tmp_path):
    names = ["<b>bold</b>", '"><img src=x> & {{ 7*7 }}', "<script>document.title='ran'</script>"]
    adata = smt.datasets.simulated_samples(n_cells=60)
    for key in ("condition", "cell_type"):
        adata.obs[key] = adata.obs[key].cat.rename_categories(names)
    adata.obsm["X_map"] = adata.X[:, 2:4]
    adata.write_h5ad(tmp_path / "a.h5ad")
    design = ["--group", "condition", "--replicate", "sample", "--state", "cell_type", "--basis", "map"]
    assert main(["compare", str(tmp_path / "a.h5ad"), *design, "--out", str(tmp_path / "out")]) == 0
    page = open_alone(browser, tmp_path / "out")
    assert set(names) <= set(page.locator("td").all_inner_texts())
    assert page.locator("b, script").count() == 0
