"""A closed-form start for the student's classification head."""

import numpy as np
import torch

from pet.arrays import Floats
from pet.models.network import SequenceClassifier
from pet.training.ridge import ridge

_LINEAR_RANGE = 0.25  # The standard deviation of tanh's input, at which it is nearly linear.
_PENALTY = 0.3


@torch.no_grad()
def initialize_head(network: SequenceClassifier, states: Floats, wanted: Floats) -> None:
    """Fit the head by ridge regression.

    `states` is the last layer's output, [rows, hidden], and `wanted` holds the logits to give for
    it, [rows, labels]. The head's first map standardizes the states, and its second is fitted.
    """
    inner, activation, outer = network.architecture.classification_head(network.model)
    mean = states.mean(axis=0, dtype=np.float64)
    gain = _LINEAR_RANGE / max(float((states - mean).std()), 1e-6)
    inner.weight.copy_(gain * torch.eye(len(mean)))
    inner.bias.copy_(torch.from_numpy(-gain * mean))
    features = activation(torch.from_numpy(gain * (states - mean))).numpy()
    unit = _LINEAR_RANGE * np.sqrt(len(mean))
    intercept = wanted.mean(axis=0)
    design = (features - features.mean(axis=0)) / unit
    coefficients = ridge(design, wanted - intercept, _PENALTY).T / unit
    outer.weight.copy_(torch.from_numpy(coefficients))
    outer.bias.copy_(torch.from_numpy(intercept - coefficients @ features.mean(axis=0)))
