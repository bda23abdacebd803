"""When a run began, although each stage of `dvc repro` is a process of its own."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pet.runtime.files import read_json, write_json

from ..process import dvc_pid

_NOTE = Path("outputs/usage/start.json")  # DVC does not track this folder.


class Clock:
    """Starts with the command, or with the first stage of a `dvc repro`."""

    def __init__(self) -> None:
        self._created = time.time()
        self._stage = os.environ.get("DVC_STAGE", "").rpartition(":")[2]
        # Every `dvc repro` runs `schedule`, and `prepare` before it only if the data has changed.
        if self._stage == "prepare" or (
            self._stage == "schedule" and self._noted().get("by") != ["prepare", dvc_pid()]
        ):
            write_json(_NOTE, {"time": self._created, "by": [self._stage, dvc_pid()]})

    def _noted(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(read_json(_NOTE))
        return {}

    def stop(self) -> float | None:
        """Return the time at which the run began, or None if its first stages left no note."""
        if self._stage != "report":
            return self._created
        began = self._noted().get("time")
        _NOTE.unlink(missing_ok=True)
        return began
