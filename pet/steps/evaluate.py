"""Score the classifier, each generation and the baselines. No other step reads a test label."""

import math
from collections import Counter
from statistics import fmean, stdev
from typing import Any

import numpy as np

from pet.arrays import ABSENT, Logits
from pet.classifier import Classifier
from pet.config.params import Params, flatten
from pet.data.example import Example
from pet.members.base import Member
from pet.reporting.answers import answers_of
from pet.reporting.intervals import accuracy_interval, gain
from pet.reporting.metrics import full_report, reliability, rightness
from pet.runtime.files import read_json, write_json
from pet.runtime.observer import Observer
from pet.steps.merge import Teacher
from pet.steps.merged import Ensemble
from pet.steps.workspace import Workspace

_AGREEMENT_ROWS = 500


class _Judge:
    def __init__(self, workspace: Workspace, params: Params) -> None:
        self.test, self.labels = workspace.examples("test"), workspace.labels()
        self._rows, self._merge = {row.id: row for row in self.test}, params.merge
        scoring = read_json(workspace.prepared / "scoring.json")
        self._group_by, self.shown = scoring["group_by"], scoring["shown"]

    def table(self, classifier: Classifier, rows: list[Example]) -> tuple[Logits, int]:
        logits, shortened = classifier.model.score(rows, len(self.labels))
        share = min(max(classifier.threshold, 1e-12), 1 - 1e-12)
        cut = math.log(share / (1 - share)) if classifier.schema.multi_label else None
        return Logits([row.id for row in rows], self.labels, logits, cut), shortened

    def report(self, table: Logits) -> dict[str, Any]:
        return full_report(table, [self._rows[name] for name in table.ids], self._group_by)

    def summary(self, table: Logits) -> dict[str, Any]:
        """Accuracy, macro-F1 and the task's own metrics."""
        found = flatten(self.report(table))
        return {name: found.get(name) for name in ("accuracy", "macro_f1", *self.shown)}

    def members(self, members: list[Member], merged: Ensemble) -> dict[str, Any]:
        alone = {member.name: Ensemble([member], self._merge).monitor for member in members}
        each = {name: self.summary(table)["accuracy"] for name, table in alone.items()}
        return self.summary(merged.monitor) | {"members": each}

    def comparison(self, models: dict[str, tuple[int, Logits]]) -> dict[str, Any]:
        """Each model's accuracy on the monitor rows, and what the classifier gains on it there."""
        rights = {
            name: rightness(table, [self._rows[row] for row in table.ids])
            for name, (_, table) in models.items()
        }
        found = {}
        for name, right in rights.items():
            low, high = accuracy_interval(right)
            found[name] = {"examples": models[name][0], "accuracy": float(right.mean())}
            found[name] |= {"low": low, "high": high}
            found[name] |= {} if name == "classifier" else gain(right, rights["classifier"])
        return found

    def majority(self) -> dict[str, Any]:
        """Always the commonest test label; with listed candidates, always the first."""
        counts = Counter(label for row in self.test for label in row.own_labels)
        label = max(counts, key=counts.__getitem__, default=self.labels[0])
        values = np.full((len(self.test), len(self.labels)), ABSENT)
        values[:, 0 if self.test[0].answers else self.labels.index(label)] = 0
        cut = None if self.test[0].labels is None else 0
        return self.summary(Logits(list(self._rows), self.labels, values, cut))


def _students(first: Logits, judge: _Judge, workspace: Workspace) -> dict[str, Any]:
    """The spread over students that differ only in their seed."""
    scores = [judge.summary(first)["accuracy"]]
    for number, _ in enumerate(workspace.trainings(workspace.students), 1):
        table, _ = judge.table(Classifier.load(workspace.students / str(number)), judge.test)
        scores.append(judge.summary(table)["accuracy"])
    if len(scores) == 1:
        return {}
    each = {str(number): score for number, score in enumerate(scores)}
    return {"students": {"mean": fmean(scores), "sd": stdev(scores), "accuracy": each}}


