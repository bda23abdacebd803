"""Score the classifier, each generation and the baselines. No other step reads a test label."""

import math
from collections import Counter
from statistics import fmean, stdev
from typing import Any

import numpy as np

from pet.neural.classifier import Classifier
from pet.numeric.metrics import full_report, reliability
from pet.steps.member import Member
from pet.steps.merge import Teacher
from pet.steps.merged import Ensemble
from pet.steps.workspace import Workspace
from pet.values.example import Example
from pet.values.files import read_json, write_json
from pet.values.logits import ABSENT, Logits
from pet.values.observer import Observer
from pet.values.params import Params, flatten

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

    def members(self, members: list[Member]) -> dict[str, Any]:
        alone = {member.name: Ensemble([member], self._merge).monitor for member in members}
        each = {name: self.summary(table)["accuracy"] for name, table in alone.items()}
        return self.summary(Ensemble(members, self._merge).monitor) | {"members": each}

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


def _baselines(judge: _Judge, workspace: Workspace) -> dict[str, Any]:
    found = {"majority": judge.majority()}
    if workspace.zero_shot.exists() and (members := workspace.members(workspace.zero_shot)):
        found["zero_shot"] = judge.members(members)
    if (path := workspace.supervised / "monitor.safetensors").exists():
        found["supervised"] = judge.summary(Logits.load(path))
    return found


def evaluate(workspace: Workspace, params: Params, observer: Observer) -> None:
    judge, generations = _Judge(workspace, params), workspace.generations()
    monitor = generations[0][0].monitor.ids  # These are the first test rows.
    metrics: dict[str, Any] = {"accuracy": None, "macro_f1": None}
    classifier = Classifier.load(workspace.classifier)
    if judge.test:
        table, shortened = judge.table(classifier, judge.test)
        if shortened:
            observer.note(f"Shortened {shortened} test text(s) to fit max_length.")
        metrics = judge.report(table) | reliability(table, judge.test)
        if judge.shown:
            found = flatten(metrics)
            metrics["task_metrics"] = {name: found.get(name) for name in judge.shown}
        metrics |= _students(table, judge, workspace)
        if monitor:
            metrics["monitor_accuracy"] = judge.summary(table.head(len(monitor)))["accuracy"]
        metrics["baselines"] = _baselines(judge, workspace)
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
    teacher = Teacher(generations, params.merge, False)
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
        str(number): {"examples": max(member.examples for member in members)}
        | (judge.members(members) if monitor else {})
        for number, members in enumerate(generations)
    }
    write_json(workspace.metrics, metrics)
