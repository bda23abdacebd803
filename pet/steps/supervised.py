"""The supervised baseline: a sequence classifier that learns the labelled examples alone."""

from dataclasses import replace

import numpy as np

from pet.arrays import Logits
from pet.config.params import Params
from pet.ensemble.calibration import cut_for
from pet.members.runner import Learner, Plan
from pet.models.backbone import sequence_classifier
from pet.models.checkpoint import Checkpoint
from pet.models.scorers.base import Head, Scorer
from pet.runtime.hashing import derive_seed, fingerprint
from pet.runtime.observer import Observer, Training
from pet.steps.workspace import Workspace
from pet.training.loop import train
from pet.training.objectives import Term, gold_loss, label_loss


def train_supervised(
    workspace: Workspace, params: Params, observer: Observer
) -> tuple[Training, Logits]:
    """Its record, and its logits on the monitor texts."""
    settings, seed = params.supervised, derive_seed(params.seed, "supervised")
    gold, labels, segments = workspace.examples("gold"), workspace.labels(), workspace.segments()
    checkpoint = Checkpoint(params.model, "model").continued(workspace.continued(params.model))
    schema = workspace.schema()
    backbone = sequence_classifier(checkpoint, schema, labels, settings.layers, params, seed)
    learner = Learner(
        "the supervised baseline",
        backbone,
        {"gold": gold, "monitor": workspace.examples("monitor")},
        labels,
        lambda rows: backbone.encoder.encode_joined(segments, rows),
        lambda: Head(backbone.network, len(labels)),
        "supervised",
        observer,
    )
    truth, loss = gold_loss(gold, labels, schema.multi_label)
    key = fingerprint(
        learner.fingerprint, seed, learner.digests["gold"], truth.tolist(), settings.model_dump()
    )
    described = {"model": params.model, "seed": seed, "examples": len(gold)}
    described["revision"] = checkpoint.published
    record = Training("supervised baseline", key, settings.model_dump() | described)

    def teach(head: Scorer, record: Training, observer: Observer) -> None:
        rng, rate = np.random.default_rng(seed), settings.rate(len(gold))
        losses = label_loss(head, learner.inputs("gold"), truth, loss, rate, rng)
        steps = settings.length(len(gold))
        train(head.network, [Term("ce", 1, losses)], settings, steps, seed, record, observer)

    table = learner.scores("monitor", Plan(learner, record, lambda: teach, ["monitor"]).learn())
    if schema.multi_label:
        table = replace(table, cut=cut_for(table.values, float(truth.sum(1).mean())))
    return record, table
