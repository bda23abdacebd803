"""Finished trainings in the cache: each one's weights, and its record."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from pet.models.backbone import State
from pet.runtime.cache import Cache
from pet.runtime.files import read_json, write_json
from pet.runtime.observer import Training


def save_state(state: State, path: Path) -> None:
    """Write a state as safetensors, which would scramble an array that is not in C order."""
    save_file({name: np.asarray(values, order="C") for name, values in state.items()}, path)


def store_training(record: Training, state: State) -> None:
    """Keep a training under its record's fingerprint."""
    with Cache().adding("weights", record.fingerprint) as draft:
        save_state(state, draft)
    with Cache().adding("history", record.fingerprint) as draft:
        write_json(draft, asdict(record))


def recall_history(record: Training) -> bool:
    """Fill in the record's history and usage, and return whether the cache had them."""
    if path := Cache().find("history", record.fingerprint):
        stored = read_json(path)
        record.history = stored["history"]
        record.usage = stored["usage"]
    return bool(path)


def recall_state(record: Training) -> State | None:
    """Return the weights that this training gave, if the cache still has them."""
    path = Cache().find("weights", record.fingerprint)
    return load_file(path) if path else None
