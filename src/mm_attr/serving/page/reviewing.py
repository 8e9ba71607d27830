"""The routes of the review view."""

from collections.abc import Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse, Response
from pydantic import Field

from mm_attr.errors import InputError
from mm_attr.review.asking import View
from mm_attr.review.board import State
from mm_attr.review.session import Conflict, Said
from mm_attr.serving.messages import Body, Text
from mm_attr.serving.page.photos import photo_response
from mm_attr.serving.page.screens import progress, shown_cells
from mm_attr.serving.service import Service
from mm_attr.workflows.report.cards import render

MAX_CELLS = 2000


class Looking(Body):
    reviewer: Annotated[str, Field(max_length=64)] = ""
    view: View = View()


class Deciding(Looking):
    said: list[Said] = Field(max_length=MAX_CELLS)


class Typing(Body):
    key: Text
    attribute: Text
    query: Text


def review_routes(service: Service) -> APIRouter:
    """They run in threads of their own, so that no decision waits behind a prediction."""
    router = APIRouter(prefix="/page/review", default_response_class=HTMLResponse)

    def screen(body: Looking, message: str = "", conflicts: Sequence[Conflict] = ()) -> str:
        bench, view = service.review, body.view
        session, found = bench.session, bench.screen(body.reviewer, view)
        board, rows = session.board, session.opened.rows
        return render(
            "serving/page/review.html",
            view=view,
            screen=found,
            groups=shown_cells(bench, found.cells, view),
            left=zip(board.names, (board.states == State.OPEN).sum(axis=0).tolist(), strict=True),
            categories=bench.asker.categories() if len(board.names) > 1 else [],
            conflicts=[(board.products[rows[each.said.key]], *each) for each in conflicts],
            unplaced=session.unplaced(),
            can_undo=bool(session.ledger.last_step(body.reviewer)),
            message=message,
            **progress(bench),
        )

    @router.post("/decide")
    def decide(body: Deciding) -> str:
        session = service.review.session
        with session.lock:
            session.refresh()
            conflicts = session.say(body.said, body.reviewer, body.view.status == "check")
            return screen(body, f"Saved {_cells(len(body.said) - len(conflicts))}.", conflicts)

    @router.post("/values")
    def values(body: Typing) -> str:
        session, new, objection = service.review.session, "", ""
        with session.lock:
            row, column = session.cell(body.key, body.attribute)
            known, text = session.board.values[column], session.board.products[row].text
            matches = known.search(body.query, text)
            try:
                new = known.checked(body.query, True) if body.query.strip() else ""
            except InputError as error:
                objection = str(error)
        is_offered = any(known.same(new, match.value) for match in matches)
        return render(
            "serving/page/values.html",
            matches=matches,
            new=not is_offered and new,
            objection=not matches and objection,
            is_path=known.attribute.is_path,
        )

    @router.post("/progress")
    def counts() -> str:
        with service.review.session.lock:
            return render("serving/page/progress.html", **progress(service.review))

    @router.post("/finish")
    def finish(body: Looking) -> str:
        out, decided, model = service.review.finish()
        message = f"Wrote {out.name} with {decided:,} decided cells."
        message += f" The improved model is in {model.name}." if model else ""
        with service.review.session.lock:
            return screen(body, message)

    @router.post("/{action}")
    def act(action: Literal["show", "undo"], body: Looking) -> str:
        session = service.review.session
        with session.lock:
            session.refresh()
            if action == "show":
                return screen(body)
            service.review.asker.offer_again(body.reviewer, cells := session.undo(body.reviewer))
            return screen(body, f"Took back {_cells(len(cells))}.")

    @router.get("/finished")
    def finished() -> Response:
        if not (out := service.review.finished):
            raise HTTPException(404, "Press Finish first.")
        return FileResponse(out, filename=out.name, media_type="application/octet-stream")

    @router.get("/photo")
    def photo(key: str) -> Response:
        bench = service.review
        with bench.session.lock:
            row = bench.session.opened.rows.get(key)
            found = None if row is None else bench.photo(row)
        return photo_response(found)

    return router


def _cells(count: int) -> str:
    return f"{count:,} cell{'s' * (count != 1)}"
