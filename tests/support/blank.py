"""Rows without texts and members without models, for tests of the arithmetic on logits."""

import numpy as np

from pet.arrays import standardized
from pet.config.params import Merge
from pet.config.schema import Schema
from pet.data.label_space import LabelSpace
from pet.data.splits import Splits
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.teacher import Teacher
from pet.example import Example


def blank_splits(labels, truth, languages, kind=LabelSpace, **more):
    """A labelled row for each column in `truth`, and a row of the pool for each language given."""
    labeled = [Example("", {}, str(column)) for column in truth]
    pool = [Example("", {}, language=language) for language in languages]
    space = kind(list(map(str, range(labels))))
    return Splits(space, Schema(fields=[]), [], labeled, pool, **more)


def noisy_member(seed, signal, truth, gold, bias=0, unit=1):
    """Its logits are `signal[label]`, with noise and a bias of its own, in its own unit."""
    rng = np.random.default_rng(seed)
    pool, known = (unit * rng.normal(signal[y] + np.array(bias)) for y in (truth, gold))
    logits = {"pool": pool, "labeled": known}
    return MemberOutput(f"m{seed}", 0, logits, standardized(known, pool), 0.5)


def merged(members, gold, settings=None, **more):
    """Return the teacher's combiner, and its logits on the pool."""
    rows, labels = members[0].logits["pool"].shape
    splits = blank_splits(labels, gold, [""] * rows, **more)
    combiner = Teacher.fit([members], splits, settings or Merge(), calibrate=True).calibrated
    return combiner, combiner.logits(members, "pool", splits)
