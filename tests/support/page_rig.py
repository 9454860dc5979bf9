"""Headless Chromium, for the tests of the page."""

from array import array

import pytest
from harness import PATIENCE, installed
from playwright.sync_api import expect, sync_playwright
from service_rig import TOKEN, serving

from overdub.explorer.index.index import BLOCK, Index, writing

SELECTED = '.row[aria-selected="true"]'

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    path = installed("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as service:
        yield service


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, or asks for anything from beyond its own origin.

    The content security policy stays on, so it also fails if that had to block anything.
    """
    page = browser.new_page(viewport={"width": 1400, "height": 800})
    page.set_default_timeout(PATIENCE * 1000)
    faults, own = [], ["file:", "blob:", "data:"]

    def check(request):
        if request.is_navigation_request() and request.url.startswith("http://127.0.0.1:"):
            own.append(request.url.partition("#")[0])
        if not request.url.startswith(tuple(own)):
            faults.append(request.url)

    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", check)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert not faults


def enter(page, service, route):
    page.goto(f"{service.url}#token={TOKEN}")
    expect(page.locator(".top")).to_be_visible()
    page.goto(f"{service.url}#/{route}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, **files):
    """Choose files for the view's upload button."""
    chosen = [
        {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        for name, data in files.items()
    ]
    page.locator("input[type=file]").set_input_files(chosen)


def long_diff(path, rows, rare):
    """Every tenth row is one change, and row `rare` another."""
    numbers, zeros = array("i", range(rows)), array("i", bytes(4 * rows))
    change = array("i", [0] * 9 + [1]) * (rows // 10)
    change[rare] = 2
    with writing(path) as index:
        for side in ("first", "second"):
            index.column(f"rows.{side}", numbers)
            for name in ("task", "name", "target", "traits"):
                index.column(f"{side}.{name}", zeros)
            for start in range(0, rows, BLOCK):
                lines = [f"write({n}) = 0" for n in range(start, min(rows, start + BLOCK))]
                index.block(f"{side}.text", start // BLOCK, lines)
            tables = {"tasks": [], "names": [["syscall", "write"]], "targets": [""]}
            index.json(f"{side}.summary", {"events": rows, "block": BLOCK} | tables)
        index.column("rows.change", change)
        index.json("summary", {"names": ["a", "b"], "same": False, "events": {"matched": rows}})
    return Index(path)
