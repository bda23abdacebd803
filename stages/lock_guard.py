"""Mending a dvc.lock that a kill cut short.

DVC rewrites that file in place after each stage, and later refuses half of one before any stage
can run. So a small process outside DVC's group waits for DVC to end, and then drops a half-written
stage. Those that are missing come back from DVC's run cache. `PET_LOCK_GUARD=0` turns this off.
"""

import fcntl
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOCK, _STATE = Path("dvc.lock"), Path(".dvc/tmp")


def guard_lock() -> None:
    """Start that process if this is a stage, unless an earlier stage has started it."""
    if "DVC_STAGE" not in os.environ or os.environ.get("PET_LOCK_GUARD") == "0":
        return
    from .process import dvc_pid  # The guard runs this file outside its package.

    with suppress(OSError), (_STATE / "pet-guard").open("w") as token:
        fcntl.flock(token, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The process inherits this.
        command = [sys.executable, "-I", "-S", __file__, str(dvc_pid())]
        silent = subprocess.DEVNULL
        subprocess.Popen(command, stdin=token, stdout=silent, stderr=silent, start_new_session=True)


def mended(content: bytes) -> bytes:
    """Return a lock file without its last stage, if that was cut where DVC would refuse it.

    DVC accepts a file that was cut at the end of a line that holds a value.
    """
    if content.endswith(b"\n") and not content.endswith(b":\n"):
        return content
    stages = [match.start() for match in re.finditer(rb"^  \S", content, re.MULTILINE)]
    return content[: stages[-1]] if stages[1:] else b""


def _mend_after(dvc: int) -> None:
    with suppress(ProcessLookupError):
        while True:
            os.kill(dvc, 0)
            time.sleep(0.05)
    with suppress(OSError), (_STATE / "lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)  # A live DVC holds this as it writes.
        if not (whole := mended(content := _LOCK.read_bytes())):
            _LOCK.unlink()  # DVC refuses an empty one too.
        elif whole != content:
            os.truncate(_LOCK, len(whole))


if __name__ == "__main__":
    _mend_after(int(sys.argv[1]))
