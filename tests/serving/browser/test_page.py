"""The three views, in headless Chromium. `make browser-test` runs these."""

import html
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import HOSTILE, BlankPage, draw_shop, loopback_server, read_products, served

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with served(*draw_shop(folder := tmp_path_factory.mktemp("shop"))) as (address, _):
        yield address, folder


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or name its program in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser, shop):
    """Fails the test if the page runs a product's text, has an error or calls another host."""
    page, faults = browser.new_page(), []
    page.on("dialog", faults.append)
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith((shop[0], "data:")) or faults.append(r))
    yield page
    assert page.locator("section script, section img[src=x]").count() == 0
    page.close()
    assert not faults


def test_try(page, shop):
    page.goto(f"{shop[0]}/#try")
    page.get_by_label("Title").fill(HOSTILE)
    expect(page.locator("#try .text")).to_have_text(HOSTILE)
    page.locator("#try input[type=file]").set_input_files(shop[1] / "images" / "0002.png")
    expect(page.locator("#try .cells")).to_be_visible()
    page.locator("[data-known=type]").fill("Skirt")
    expect(page.locator("#try [data-attribute=type]")).to_contain_text("given")
    expect(page.locator("#try [data-attribute=category] b")).to_have_text("Bottoms")
    page.locator("#try [data-attribute=colour]").click()
    expect(page.locator("#try .card")).to_contain_text("attended to for colour")


def test_search(page, shop):
    page.goto(f"{shop[0]}/#search")
    page.locator("#search input[type=file]").set_input_files(shop[1] / "images" / "0001.png")
    expect(page.locator(".hits li").first).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("searchbox").fill("dress")
    page.keyboard.press("Enter")
    expect(page.locator(".hits li")).to_have_count(36)
    expect(page.locator(".hits img").first).to_have_js_property("naturalWidth", 64)
    page.locator("[data-where=colour]").select_option("Red")
    reds = sum(row["colour"] == "Red" for row in read_products(shop[1] / "catalogue.csv"))
    expect(page.locator(".hits img")).to_have_count(reds)
    page.get_by_role("searchbox").fill("zxqv")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("knows no word")
    expect(page.locator(".hits li")).to_have_count(0)


def test_review(page, shop):
    page.goto(shop[0])
    attribute, choices = page.locator("#review h2"), page.locator(".choices button")
    expect(page.locator("#review .text")).to_have_text(HOSTILE)
    category = choices.nth(1).get_attribute("data-value")
    page.keyboard.press("2")
    expect(attribute).to_have_text("type")
    expect(page.locator("#review .card")).to_contain_text(f"category: {category}")
    kind = choices.first.get_attribute("data-value")
    for key, following in [("s", "colour"), ("u", "type"), ("Enter", "colour")]:
        page.keyboard.press(key)
        expect(attribute).to_have_text(following)
    page.keyboard.type("oMauve\n")
    expect(attribute).to_have_text("pattern")
    page.reload()
    page.get_by_role("button", name="Merge").click()
    expect(page.get_by_role("status")).to_contain_text("3 decided cells")
    first = read_products(shop[1] / "filled.reviewed.csv")[0]
    assert list(first.values()) == [
        "=cmd()",
        html.escape(HOSTILE),
        "images/0001.png",
        category,
        kind,
        "Mauve",
        "",
    ]


def test_another_site_is_refused(browser, shop):
    with loopback_server(BlankPage) as other:
        page = browser.new_page()
        page.goto(other.url)
        read = "url => fetch(url).then(r => r.text(), () => 'blocked')"
        assert page.evaluate(read, f"{shop[0]}/health") == "blocked"
        page.set_content(f'<form method="post" action="{shop[0]}/page/review/undo"><button>')
        with page.expect_response("**/undo") as posted:
            page.get_by_role("button").click()
        assert posted.value.status == 403
