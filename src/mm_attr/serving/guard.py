"""Who may call the server, and with how much."""

import secrets
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES, MAX_REQUESTS = 20_000_000, 128
TOO_LARGE = f"The body is over {MAX_BODY_BYTES:,} bytes."
BUSY = "Too much is waiting. Try again in a moment."
COOKIE = "mm_attr_token"
PAGES = ("/", "/docs")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; style-src 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status, {"Retry-After": "1"} if status == 503 else None)


class Guard:
    """ASGI middleware that turns away strangers, other sites, large bodies and excess load."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token, self.running = app, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        answer = self._identify(request) or self._admit(request) or self.app
        self.running += 1
        try:
            return await answer(scope, receive_within_limit, send_with_headers)
        finally:
            self.running -= 1

    def _identify(self, request: HTTPConnection) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        opens_page = request.scope["method"] == "GET" and request.scope["path"] in PAGES
        follows_link = opens_page and headers.get("sec-fetch-dest") == "document"
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if (from_elsewhere and not follows_link) or (
            headers.get("origin", f"//{host}").partition("//")[2] != host
        ):
            return refusal(403, "Other sites may not call this server.")
        if not self.token:
            # A site can point its own name at 127.0.0.1, and the browser then sends that name.
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            return None if is_loopback(name) else refusal(403, "Call this server as localhost.")
        if opens_page and self._is_token(request.query_params.get("token")):
            response = RedirectResponse(request.scope["path"], 303)
            response.set_cookie(COOKIE, self.token, httponly=True, samesite="lax")
            return response
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(COOKIE)):
            return None
        return refusal(401, "Send Authorization: Bearer TOKEN, or open /?token=TOKEN.")

    def _is_token(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(), (self.token or "").encode())

    def _admit(self, request: HTTPConnection) -> Response | None:
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return refusal(413, TOO_LARGE)
        return refusal(503, BUSY) if self.running >= MAX_REQUESTS else None
