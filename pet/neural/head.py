"""Starting a sequence classifier's head from a linear fit, in place of random weights.

A short training spends most of its steps on the head, and a random one bends the layers below it
meanwhile. A ridge regression on the pretrained features solves that part in closed form.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pet.neural.batch import Batch
from pet.neural.scorer import Head
from pet.numeric.tokens import Views, flat, token_count
from pet.values.observer import Observer

MAX_ROWS = 2048
_SPREAD = 0.5  # Of each feature as it enters the head's tanh, which is nearly linear there.
_RIDGE = 0.5  # In units of a row's squared length.


@torch.no_grad()
def fit_head(head: Head, examples: Sequence[Views], logits: Tensor, observer: Observer) -> None:
    """Set the head so that it gives about `logits` for `examples`."""
    network, model = head.network, head.network.model
    # Other architectures lay out their heads differently, and a single output ranks candidates.
    if not network.tuned or model.config.num_labels == 1:
        return
    examples, logits = examples[:MAX_ROWS], logits[:MAX_ROWS]
    features = torch.empty(len(examples), model.config.hidden_size, dtype=torch.float64)
    with observer.progress("Fitting the head", token_count(examples)) as advance:
        for group, batch in head.batches(examples):
            hidden = network.hidden(Batch(flat(batch), network.runtime.device))
            features[group] = hidden.cpu().double()
            advance(token_count(batch))
    # BERT's pretrained pooler keeps little but what next-sentence prediction needs, so it goes too.
    inner, outer = (
        (model.bert.pooler.dense, model.classifier)
        if model.config.model_type == "bert"
        else (model.classifier.dense, model.classifier.out_proj)
    )
    centre = features.mean(0)
    scale = _SPREAD / (features - centre).square().mean().sqrt().clamp_min(1e-3)
    identity = torch.eye(len(centre), dtype=torch.float64)
    inner.weight.copy_(scale * identity)
    inner.bias.copy_(-scale * centre)
    x, y = (scale * (features - centre)).tanh(), (logits - logits.mean(1, keepdim=True)).double()
    mean = x.mean(0)
    penalty = _RIDGE * _SPREAD**2 * len(centre) * identity
    weight = torch.linalg.solve((x - mean).T @ (x - mean) + penalty, (x - mean).T @ y)
    outer.weight.copy_(weight.T)
    outer.bias.copy_(y.mean(0) - mean @ weight)
