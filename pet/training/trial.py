"""Trying a saved student on the pool: its fast path, its speed and what its answers are worth."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from pet.arrays import Floats, Ints
from pet.data.label_space import LabelSpace
from pet.errors import PetError
from pet.example import Example
from pet.inference.blueprint import Blueprint
from pet.inference.fast_path import FastPath, measure_fast_path
from pet.inference.student import OnnxStudent
from pet.models.blueprint import blueprint_of
from pet.models.student import Student

_CHECKED_ROWS = 4
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Trial:
    """How a student predicts by default."""

    blueprint: Blueprint | None
    fast_path: FastPath | None
    logits: Floats
    """[rows, labels], as `Classifier.load` gives them."""
    texts_per_second: float


def _under_onnxruntime(
    student: Student, folder: Path, rows: Sequence[Example], labels: int
) -> OnnxStudent | None:
    """Return the saved student without torch, if it then gives the same logits for these rows."""
    if not (blueprint := blueprint_of(student.model, student.encoder)):
        return None
    try:
        twin = OnnxStudent(folder, student.segments, student.max_length, blueprint)
        logits, _ = twin.score(rows, labels)
    except PetError:
        return None
    same = np.allclose(logits, student.score(rows, labels)[0], _TOLERANCE, _TOLERANCE)
    return twin if same else None


def try_student(
    student: Student, folder: Path, rows: Sequence[Example], space: LabelSpace, threshold: float
) -> Trial:
    """Score the rows with the student that is saved in `folder`, in the fastest way that holds."""
    labels = len(space.labels)
    twin = _under_onnxruntime(student, folder, rows[:_CHECKED_ROWS], labels)
    if not (twin and twin.can_use_int8):
        start = perf_counter()
        logits = (twin or student).score(rows, labels)[0]
        rate = len(rows) / (perf_counter() - start)
        return Trial(twin.blueprint if twin else None, None, logits, rate)
    twin.session(int8=True)  # Building it is no part of the speed.
    start = perf_counter()
    logits = twin.logits(examples := twin.encode(rows), labels, int8=True)
    seconds, known, exact_seconds = perf_counter() - start, dict[int, Floats](), list[float]()

    def exact(wanted: Ints) -> Floats:
        """Return these rows' logits in fp32, none of which is computed twice."""
        new, start = [row for row in wanted.tolist() if row not in known], perf_counter()
        known.update(zip(new, twin.logits([examples[row] for row in new], labels), strict=True))
        exact_seconds.append(perf_counter() - start)
        return np.reshape([known[row] for row in wanted.tolist()], (-1, labels))

    fast = measure_fast_path(logits, exact, space, threshold)
    close = np.flatnonzero(space.margins(logits, threshold) < (fast.margin if fast else np.inf))
    logits[close] = exact(close)
    seconds = (seconds if fast else 0) + sum(exact_seconds) * len(close) / len(known)
    return Trial(twin.blueprint, fast, logits, len(rows) / seconds)
