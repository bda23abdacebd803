"""A command's process: which process started it as a stage, and how it ends."""

import atexit
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_STAGE = "DVC_STAGE"


def dvc_pid() -> int:
    """Return the process of DVC that runs this stage, which is not always the parent.

    DVC starts a stage through a shell. Dash stays between them, and so does any shell with a pipe.
    Only what DVC started has this stage's name in its environment.
    """
    import psutil  # The other commands start sooner without it.

    pid = os.getppid()
    with suppress(psutil.Error):
        while (process := psutil.Process(pid)).environ().get(_STAGE) == os.environ[_STAGE]:
            pid = process.ppid()
    return pid


def finish(command: Callable[[], None]) -> NoReturn:
    """Run `command`, and end as Python would, but without the seconds that unloading takes."""
    status = 1
    try:
        command()
        status = 0
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = 130
    except BaseException:
        traceback.print_exc()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # An exit handler would swallow it.
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)
