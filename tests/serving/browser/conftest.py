import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or name its program in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def new_page(browser):
    """Fails the test if a page runs a product's text, has an error or calls another host."""
    pages, faults = [], []

    def opened(**options):
        pages.append(page := browser.new_page(**options))
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        own = ("http://127.0.0.1:", "data:")
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r))
        return page

    yield opened
    for page in pages:
        assert page.locator("section script, section img[src=x]").count() == 0
        page.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
