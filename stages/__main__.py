import os

from .lock_guard import guard_lock
from .warm import run


def _command() -> None:
    from .cli import main

    main()


if "DVC_STAGE" in os.environ:
    guard_lock()
run(_command)
