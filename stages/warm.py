"""Importing the libraries once for a whole `dvc repro`, where each stage would spend seconds.

The first stage that needs them leaves a process behind, which lasts as long as DVC does. Each
stage then runs in a fork of that process, with the stage's own streams and environment. It holds
none of this project's code, so a stage still imports the files that DVC hashed.
`PET_WARM=0` turns this off.
"""

import gc
import hashlib
import json
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from .process import dvc_pid, finish

FORKS = sys.platform == "linux" and os.environ.get("PET_WARM") != "0"  # It is unsafe on macOS.
_LIBRARIES = (
    "torch._dynamo",  # The optimizer imports it.
    "transformers.modeling_utils",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
    "sklearn.feature_extraction.text",
    "sklearn.metrics",
    "mlflow.pyfunc",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
    "git",
    "opentelemetry.sdk.trace",
    "pydantic.main",
    "rich.progress",
    "ruamel.yaml",
    "typer",
)
_LIGHT_STAGES = {"version", "prepare", "schedule", "report"}
_IDLE_SECONDS = 30  # A program that calls DVC's Python API may live on for days.
_NO_FORK = 75  # This status means that no fork can run the stage.


def run(command: Callable[[], None]) -> None:
    """Run `command` in a fork of the warm process if this is a stage, and else here."""
    staged = FORKS and "DVC_STAGE" in os.environ and sys.argv[1:]
    if staged and (status := _hand_over(command)) != _NO_FORK:
        sys.exit(status)
    finish(command)


def _hand_over(command: Callable[[], None]) -> int:
    dvc = dvc_pid()
    identity = repr([dvc, os.getcwd(), sys.executable, sys.path]).encode()
    address = f"\0pet-{hashlib.sha256(identity).hexdigest()}"  # Abstract, so it leaves no file.
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(address):
            if sys.argv[1] in _LIGHT_STAGES:
                return _NO_FORK
            with socket.create_server(address, family=socket.AF_UNIX) as listener:
                if not os.fork():
                    connection.close()
                    _serve(listener, dvc, command)
            connection.connect(address)
        return _delegate(connection) if _is_ours(connection) else _NO_FORK


def _is_ours(connection: socket.socket) -> bool:
    """Return whether the peer is this user, since anyone can reach an abstract socket."""
    peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", peer)[1] == os.geteuid())


def _delegate(connection: socket.socket) -> int:
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # The fork gets Ctrl-C as well.
    try:
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(json.dumps([sys.argv, dict(os.environ)]).encode() + b"\n")
        return (connection.recv(1) or b"\1")[0]
    except ConnectionError:
        return 1
    finally:
        signal.signal(signal.SIGINT, handler)


def _serve(listener: socket.socket, dvc: int, command: Callable[[], None]) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Else looking for a GPU spoils it for forks.
    gc.disable()
    for library in _LIBRARIES:
        with suppress(Exception):  # A stage that needs it will say what is wrong.
            import_module(library)
    gc.freeze()
    gc.enable()
    listener.settimeout(0.2)
    last = time.monotonic()
    while os.path.exists(f"/proc/{dvc}") and time.monotonic() - last < _IDLE_SECONDS:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        if _is_ours(connection):
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            if not (fork := os.fork()):
                listener.close()
                _become_the_stage(connection)
                finish(command)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            with suppress(ConnectionError):
                connection.sendall(bytes([status if status >= 0 else 128 - status]))
        connection.close()
        last = time.monotonic()
    os._exit(0)


def _become_the_stage(connection: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    sys.argv, environment = json.loads(connection.makefile("rb").readline())
    if (torch := sys.modules.get("torch")) and torch.cuda._is_in_bad_fork():
        os._exit(_NO_FORK)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.environ.clear()
    os.environ.update(environment)

    def follow() -> None:
        """Kill this fork when the process that DVC started has been killed."""
        with suppress(ConnectionError):
            connection.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=follow, daemon=True).start()
