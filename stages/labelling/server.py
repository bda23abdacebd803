"""The labelling page's server: one static page, and a few JSON routes over a session."""

import socket
from importlib.resources import files
from typing import Annotated, Literal

import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.types import ASGIApp

from pet.data.writing import json_line
from pet.errors import PetError, listing
from pet.labelling.background import Background
from pet.runtime.files import explained
from pet.runtime.hashing import fingerprint

from .guard import Guard
from .state import Json, card, listed, state

HOST, PORT = "127.0.0.1", 5070
_LISTED = 100
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    task: str | None = None
    """The id of the task that the page shows. The port may since have gone to another."""


class _Answer(_Body):
    id: str
    labels: list[str] | None
    """None skips the text."""
    origin: Literal["random", "selected", "searched"] = "searched"
    seen: list[str] | None = None
    """The labels that the page showed the text to have."""


class _Undo(_Body):
    answers: int
    """The number of answers that the page knows of."""


def _json(content: object, status: int = 200) -> Response:
    return Response(json_line(content), status, media_type="application/json")


def _static(suffix: str) -> Response:
    content = (files(__package__) / f"page.{suffix}").read_bytes()
    return Response(content, media_type=_MEDIA_TYPES[suffix])


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in error.errors()[:3])
        return _json({"detail": f"The request is malformed. {'. '.join(causes)}."}, 422)
    # A full disk is the cause of a PetError, and like any fault of the disk is worth another try.
    if isinstance(error, OSError) or isinstance(error.__context__, OSError):
        return _json(
            {"detail": explained(error) if isinstance(error, OSError) else str(error)}, 503
        )
    return _json({"detail": str(error)}, 400)


def application(background: Background, name: str, command: str, token: str) -> ASGIApp:
    """Return the server for the task `name`, which `command` trains."""
    session = background.session
    task = session.corpus.task
    about: Json = {
        "name": name,
        "id": fingerprint(str(session.file.path.resolve())),
        "question": task.question,
        "multiLabel": session.corpus.multi_label,
        "takesNewLabels": task.answers == "words",
        "file": str(session.file.path),
        "command": command,
    }
    app = FastAPI(openapi_url=None)
    for kind in (PetError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _failure)

    def reply(**more: object) -> Response:
        return _json(state(background) | {"task": about} | more)

    def require_this_task(body: _Body) -> None:
        if body.task not in (None, about["id"]):
            raise HTTPException(409, "The server now has another task. Start this one again.")

    @app.get("/")
    def page() -> Response:
        return _static("html")

    @app.get("/page.{suffix}")
    def asset(suffix: Literal["js", "css"]) -> Response:
        return _static(suffix)

    @app.get("/api/state")
    def present() -> Response:
        return reply()

    @app.post("/api/answer")
    def answer(body: _Answer) -> Response:
        require_this_task(body)
        return reply(overruled=session.answer(body.id, body.labels, body.origin, body.seen))

    @app.post("/api/undo")
    def undo(body: _Undo) -> Response:
        require_this_task(body)
        last, question = session.undo(body.answers), session.question()
        if question and question.key == last.text_id:
            return reply()
        return reply(reopened=card(session, last.text_id, "opened", "searched"))

    @app.get("/api/search")
    def search(q: Annotated[str, Query(max_length=500)] = "") -> Response:
        return _json(listed(session, session.search(q, _LISTED), suggest=False))

    @app.get("/api/suspects")
    def suspects() -> Response:
        return _json(listed(session, session.suspects()[:_LISTED], suggest=True))

    @app.get("/api/texts/{key}")
    def text(key: str) -> Response:
        if key not in session.corpus.rows:
            raise HTTPException(404, f"This task has no text with the id {listing([key])}.")
        return _json(card(session, key, "opened", "searched"))

    return Guard(app, token)


def listen(port: int | None) -> socket.socket:
    """Return a listening socket. By default it has the usual port, or else any that is free."""
    try:
        return socket.create_server((HOST, PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        cause = "is in use" if "in use" in str(error) else f"cannot be opened ({error.strerror})"
        raise PetError(f"Port {port} {cause}. Choose another with --port.") from None


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Return a quiet server. Its log of requests is off, since their addresses hold the token."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)
