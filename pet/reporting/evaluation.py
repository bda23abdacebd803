"""Scoring the classifier, each generation and the baselines on the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pet.arrays import Floats
from pet.config.params import Merge, flatten
from pet.data.splits import Splits
from pet.ensemble.combiner import Combiner
from pet.ensemble.outputs import MemberOutput
from pet.ensemble.teacher import Generations, Teacher, examples_of
from pet.example import Example
from pet.reporting.intervals import accuracy_interval, gain
from pet.reporting.metrics import Predictions, reliability, scores


@dataclass(frozen=True)
class Evaluator:
    """Holds the test labels, which nothing else sees. The monitor rows are the first test rows."""

    splits: Splits
    test: list[Example]
    group_by: Sequence[str]
    shown: Sequence[str]
    """The task's own metrics, as dotted keys."""

    def predictions(self, logits: Floats, threshold: float) -> Predictions:
        """Return the predictions that these logits make for the first test rows."""
        space = self.splits.space
        return Predictions(space, self.test[: len(logits)], space.probabilities(logits), threshold)

    def merged(self, combiner: Combiner, outputs: Sequence[MemberOutput]) -> Predictions:
        """Return an ensemble's predictions for the monitor rows."""
        return self.predictions(
            combiner.logits(outputs, "monitor", self.splits), combiner.threshold
        )

    def summary(self, predictions: Predictions) -> dict[str, Any]:
        """Return the accuracy, the macro-F1 and the task's own metrics."""
        found = flatten(scores(predictions, self.group_by))
        return {name: found.get(name) for name in ("accuracy", "macro_f1", *self.shown)}

    def classifier(self, predictions: Predictions) -> dict[str, Any]:
        """Return every score of the final classifier."""
        low, high = accuracy_interval(predictions.correct)
        found = scores(predictions, self.group_by) | reliability(predictions)
        found |= {"accuracy_low": low, "accuracy_high": high}
        if self.shown:
            found["task_metrics"] = {name: flatten(found).get(name) for name in self.shown}
        return found

    def ensemble(
        self, combiner: Combiner, outputs: Sequence[MemberOutput], settings: Merge
    ) -> dict[str, Any]:
        """Return an ensemble's summary, with each member's accuracy when it is merged alone."""
        alone = {
            x.name: self.merged(Combiner.fit([x], self.splits, settings), [x]) for x in outputs
        }
        members = {name: float(each.correct.mean()) for name, each in alone.items()}
        return self.summary(self.merged(combiner, outputs)) | {"members": members}

    def without_labels(self, pool: int) -> "Evaluator":
        """Return it for members that saw no labelled row, and only the first `pool` texts."""
        splits = replace(self.splits, labeled=[], unlabeled=self.splits.pool[:pool])
        return replace(self, splits=splits)

    def majority(self) -> dict[str, Any]:
        """Score the commonest test label as every answer, or else the first listed candidate."""
        space = self.splits.space
        column = space.targets(self.test).sum(axis=0).argmax() if space.has_classes else 0
        always = space.indicators([[int(column)]] * len(self.test))
        return self.summary(Predictions(space, self.test, always, threshold=0.5))


def comparison(models: Mapping[str, tuple[int, Predictions]]) -> dict[str, Any]:
    """Return each model's examples and accuracy, and what the `classifier` gains on it."""
    found = {}
    for name, (examples, predictions) in models.items():
        right = predictions.correct
        low, high = accuracy_interval(right)
        found[name] = {
            "examples": examples,
            "accuracy": float(right.mean()),
            "low": low,
            "high": high,
        }
        if name != "classifier":
            found[name] |= gain(right, models["classifier"][1].correct)
    return found


def _weights(outputs: Sequence[MemberOutput], combiner: Combiner) -> dict[str, float]:
    return {x.name: round(w, 6) for x, w in zip(outputs, combiner.weights, strict=True)}


def ensemble_metrics(
    teacher: Teacher, generations: Generations, evaluator: Evaluator, settings: Merge
) -> dict[str, Any]:
    """Describe the teacher and each generation, with their scores if there are monitor rows."""
    splits, combiner = evaluator.splits, teacher.calibrated
    outputs = generations[teacher.generation]
    weights = _weights(outputs, combiner)
    described: dict[str, Any] = {"generation": teacher.generation, "weights": weights}
    if any(output.has_class_bias for output in outputs):
        answers = combiner.logits(outputs, "pool", splits).argmax(axis=1)
        counts = np.bincount(answers, minlength=len(splits.space.labels))
        described["shares"] = dict(
            zip(splits.space.labels, (counts / len(answers)).tolist(), strict=True)
        )
    each: dict[str, Any] = {}
    for number, (members, own) in enumerate(zip(generations, teacher.combiners, strict=True)):
        each[str(number)] = {"examples": examples_of(members), "weights": _weights(members, own)}
        if splits.monitor:
            each[str(number)] |= evaluator.ensemble(own, members, settings)
    each["0"]["out_of_fold"] = {
        x.name: splits.space.top_accuracy(x.out_of_fold, splits.labeled)
        for x in generations[0]
        if splits.space.exclusive and x.out_of_fold.any()
    }
    return {"teacher": described, "generations": each}
