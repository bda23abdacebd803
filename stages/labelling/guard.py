"""What a request must have before the labelling server looks at it."""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 64_000
PUBLIC = ("/page.js", "/page.css")
"""These hold nothing of the user's, and a browser asks for them without the token."""
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # A tunnel may change the port.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    """Lets through only small requests that have the token and come from our own page."""

    app: ASGIApp
    token: str

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers = request.headers
        if not _OWN_HOST.fullmatch(host := headers.get("host", "")):
            return 403, "This server answers only as 127.0.0.1 or localhost."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "This server answers only its own page."
        given = headers.get("x-token") or request.query_params.get("token", "")
        valid = secrets.compare_digest(given.encode(errors="replace"), self.token.encode())
        if not (valid or request.scope["path"] in PUBLIC):
            return 401, "Open the link that `pet label` printed. Each start prints a new one."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        # The server itself refuses a length that is no number, and reads no more than it says.
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, f"A request may have at most {MAX_BODY_BYTES:,} bytes."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse the request or pass it on, and add the protective headers to the response."""

        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        if refusal := self._refusal(Request(scope)):
            status, message = refusal
            is_page = scope["path"] == "/"
            app = (
                PlainTextResponse(message, status)
                if is_page
                else JSONResponse({"detail": message}, status)
            )
        await app(scope, receive, protected)
