"""The loss terms, against values worked out by hand."""

import math

import pytest
import torch

from pet.models.scorers.base import cross_entropy
from pet.training.objectives import distillation


def test_cross_entropy():
    logits = torch.tensor([[0.0, math.log(3)], [0.0, 0.0]])
    assert cross_entropy(logits, torch.tensor([1, 0])) == pytest.approx(-math.log(0.75 * 0.5))


def test_distillation():
    """At T = 2 the teacher is (1/4, 3/4) and the student (1/2, 1/2)."""
    teacher, student = torch.tensor([[0.0, 2 * math.log(3)]]), torch.tensor([[5.0, 5.0]])
    expected = 4 * (0.25 * math.log(0.25 / 0.5) + 0.75 * math.log(0.75 / 0.5))
    assert distillation(2)(student, teacher) == pytest.approx(expected)
    assert distillation(2)(teacher, teacher) == pytest.approx(0, abs=1e-6)
