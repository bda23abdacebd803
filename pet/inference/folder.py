"""The files of a student's folder, and of the folder that `pet export` makes of it."""

import json
import zlib
from functools import partial
from pathlib import Path

from pet.runtime.files import read_json

CONFIG, TOKENIZER, TOKENIZER_CONFIG = "config.json", "tokenizer.json", "tokenizer_config.json"
WEIGHTS = "model.safetensors"
EXPORTED_WEIGHTS = "weights.safetensors"
"""The same file in an export. Under this name, an export and a classifier are never confused."""
FP32, INT8 = "model.onnx", "model.int8.onnx"
_NO_PART_OF_THE_NETWORK = ("pet", "id2label", "label2id")


def exported_model(folder: Path) -> Path:
    """Return an export's model in fp32, or that in int8 if only it was kept."""
    return folder / (INT8 if (folder / INT8).is_file() and not (folder / FP32).exists() else FP32)


def network_file(folder: Path) -> Path:
    """Return the file from which the folder's network is loaded."""
    paths = [folder / WEIGHTS, folder / EXPORTED_WEIGHTS, exported_model(folder)]
    return next(filter(Path.is_file, paths), paths[0])


def is_export(folder: Path) -> bool:
    """Return whether `pet export` wrote the folder, which transformers then cannot load."""
    return network_file(folder).name != WEIGHTS


def checksum(folder: Path) -> int:
    """Return a number that changes with the network, its config or its tokenizer.

    It notices an edit, such as fine-tuning, and is no defence against forgery. A cryptographic
    hash would take several times as long, each time that a classifier is opened.
    """
    config = read_json(folder / CONFIG)
    shape = {key: value for key, value in config.items() if key not in _NO_PART_OF_THE_NETWORK}
    total = zlib.crc32(json.dumps(shape, sort_keys=True).encode())
    for path in filter(Path.is_file, (network_file(folder), folder / TOKENIZER)):
        with path.open("rb") as file:
            for block in iter(partial(file.read, 1 << 20), b""):
                total = zlib.crc32(block, total)
    return total
