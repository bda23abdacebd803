"""MLflow's own server, run in this process, with a script that opens it on the results."""

import json
import logging
import os
import socket
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from .store import tracking_uri

_NO_ASSISTANT = "<style>button[data-assistant-ui] { display: none }</style>"


def application(first_page: str) -> Any:
    """Return MLflow's web application for our store. A visit to `/` goes on to `first_page`."""
    from fastapi.responses import HTMLResponse
    from fastapi.routing import APIRoute
    from mlflow import server
    from mlflow.server.assistant.api import assistant_router
    from mlflow.server.constants import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR

    # The Assistant lets a language model run commands on this machine, and nothing here needs it.
    assistant_router.routes.clear()
    # The UI first asks for a cloud link to each artifact, and a local store's refusal is no error.
    logging.getLogger("mlflow.server.handlers").addFilter(
        lambda x: "presigned" not in x.getMessage()
    )
    with warnings.catch_warnings(action="ignore"):  # MLflow imports a deprecated middleware.
        from mlflow.server.asgi import app

    # `mlflow server` tells its workers about the store in the same way.
    os.environ[BACKEND_STORE_URI_ENV_VAR] = tracking_uri()
    os.environ[ARTIFACT_ROOT_ENV_VAR] = str(Path("mlruns").absolute())
    script = Path(__file__).with_name("start.js").read_text(encoding="utf-8")
    index = Path(str(server.app.static_folder), "index.html").read_text(encoding="utf-8")
    added = f"{_NO_ASSISTANT}<script>{script}start({json.dumps(first_page)});</script></head>"
    page = index.replace("</head>", added, 1)
    app.router.routes.insert(0, APIRoute("/", lambda: HTMLResponse(page)))
    return app


def serve(app: Any, listener: socket.socket) -> None:
    """Answer requests until Ctrl-C."""
    import uvicorn

    # The application's start-up only serves MLflow's Assistant, for which it contacts Docker.
    config = uvicorn.Config(app, lifespan="off", log_level="warning")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
