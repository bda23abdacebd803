"""Continued pretraining: the MLM loss on the pool's texts, before any label is learnt."""

import numpy as np

from pet.config.choices import Precision
from pet.config.params import Params
from pet.data.splits import Splits
from pet.example import Example
from pet.models.backbone import State, masked_lm, state_of
from pet.models.checkpoint import Checkpoint
from pet.runtime.code import fingerprint_code
from pet.runtime.hashing import derive_seed, fingerprint
from pet.runtime.observer import Observer, Training
from pet.text.masking import Masker
from pet.text.tokens import Tokens, flat
from pet.training.cached import recall_history, recall_state, store_training
from pet.training.loop import train
from pet.training.objectives import Term, mlm_loss
from pet.training.resumption import CachedResumption


def continue_pretraining(
    model: str, splits: Splits, params: Params, precision: Precision, observer: Observer
) -> tuple[Training, State]:
    """Train `model` on the pool's texts, and return the record and the weights that changed."""
    settings, seed = params.pretrain, derive_seed(params.seed, "pretrain")
    pool, segments = splits.pool, list(filter(None, splits.segments))
    checkpoint = Checkpoint(model, "model")
    encoder = checkpoint.encoder(params.max_length)
    backbone = masked_lm(checkpoint, settings.layers, precision)
    described = settings.model_dump() | {"seed": seed, "examples": len(pool)}
    data = [[row.fields for row in pool], segments, encoder.max_length]
    record = Training(
        f"pretraining {checkpoint.public_name}",
        fingerprint(fingerprint_code(__name__), backbone.fingerprint, described, data),
        described | {"model": model, "revision": checkpoint.published},
    )
    if (state := recall_state(record)) and recall_history(record):
        observer.note(f"Reused {record.name} from the cache.")
        return record, state

    def encode(rows: list[Example], starts: bool) -> list[Tokens]:
        return flat(encoder.encode_joined(segments, rows, starts))

    network, masker = backbone.network, Masker(checkpoint.tokenizer, settings.masking)
    steps = mlm_loss(
        network, pool, encode, masker, settings.batch_size, np.random.default_rng(seed)
    )
    length, resumption = settings.length(len(pool)), CachedResumption(record)
    train(network, [Term("mlm", 1, steps)], settings, length, seed, record, observer, resumption)
    store_training(record, state := state_of(network.weights))
    resumption.discard()
    return record, state
