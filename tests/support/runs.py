"""Settings and small helpers for tests that make a whole run of the toy task."""

import csv
import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from support.toy import Recorder

TASK_FILE, POOL = Path("tasks/toy.yaml"), Path("data/toy/pool.jsonl")
ONE_PATTERN = {"patterns": ["first"]}
"""The default recipe, with one member of each kind."""
ONE_GENERATION = ONE_PATTERN | {"ipet.generations": 0}
NO_PATTERNS = {"patterns": "none"}
NO_STUDENT = {"distill.model": "none"}
BASELINES = {"zero_shot.enabled": True, "supervised.enabled": True, "supervised.epochs": 0}
PRETRAIN = {"pretrain.enabled": True, "pretrain.steps": 30, "pretrain.learning_rate": 3e-3}


def add_pattern(name, **entry):
    TASK_FILE.write_text(TASK_FILE.read_text() + f"  {name}: {json.dumps(entry)}\n")


def record_of(run, name):
    [found] = [each for each in run.result.trainings if each.name == name]
    return found


def pool_labels(out="out"):
    """The texts in pool_labels.csv, and their probabilities."""
    with open(f"{out}/pool_labels.csv") as file:
        rows = list(csv.DictReader(file))
    cells = [[cell for name, cell in row.items() if "probability" in name] for row in rows]
    return [row["text"] for row in rows], np.array(cells, float)


class Interrupting(Recorder):
    """Presses Ctrl-C after some steps of the training whose name starts with `name`."""

    def __init__(self, name, steps):
        super().__init__()
        self._name, self._steps = name, steps

    @contextmanager
    def training(self, record):
        def step():
            if record.name.startswith(self._name) and len(record.history) == self._steps:
                raise KeyboardInterrupt

        yield step


def flags(settings):
    """The settings as options of a command."""
    return [f"--set={key}={value}" for key, value in settings.items()]
