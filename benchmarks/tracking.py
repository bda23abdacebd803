"""The processor time that recording a run in MLflow takes.

Run it in a project whose `dvc repro` has finished. It logs that run again, to a scratch store:

    python -m benchmarks.tracking [PROJECT]
"""

import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from time import perf_counter, process_time

from pet.steps.report import load_result
from pet.steps.workspace import Workspace
from stages.tracking.tracker import Tracker


@contextmanager
def _timed(title: str) -> Iterator[None]:
    processor, clock = process_time(), perf_counter()
    yield
    print(f"| {title} | {process_time() - processor:.2f} s | {perf_counter() - clock:.2f} s |")


def main(project: Path) -> None:
    """Print a table of the times that each part of the logging takes."""
    gc.set_threshold(100_000)  # The `pet` command does the same.
    import_module("pet.classifier")  # A run has imported this before it logs.
    gc.freeze()  # Collecting what that import made is no cost of logging.
    result = load_result(Workspace(project.absolute()))
    print("| Part | Processor | Clock |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVC_ROOT"] = scratch
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        with _timed("Importing MLflow"):
            import_module("mlflow.store.tracking.sqlalchemy_store")
        with _timed("Making the database, once for a project"):
            tracker = Tracker(result.params["task"])
        with _timed(f"Logging {len(result.trainings)} trainings as they run"):
            for record in result.trainings:
                tracker.end_training(tracker.start_training(record), record, 0, "FINISHED")
        with _timed("Logging the result and its classifier"):
            tracker.log_result(result, {})
        with _timed("Logging a second result, whose trainings all came from the cache"):
            tracker.log_result(replace(result, params=result.params | {"seed": -1}), {})


if __name__ == "__main__":
    main(Path(*sys.argv[1:2]))
