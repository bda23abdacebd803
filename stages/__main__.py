"""The entry point of the stages, as `python -m stages` or `python -m pet.stages`."""

from .lock_guard import guard_lock
from .warm import run


def _command() -> None:
    # The import waits until here, since the warm process must hold none of this project's code.
    from .cli import main

    main()


guard_lock()
run(_command)
