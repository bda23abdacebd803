"""Keeping the frozen layers' output, which every repetition and generation shares."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from pet.neural.network import Network
from pet.numeric.tokens import Views, attach, fingerprint_tokens, flat, regroup
from pet.steps.backbone import Backbone
from pet.steps.cache import Cache, fingerprint_code
from pet.values.hashing import fingerprint
from pet.values.observer import Observer

# Rounding depends on which rows share a batch. A row is therefore always computed with the same
# block of neighbours, and a cached result is bit for bit the one that a fresh run would get.
_BLOCK = 512


def with_frozen(
    examples: Sequence[Views], backbone: Backbone[Network], observer: Observer, title: str
) -> list[Views]:
    """The examples with the frozen layers' output attached, mapped from the cache's files."""
    network, cache = backbone.network, Cache()
    if not (network.tuned and network.tuned.frozen_layers and examples):
        return list(examples)
    inputs = flat(examples)
    # Continued pretraining of the top layers leaves these outputs as they were.
    frozen = dict(network.model.named_parameters()).keys() - network.weights.keys()
    setup = (
        fingerprint_code("neural"),
        backbone.checkpoint.revision(frozen),
        str(network.runtime),
        network.tuned.frozen_layers,
    )
    blocks = [inputs[start : start + _BLOCK] for start in range(0, len(inputs), _BLOCK)]
    keys = [fingerprint(setup, fingerprint_tokens(block)) for block in blocks]
    outputs = {
        key: np.load(path, mmap_mode="r") for key in keys if (path := cache.find("frozen", key))
    }
    if missing := {key: b for key, b in zip(keys, blocks, strict=True) if key not in outputs}:
        total = sum(len(tokens) for block in missing.values() for tokens in block)
        with observer.progress(title, total) as advance:
            for key, block in missing.items():
                with cache.adding("frozen", key) as draft:
                    with draft.open("wb") as file:
                        np.save(file, network.run_frozen(block, advance))
                    outputs[key] = np.load(draft, mmap_mode="r")
    attached = chain.from_iterable(map(attach, blocks, [outputs[key] for key in keys]))
    return regroup(attached, examples)