def _baselines(
    judge: _Judge, workspace: Workspace, params: Params
) -> tuple[dict[str, Any], dict[str, tuple[int, Logits]]]:
    """Their scores; and of those that ran, the number of examples and the monitor rows' logits."""
    found, models = {"majority": judge.majority()}, {}
    if workspace.zero_shot.exists() and (members := workspace.members(workspace.zero_shot)):
        merged = Ensemble(members, params.merge)
        found["zero_shot"], models["zero_shot"] = (
            judge.members(members, merged),
            (0, merged.monitor),
        )
    if (path := workspace.supervised / "monitor.safetensors").exists():
        models["supervised"] = len(workspace.examples("gold")), Logits.load(path)
        found["supervised"] = judge.summary(models["supervised"][1])
    return found, models


def evaluate(workspace: Workspace, params: Params, observer: Observer) -> None:
    judge, generations = _Judge(workspace, params), workspace.generations()
    monitor = generations[0][0].monitor.ids  # These are the first test rows.
    teacher, answers = Teacher(generations, params.merge, False), {}
    metrics: dict[str, Any] = {"accuracy": None, "macro_f1": None}
    classifier = Classifier.load(workspace.classifier)
    if judge.test:
        table, shortened = judge.table(classifier, judge.test)
        if shortened:
            observer.note(f"Shortened {shortened} test text(s) to fit max_length.")
        metrics = judge.report(table) | reliability(table, judge.test)
        answers = answers_of(table, judge.test)
        interval = accuracy_interval(rightness(table, judge.test))
        metrics |= dict(zip(("accuracy_low", "accuracy_high"), interval, strict=True))
        if judge.shown:
            found = flatten(metrics)
            metrics["task_metrics"] = {name: found.get(name) for name in judge.shown}
        metrics |= _students(table, judge, workspace)
        metrics["baselines"], models = _baselines(judge, workspace, params)
        if monitor:
            for number, each in enumerate(teacher.ensembles):
                models[f"generation_{number}"] = each.examples, each.monitor
            seen = classifier.origin["labeled"] + classifier.origin["unlabeled"]
            models["classifier"] = seen, table.head(len(monitor))
            metrics["comparison"] = judge.comparison(models)
            metrics["monitor_accuracy"] = metrics["comparison"]["classifier"]["accuracy"]
    else:
        taught, rows = Logits.load(workspace.teacher), workspace.pool()[:_AGREEMENT_ROWS]
        pairs = zip(judge.table(classifier, rows)[0].predictions, taught.predictions, strict=False)
        metrics["teacher_agreement"] = sum(ours == theirs for ours, theirs in pairs) / len(rows)
    if workspace.examples("gold"):
        metrics["untrained_accuracy"] = {
            x.pattern: x.weight for x in generations[0] if x.has_a_pattern
        }
    if (path := workspace.tuning / "alpha.json").exists() and (found := read_json(path)):
        metrics["alpha"] = found
    metrics["rows"] = {
        "labeled": len(workspace.examples("gold")),
        "unlabeled": len(workspace.examples("pool")),
        "test": len(judge.test),
        "monitor": len(monitor),
    }
    members, merged = generations[teacher.generation], teacher.ensemble
    metrics["teacher"] = {
        "generation": teacher.generation,
        "weights": {
            each.name: round(part, 6) for each, part in zip(members, merged.parts, strict=True)
        },
    }
    if merged.classes:
        counts = Counter(merged.pool.predictions)
        metrics["teacher"]["shares"] = {x: counts[x] / counts.total() for x in judge.labels}
    metrics["generations"] = {
        str(number): {"examples": each.examples} | (judge.members(own, each) if monitor else {})
        for number, (own, each) in enumerate(zip(generations, teacher.ensembles, strict=True))
    }
    write_json(workspace.answers, answers)
    write_json(workspace.metrics, metrics)
