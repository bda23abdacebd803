"""`pet ui` opens MLflow on the project's runs."""

import socket
import sys
import webbrowser
from typing import Annotated

import typer

from pet.errors import PetError

from ..project.layout import WORKSPACE
from ..project.runs import log_last_result
from ..tracking.experiment import latest_experiment
from ..tracking.server import application, serve
from ..tracking.store import open_client, reaching, short_timeout, store_lock, tracking_uri
from ..tracking.views import latest_results, results_page, save_views

_HOST = "127.0.0.1"


def _first_page() -> str:
    """Return the page that lists the results of the last task, after bringing it up to date."""
    experiment = log_last_result()[0] if WORKSPACE.report.exists() else None
    with reaching(), store_lock(), short_timeout():
        client = open_client()
        # `pet fit` and `pet sweep` log their runs without leaving a report in outputs/.
        if not (experiment := experiment or latest_experiment(client)):
            return "/#/experiments"
        save_views(client, experiment, latest_results(client, experiment))
    return results_page(experiment)


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5050,
    browser: Annotated[bool, typer.Option(help="Open the link in a browser.")] = True,
) -> None:
    """Open MLflow on this project's runs."""
    page, uri = _first_page(), tracking_uri()
    if uri.startswith(("http://", "https://")):
        _show(uri.rstrip("/") + page, browser)
        return
    try:
        listener = socket.create_server((_HOST, port))
    except OSError:
        raise PetError(
            f"Port {port} is in use or not allowed. Choose another with --port."
        ) from None
    with listener:
        app = application(page)
        _show(f"http://{_HOST}:{port}{page}", browser)
        print("Press Ctrl-C to stop it.", file=sys.stderr)
        serve(app, listener)


def _show(link: str, browser: bool) -> None:
    print(f"MLflow is at {link}", flush=True)
    if browser and sys.stdout.isatty():
        webbrowser.open(link)
