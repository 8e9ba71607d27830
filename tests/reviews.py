"""A small shop under review, and a reviewer who calls the page's routes."""

import html
import re

from support import FIXTURES, write_rows

from mm_attr import ReviewSession, fill

MODEL = FIXTURES / "format-1" / "model"
HEADER = ["title", "category", "type", "colour", "pattern"]
TITLES = ["Slim red tee", "Long linen skirt", "Warm wool chinos", "Light summer vest", "Party gown"]


def fill_shop(folder, rows=None, header=HEADER, precision=0.9999):
    """By default it has no ids, and every cell is left for review."""
    rows = rows or [[title, "", "", "", ""] for title in TITLES]
    source = write_rows(folder / "shop.csv", [header, *rows])
    fill(source, MODEL, folder / "filled.csv", precision=precision)
    return reopen(folder)


def reopen(folder):
    return ReviewSession(folder / "filled.review.csv", MODEL)


def key_of(session, title):
    return session.opened.keys[[p.text for p in session.board.products].index(title)]


class Reviewer:
    def __init__(self, client, name="one", **view):
        self.client, self.name, self.view = client, name, view

    def post(self, action, **body):
        body |= {"reviewer": self.name, "view": self.view}
        response = self.client.post(f"/page/review/{action}", json=body)
        assert response.status_code == 200, response.text
        self.text = html.unescape(response.text)
        found = re.findall(r"data-cell (.*?) data-state", response.text, re.DOTALL)
        fields = (re.findall(r'data-(\w+)="(.*?)"', cell) for cell in found)
        self.cells = [{name: html.unescape(value) for name, value in each} for each in fields]
        return self.cells

    def say(self, cells, kind="decided", **changes):
        return self.post("decide", said=[cell | {"kind": kind} | changes for cell in cells])
