"""Continued pretraining: the MLM loss on the pool's texts, before any label is learnt."""

import shutil
from pathlib import Path

import numpy as np

from pet.config.params import Params
from pet.data.example import Example
from pet.runtime.files import atomic_write
from pet.runtime.hashing import derive_seed, fingerprint
from pet.runtime.observer import Observer, Training
from pet.steps.workspace import Workspace
from pet.text.masking import Masker
from pet.text.tokens import Tokens, flat


def _continue(
    model: str, folder: Path, workspace: Workspace, params: Params, observer: Observer
) -> Training:
    # Imported here so that the stage does not wait for torch when it is off.
    from pet.members.runner import recall, remember, stored_weights
    from pet.models.backbone import masked_lm
    from pet.models.checkpoint import Checkpoint
    from pet.models.network import snapshot
    from pet.training.loop import train
    from pet.training.objectives import Term, mlm_loss
    from pet.training.resumption import CachedResumption

    settings, seed = params.pretrain, derive_seed(params.seed, "pretrain")
    pool, segments = workspace.pool(), list(filter(None, workspace.segments()))
    backbone = masked_lm(Checkpoint(model, "model"), settings.layers, params)
    described = settings.model_dump() | {"model": model, "seed": seed, "examples": len(pool)}
    described["revision"] = backbone.checkpoint.published
    data = [[row.fields for row in pool], segments, backbone.encoder.max_length]
    record = Training(
        f"pretraining {backbone.checkpoint.public_name}",
        fingerprint(backbone.fingerprint, settings.model_dump(), seed, data),
        described,
    )

    def encode(rows: list[Example], starts: bool) -> list[Tokens]:
        return flat(backbone.encoder.encode_joined(segments, rows, starts))

    if not (stored_weights(record) and recall(record, observer)):
        network, rng = backbone.network, np.random.default_rng(seed)
        masker = Masker(backbone.checkpoint.tokenizer, settings.masking)
        term = Term("mlm", 1, mlm_loss(network, pool, encode, masker, settings.batch_size, rng))
        steps, resumption = settings.length(len(pool)), CachedResumption(record)
        train(network, [term], settings, steps, seed, record, observer, resumption)
        remember(record, snapshot(network.weights))
        resumption.discard()
    weights = stored_weights(record)
    assert weights
    folder.mkdir(exist_ok=True)
    shutil.copyfile(weights, folder / workspace.continued_name(model))
    return record


def pretrained_models(workspace: Workspace, params: Params) -> list[str]:
    if not params.pretrain.enabled:
        return []
    own = [pattern.model for pattern in workspace.patterns() if pattern.model]
    return list(dict.fromkeys([params.model, *own]))


def pretrain(workspace: Workspace, params: Params, observer: Observer) -> None:
    with atomic_write(workspace.pretrained) as folder:
        models = pretrained_models(workspace, params)
        records = [_continue(model, folder, workspace, params, observer) for model in models]
        workspace.write_trainings(folder, records)
