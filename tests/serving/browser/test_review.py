"""The review view, in headless Chromium."""

import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from playwright.sync_api import expect
from reviews import MODEL, TITLES, fill_shop, reopen
from support import HOSTILE, draw_shop, read_products, write_rows

from mm_attr import Layout, fill
from mm_attr.serving.app import create_app

LOOKING_MS = 400  # a screen takes no answer until someone could have seen it


@pytest.fixture
def visit(new_page):
    """Serves a review once, and opens it as one more reviewer at each call."""
    addresses = {}

    def serve(review, model):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(create_app(model, review=review), log_level="error"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def opened(folder, view=None, model=MODEL, **options):
        if folder not in addresses:
            addresses[folder] = serve(folder / "filled.review.csv", model)
        (page := new_page(**options)).goto(addresses[folder])
        expect(page.locator(".screen")).to_be_visible()
        for label, option in (view or {}).items():
            answered(page, lambda label=label, o=option: page.get_by_label(label).select_option(o))
        page.wait_for_timeout(LOOKING_MS)
        return page

    with ExitStack() as stack:
        yield opened


def answered(page, act):
    """Do something, and look at the screen that follows."""
    page.evaluate("document.querySelector('.screen').classList.add('old')")
    act()
    expect(page.locator(".screen.old")).to_have_count(0)
    page.wait_for_timeout(LOOKING_MS)


def press(page, key):
    page.evaluate("scrollTo(0, document.body.scrollHeight)")  # only what was seen is accepted
    answered(page, lambda: page.keyboard.press(key))


def decided(folder):
    return list(reopen(folder).decisions().values())


def test_a_grid_is_decided_from_the_keyboard_and_undone(visit, tmp_path):
    draw_shop(tmp_path)
    page = visit(tmp_path, viewport={"width": 800, "height": 600})
    answered(page, lambda: page.locator("[data-filter=colour]").click())
    cells = page.locator("[data-cell]")
    expect(cells.locator("img").first).to_have_js_property("naturalWidth", 64)
    shown = cells.evaluate_all("cells => cells.map(cell => cell.dataset.value)")
    offered = cells.nth(1).locator("[data-offer]").first.get_attribute("data-offer")
    for key in ("Space", "ArrowRight", "Alt+1"):
        page.keyboard.press(key)
    page.keyboard.press("Enter")  # the last of them are out of sight
    expect(page.get_by_role("status")).to_contain_text("more below")
    press(page, "Enter")
    assert decided(tmp_path) == [offered, *shown[2:]]
    press(page, "Control+z")
    assert decided(tmp_path) == []
    assert cells.evaluate_all("cells => cells.map(cell => cell.dataset.value)") == shown


def test_a_phone_sets_the_picked_cells_and_downloads_the_catalogue(visit, tmp_path):
    draw_shop(tmp_path)
    page = visit(tmp_path, viewport={"width": 375, "height": 700}, has_touch=True, is_mobile=True)
    answered(page, lambda: page.get_by_label("Find a product").fill("alert"))
    expect(page.locator("[data-cell] .title").first).to_have_text(HOSTILE)
    answered(page, lambda: page.locator("[data-filter=colour]").tap())
    page.locator("[data-action=pickAll]").tap()
    page.get_by_label("Value", exact=True).fill("Mauve")
    page.get_by_role("option", name="Add as a new value").tap()
    answered(page, lambda: page.get_by_role("button", name="Accept 1").tap())
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    with page.expect_download() as download:
        page.get_by_role("button", name="Finish").tap()
    assert download.value.suggested_filename == "filled.reviewed.csv"
    assert read_products(download.value.path())[0]["colour"] == "Mauve"


@pytest.mark.parametrize("mode", ["grid", "cell"])
def test_typing_decides_and_undoes_nothing(visit, tmp_path, mode):
    fill_shop(tmp_path, [[f"{title} {n}", "", "", "", ""] for n in range(6) for title in TITLES])
    page = visit(tmp_path, {"View": mode})
    answered(page, lambda: page.locator("[data-filter=type]").click())
    press(page, "Enter")
    before = decided(tmp_path)
    page.keyboard.type("sous 1234 Shrots\n")
    expect(page.get_by_label("Value", exact=True)).to_have_value("sous 1234 Shrots")
    expect(page.get_by_role("option", name="Add as a new value")).to_be_visible()
    assert decided(tmp_path) == before
    page.get_by_label("Value", exact=True).fill("")
    page.keyboard.type("skrit\n")
    expect(page.get_by_role("option", name="Did you mean Skirt")).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(page.locator("[aria-selected=true]")).to_contain_text("Skirt")
    if mode == "grid":  # there a value is only marked
        page.keyboard.press("Enter")
        expect(page.locator(".marked")).to_have_count(1)
    press(page, "Enter")
    assert decided(tmp_path)[len(before)] == "Skirt"


@pytest.mark.parametrize("pause_ms", [0, 100, 250])
def test_a_double_click_decides_one_cell(visit, tmp_path, pause_ms):
    fill_shop(tmp_path)
    page = visit(tmp_path, {"View": "cell"})
    shown = page.locator("[data-cell]").get_attribute("data-value")
    answered(page, lambda: page.locator(".choices button").first.dblclick(delay=pause_ms))
    assert decided(tmp_path) == [shown]


def test_a_conflict_is_shown_and_can_be_overruled(visit, tmp_path):
    fill_shop(tmp_path, precision=0)
    one, two = (visit(tmp_path, {"View": "cell", "Cells": "written"}) for _ in range(2))
    offered = one.locator("[data-cell]").get_attribute("data-value")
    press(one, "Enter")
    press(two, "Alt+n")
    expect(two.locator(".notice")).to_contain_text(f"they decided {offered}")
    expect(two.get_by_role("button", name="Undo")).to_be_disabled()
    assert decided(tmp_path) == [offered]
    answered(two, lambda: two.get_by_role("button", name="Use mine").click())
    assert decided(tmp_path) == [""]


def test_a_given_value_changes_only_when_it_is_given_another(visit, tmp_path):
    fill_shop(tmp_path, [[title, "", "", "Red", ""] for title in TITLES])
    page = visit(tmp_path, {"View": "product", "Cells": "given"})
    page.locator("[data-cell] .value").nth(1).click()
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.keyboard.type("gre\n")
    expect(page.locator(".marked .answer")).to_have_text("Green")
    press(page, "Enter")
    colours = [row["colour"] for row in read_products(reopen(tmp_path).merge()[0])]
    assert colours == ["Red", "Green", "Red", "Red", "Red"]


def test_a_set_is_typed_member_by_member(visit, tmp_path):
    rows = [["title", "colour"], ["Tee", "Red|Green"], ["Vest", "Black"], ["Skirt", ""]]
    layout = Layout(["colour"], list_separator="|")
    fill(write_rows(tmp_path / "in.csv", rows), None, tmp_path / "filled.csv", layout)
    page = visit(tmp_path, {"View": "cell"}, model=None)
    page.keyboard.type("bla;")
    expect(page.locator(".members")).to_contain_text("Black")
    answered(page, lambda: page.keyboard.type("gre\n"))
    with page.expect_download() as download:
        page.get_by_role("button", name="Finish").click()
    assert read_products(download.value.path())[2]["colour"] == "Black|Green"
