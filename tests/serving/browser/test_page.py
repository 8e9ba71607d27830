"""The Try and Search views, in headless Chromium. `make browser-test` runs these."""

import pytest
from playwright.sync_api import expect
from support import HOSTILE, BlankPage, draw_shop, loopback_server, read_products, served


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with served(*draw_shop(folder := tmp_path_factory.mktemp("shop"))) as (address, _):
        yield address, folder


def test_try(page, shop):
    page.goto(f"{shop[0]}/#try")
    page.get_by_label("Title").fill(HOSTILE)
    expect(page.locator("#try .text")).to_have_text(HOSTILE)
    page.locator("#try input[type=file]").set_input_files(shop[1] / "images" / "0002.png")
    expect(page.locator("#try img")).to_be_visible()
    page.locator("[data-known=type]").fill("Skirt")
    expect(page.locator("#try [data-attribute=type]")).to_contain_text("given")
    expect(page.locator("#try [data-attribute=category] b")).to_have_text("Bottoms")
    page.locator("#try [data-attribute=colour]").click()
    expect(page.locator("#try .card")).to_contain_text("attended to for colour")
    expect(page.locator("#try .notice")).to_contain_text("unlike the labelled ones")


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
