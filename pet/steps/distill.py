"""Train the final classifier on the teacher's logits and the gold labels."""

import numpy as np
import torch

from pet.neural.classifier import Classifier
from pet.neural.device import Runtime
from pet.neural.loop import train
from pet.neural.network import SequenceClassifier
from pet.neural.objectives import Term, cross_entropy, distillation, label_loss
from pet.neural.scorer import Head
from pet.numeric.encoding import fingerprint_tokens
from pet.steps.cache import Cache, fingerprint_code
from pet.steps.frozen import with_frozen
from pet.steps.students import student_checkpoint
from pet.steps.workspace import Workspace
from pet.values.files import write_json
from pet.values.hashing import derive_seed, fingerprint, fingerprint_files
from pet.values.logits import Logits
from pet.values.observer import Observer, Training
from pet.values.params import Params


def distill(workspace: Workspace, params: Params, observer: Observer) -> None:
    settings, seed = params.distill, derive_seed(params.seed, "student")
    teacher, pool, segments = Logits.load(workspace.teacher), workspace.pool(), workspace.segments()
    gold = workspace.examples("gold") if settings.gold else []
    checkpoint, runtime = student_checkpoint(params, pool), Runtime.choose(params.precision)
    observer.note(f"Distilling into {checkpoint.name} on {runtime}.")
    encoder = checkpoint.encoder(params.max_length)
    inputs = encoder.encode_joined(segments, [row.fields for row in pool + gold])
    if count := sum(tokens.truncated for tokens in inputs):
        observer.note(f"Shortened {count} text(s) to {encoder.max_length} tokens (max_length).")

    torch.manual_seed(seed)  # The new head's weights are drawn as the model loads.
    network = SequenceClassifier(checkpoint.classifier(teacher.labels), settings.layers, runtime)
    examples = with_frozen(
        [(t,) for t in inputs], network, checkpoint.revision, Cache(), observer, "Reading the texts"
    )
    truth = [teacher.labels.index(str(row.label)) for row in gold]
    sources = [
        ("kl", examples[: len(pool)], teacher.values, distillation(settings.temperature)),
        ("ce", examples[len(pool) :], truth, cross_entropy),
    ]
    # The larger set fills a batch. The other joins in proportion, with a row a step at least,
    # and every row of a step counts the same.
    largest, terms = max(len(pool), len(gold)), []
    for name, rows, targets, loss in sources:
        if rows:
            rate = max(1, round(settings.batch_size * len(rows) / largest))
            rng = np.random.default_rng(derive_seed(seed, name))
            step = label_loss(Head(network), rows, torch.tensor(targets), loss, rate, rng)
            terms.append(Term(name, rate / settings.batch_size, step))
    described = settings.model_dump() | {"model": checkpoint.name, "seed": seed}
    described["examples"] = len(inputs)
    data = [fingerprint_tokens(inputs), fingerprint_files([workspace.teacher]), truth]
    setup = [fingerprint_code("neural", "steps"), checkpoint.revision, str(runtime)]
    record = Training("student", fingerprint(described, data, setup), described)
    train(network, terms, settings, settings.length(largest), seed, record, observer)
    origin = {
        "base_model": checkpoint.public_name,
        "labeled": len(workspace.examples("gold")),
        "unlabeled": len(workspace.examples("pool")),
    }
    Classifier(network.model, encoder, segments, origin).save(workspace.classifier)
    write_json(workspace.student, workspace.store_training(record))
