"""Headless Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file offline. The page must ask for nothing else, and raise no error."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_file(path):
        page.goto(path.as_uri())
        return page

    yield open_file
    page.context.close()
    assert not faults


@pytest.fixture
def layout_faults():
    """Lists what is off screen, cut, too small or below WCAG AA's contrast, on a desktop and on two phones."""
    script = Path(__file__).with_name("layout_faults.js").read_text(encoding="utf-8")

    def at_each_width(page):
        faults = []
        for width in (1280, 390, 320):
            page.set_viewport_size({"width": width, "height": 568})
            faults += [f"{width} px, {fault}" for fault in page.evaluate(script)]
        return faults

    return at_each_width
