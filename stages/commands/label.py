"""`pet label` opens the labelling page."""

import secrets
import shlex
import signal
import sys
import webbrowser
from contextlib import suppress
from threading import Thread
from typing import Annotated

import typer

from pet.runtime.files import require_writable_folder, sweep_scratch

from ..options import OptionalTask, Overrides, Preset
from ..project.layout import current_task, params_of
from ..terminal import Terminal


def label(
    task: OptionalTask = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 5070, or any that is free.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the link in a browser.")] = True,
    preset: Preset = None,
    overrides: Overrides = None,
) -> None:
    """Label texts on a page that picks the most useful ones, and estimates the accuracy."""
    from pet.labelling.background import Background

    from ..labelling.opening import open_session, training_command
    from ..labelling.server import HOST, application, listen, server_for

    terminal, source = Terminal(), task or current_task()
    session = open_session(source, params_of(source, overrides, preset), terminal)
    path, command = session.file.path, shlex.join(training_command(source))
    require_writable_folder(path.parent)
    sweep_scratch(path.parent)
    background, token = Background(session, terminal), secrets.token_urlsafe(24)
    server = server_for(application(background, source.stem, command, token))
    # The server repeats the signal that stopped it, and the reading process must end before we do.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(port) as listening, suppress(KeyboardInterrupt), background.running():
        link = f"http://{HOST}:{listening.getsockname()[1]}/?token={token}"
        print(f"Label at {link}", flush=True)
        terminal.note(f"Each answer is saved at once in {path}. Ctrl-C stops the page.")
        if browser and sys.stdout.isatty():
            Thread(target=webbrowser.open, args=[link], daemon=True).start()
        server.run([listening])
    terminal.note(f"{len(session.labelled().rows):,} texts have a label. To train, run: {command}")
